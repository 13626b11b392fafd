// What shape inference works with: a shape without a layout, and the instruction whose shape is wanted.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

struct Sketch {
  static Sketch Of(const Shape& shape) { return {.whole = &shape}; }
  static Sketch Array(ElementType type, std::span<const int64_t> dimensions) {
    return {.type = type, .dimensions = DimensionList(dimensions.begin(), dimensions.end())};
  }

  const Shape* whole = nullptr;  // If set, this is the shape and the other fields are unused.
  ElementType type = ElementType::kTuple;
  DimensionList dimensions = {};
  std::vector<Sketch> elements = {};
};

using Inferred = absl::StatusOr<Sketch>;

struct Operation {
  const Module& module;
  const Computation& computation;
  const Instruction& instruction;
  std::span<const InstructionId> operands;
  const Shape* declared;  // Null where the shape is to be inferred from the operands alone.

  Opcode opcode() const { return instruction.opcode(); }
  Attributes attributes() const { return instruction.attributes(); }
  const Shape& operand(size_t position) const { return computation[operands[position]].shape(); }
};

// XLA lets floating-point types mix until its precision passes have run.
inline bool SameTypeIgnoringPrecision(ElementType a, ElementType b) {
  return a == b || (IsFloating(a) && IsFloating(b));
}

// `{1,2}`, for messages.
std::string Braced(std::span<const int64_t> list);

// One function for each family of ops. Each may assume the operand count and the attributes that the opcode requires.
Inferred InferElementwise(const Operation& op);
Inferred InferIndexing(const Operation& op);
Inferred InferReduce(const Operation& op);
Inferred InferReduceWindow(const Operation& op);
Inferred InferMap(const Operation& op);
Inferred InferGather(const Operation& op);
Inferred InferScatter(const Operation& op);
Inferred InferControlFlow(const Operation& op);
// Only for a shape that was left out: a declared one is not checked.
Inferred InferUnfusible(const Operation& op);

// The computation of `to_apply` must combine two scalars of each of these operands' types.
absl::Status CheckCombiner(const Operation& op, size_t first_operand, size_t count);

}  // namespace hlofuse
