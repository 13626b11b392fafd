#include "hlofuse/emitters/layout_check.h"

#include <algorithm>

#include "hlofuse/emitters/packing.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/data_movement.h"
#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::emit {
namespace {

// The shapes have the same structure and sizes.
bool LieAlike(const Shape& a, const Shape& b) {
  if (&a == &b) return true;
  if (a.is_array()) return a.stored_bits == b.stored_bits && ReshapeIsBitcast(a, b);
  return std::ranges::equal(a.elements, b.elements, [](const Shape* x, const Shape* y) { return LieAlike(*x, *y); });
}

// For the ops that hand on memory which something else wrote.
bool KeepsLayouts(InstructionView op) {
  const Shape& shape = op->shape();
  switch (op->opcode()) {
    case Opcode::kGetTupleElement:
      return LieAlike(shape, *op.operand_shape(0).elements[op->tuple_index()]);
    case Opcode::kTuple:
      return std::ranges::equal(shape.elements, op->operands(), [&](const Shape* element, InstructionId operand) {
        return LieAlike(*element, op.sibling(operand)->shape());
      });
    case Opcode::kAddDependency:
    case Opcode::kDomain:
    case Opcode::kOptimizationBarrier:
      return LieAlike(shape, op.operand_shape(0));
    default:
      return true;
  }
}

absl::Status RefuseLayout(const Instruction& instruction) {
  return InvalidInput("'", instruction.name(), "' is declared in another layout than the one that it is given; ",
                      "correct it, or add a copy");
}

// A tuple that is made of others' arrays, or taken apart, adds none to check.
absl::Status CheckFitsBuffers(const Instruction& instruction) {
  if (instruction.opcode() == Opcode::kTuple || instruction.opcode() == Opcode::kGetTupleElement)
    return absl::OkStatus();
  for (const Shape* each : ArrayShapes(instruction.shape())) {
    if (LayoutOf(*each).is_valid()) continue;
    return InvalidInput("no buffer can hold '", instruction.name(), "': ", WithoutLayout(*each),
                        " has a dimension without a bound, or an element size that does not suit its type");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckLayouts(const Module& module) {
  for (const Instruction& each : module[module.entry()].instructions) {
    if (absl::Status status = CheckFitsBuffers(each); !status.ok()) return status;
  }
  return CheckDeclaredLayouts(module);
}

absl::Status CheckDeclaredLayouts(const Module& module) {
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const InstructionId id : module[launcher.computation].ids()) {
      const InstructionView each(module, {launcher.computation, id});
      if (!KeepsLayouts(each)) return RefuseLayout(*each);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckResultLayouts(const Instruction& kernel, const native::Body& body) {
  const auto is_written_so = [&](const Shape* declared, native::OpId result) {
    return LieAlike(*declared, *body[result].shape);
  };
  return std::ranges::equal(ArrayShapes(kernel.shape()), body.results(), is_written_so) ? absl::OkStatus()
                                                                                        : RefuseLayout(kernel);
}

}  // namespace hlofuse::emit
