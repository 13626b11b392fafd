#include "hlofuse/fusion/explain/dataflow.h"

#include <ranges>
#include <utility>

namespace hlofuse {

bool IsLaunch(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  return opcode == Opcode::kFusion || (opcode != Opcode::kBitcast && Category(opcode) != OpCategory::kPlumbing &&
                                       Category(opcode) != OpCategory::kControl);
}

Dataflow::Dataflow(const Computation& computation) : facts_(computation.size()) {
  for (const InstructionId id : computation.ids()) {
    const Instruction& each = computation[id];
    Facts& own = facts_[id];
    own.value = own.writer = id;
    if (each.opcode() == Opcode::kBitcast || each.opcode() == Opcode::kOptimizationBarrier) {
      own.value = ValueOf(each.operand(0));
      own.behind_barrier = each.opcode() == Opcode::kOptimizationBarrier || IsBehindBarrier(each.operand(0));
    } else if (each.opcode() == Opcode::kGetTupleElement) {
      const Instruction& whole = computation[ValueOf(each.operand(0))];
      own.behind_barrier = IsBehindBarrier(each.operand(0));
      if (whole.opcode() == Opcode::kTuple && each.tuple_index() < whole.operands().size()) {
        own.value = ValueOf(whole.operand(each.tuple_index()));
        own.behind_barrier |= IsBehindBarrier(whole.operand(each.tuple_index()));
      }
      own.writer = WriterOf(each.operand(0));
    } else if (IsLaunch(each)) {
      for (const InstructionId operand : each.operands()) {
        Facts& read = facts_[ValueOf(operand)];
        read.readers += std::exchange(read.last_reader, id) != id ? 1 : 0;
      }
    }
  }
  facts_[ValueOf(computation.root)].escapes = true;
  for (const InstructionId id : computation.ids() | std::views::reverse) {
    const Instruction& each = computation[id];
    const bool is_control_flow = Category(each.opcode()) == OpCategory::kControl && !IsLaunch(each);
    if (!is_control_flow && !(each.opcode() == Opcode::kTuple && facts_[id].escapes)) continue;
    for (const InstructionId operand : each.operands()) facts_[ValueOf(operand)].escapes = true;
  }
}

}  // namespace hlofuse
