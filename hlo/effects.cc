#include "hlofuse/hlo/effects.h"

#include <algorithm>

namespace hlofuse {

bool HasOwnSideEffect(const Instruction& instruction) {
  switch (Category(instruction.opcode())) {
    case OpCategory::kAsync:
    case OpCategory::kCollective:
    case OpCategory::kEffect:
      return true;
    default:
      return instruction.opcode() == Opcode::kCustomCall &&
             instruction.attributes().Integer(AttributeKey::kCustomCallHasSideEffect) != 0;
  }
}

Effects::Effects(const Module& module) : in_computation_(module.computation_id_count()) {
  for (const ComputationId id : module.computations()) {
    if (id == module.entry()) continue;  // Nothing that runs can call it.
    in_computation_[id] =
        std::ranges::any_of(module[id].instructions, [&](const Instruction& each) { return In(each); }) ? 1 : 0;
  }
}

bool Effects::In(const Instruction& instruction) const {
  bool found = HasOwnSideEffect(instruction);
  instruction.ForEachCallee([&](ComputationId callee) { found |= in_computation_[callee] != 0; });
  return found;
}

}  // namespace hlofuse
