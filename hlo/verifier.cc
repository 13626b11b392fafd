#include "hlofuse/hlo/verifier.h"

#include <algorithm>
#include <string>

#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"
#include "hlofuse/hlo/verify/shape_inference.h"

namespace hlofuse {
namespace {

using ComputationFlags = IdVector<ComputationId, uint8_t>;

absl::Status CheckReferences(const Instruction& instruction, InstructionId id, const ComputationFlags& verified) {
  if (std::ranges::any_of(instruction.predecessors(), [&](InstructionId each) { return each >= id; })) {
    return InvalidInput("it uses an instruction that does not come before it");
  }
  absl::Status status;
  instruction.attributes().ForEachCallee([&](ComputationId callee) {
    if (!MayHaveCallees(instruction.opcode())) {
      status = InvalidInput("it cannot call a computation");
    } else if (callee.index() >= verified.size() || verified[callee] == 0) {
      status = InvalidInput("it calls a computation that does not come before its own");
    }
  });
  return status;
}

absl::Status CheckParameterNumbers(const Module& module, const Computation& computation) {
  for (size_t wanted = 0; wanted < computation.parameters.size(); ++wanted) {
    const Instruction& parameter = computation[computation.parameters[wanted]];
    if (parameter.parameter_number() == wanted) continue;
    return ErrorAt(
        module, parameter,
        Concat("parameter '", parameter.name(), "' has number ", parameter.parameter_number(),
               parameter.parameter_number() < wanted ? ", which is taken" : Concat(", but none has ", wanted)));
  }
  return absl::OkStatus();
}

absl::Status CheckComputation(const Module& module, const Computation& computation, const ComputationFlags& verified) {
  if (computation.root.index() >= computation.size())
    return InvalidInput("computation '", computation.name, "' has no root");
  if (absl::Status status = CheckParameterNumbers(module, computation); !status.ok()) return status;
  for (const InstructionId id : computation.ids()) {
    const Instruction& instruction = computation[id];
    absl::Status status = CheckReferences(instruction, id, verified);
    if (status.ok()) status = CheckShape(module, computation, instruction);
    if (!status.ok()) {
      return ErrorAt(module, instruction,
                     Concat(Name(instruction.opcode()), " '", instruction.name(), "': ", status.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Verify(const Module& module) {
  if (std::ranges::count(module.computations(), module.entry()) != 1)
    return InvalidInput("the module has no entry computation");
  if (module.instruction_count() > kMaxInstructions) {
    const std::string message = Concat("the module has more instructions than the limit of ", kMaxInstructions);
    return module.source() == nullptr ? InvalidInput(message) : ErrorAt(*module.source(), 0, message);
  }
  ComputationFlags verified(module.computation_id_count());
  for (const ComputationId id : module.computations()) {
    if (absl::Status status = CheckComputation(module, module[id], verified); !status.ok()) return status;
    verified[id] = 1;
  }
  return absl::OkStatus();
}

}  // namespace hlofuse
