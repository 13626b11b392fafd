// Builds a module without text.
//
//   Builder b("row_sums");
//   const Shape& scalar = b.Array(ElementType::kF32, {});
//   b.BeginComputation("sum");
//   const InstructionId left = b.Parameter(scalar), right = b.Parameter(scalar);
//   const ComputationId sum = b.EndComputation(b.Elementwise(Opcode::kAdd, {left, right}));
//   const InstructionId x = b.Parameter(b.Array(ElementType::kF32, {128, 512}));
//   absl::StatusOr<Module> module = std::move(b).Build(b.Reduce(x, b.Constant(scalar, "0"), {1}, sum));
//
// No call needs checking: the first mistake is kept, later calls do nothing, and Build returns it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {

class Builder {
 public:
  // absl::Span, unlike std::span, can be written as a braced list.
  using Integers = absl::Span<const int64_t>;
  using Operands = absl::Span<const InstructionId>;

  // Instructions go to the entry computation until BeginComputation says otherwise.
  explicit Builder(std::string_view module_name);
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  // Row-major unless `minor_to_major` is given.
  const Shape& Array(ElementType type, Integers dimensions, Integers minor_to_major = {});
  const Shape& TupleShape(absl::Span<const Shape* const> elements);
  const Shape& ShapeOf(InstructionId id);

  // Computations nest. An id belongs to the computation that was open when it was made, and using it in
  // another is a mistake.
  void BeginComputation(std::string_view name);
  ComputationId EndComputation(InstructionId root);

  // Parameters are numbered in the order of the calls.
  InstructionId Parameter(const Shape& shape);
  // `literal` is written as in HLO text: "0.5", "{1, 2}".
  InstructionId Constant(const Shape& shape, std::string_view literal);
  InstructionId Elementwise(Opcode opcode, Operands operands);
  InstructionId Compare(ComparisonDirection direction, InstructionId left, InstructionId right);
  InstructionId Convert(InstructionId operand, ElementType type);
  InstructionId Iota(const Shape& shape, int64_t dimension);
  InstructionId Bitcast(InstructionId operand, const Shape& shape);
  InstructionId Reshape(InstructionId operand, Integers sizes);
  InstructionId Broadcast(InstructionId operand, Integers sizes, Integers dimensions);
  InstructionId Transpose(InstructionId operand, Integers permutation);
  InstructionId Concatenate(Operands operands, int64_t dimension);
  InstructionId Slice(InstructionId operand, absl::Span<const SliceRange> ranges);
  InstructionId Pad(InstructionId operand, InstructionId value, absl::Span<const Padding> padding);
  InstructionId DynamicSlice(InstructionId operand, Operands starts, Integers sizes);
  InstructionId DynamicUpdateSlice(InstructionId operand, InstructionId update, Operands starts);
  InstructionId Reduce(InstructionId operand, InstructionId initial, Integers dimensions, ComputationId combiner);
  // The result has the batch dimensions, then the left operand's other ones, then the right one's.
  InstructionId Dot(InstructionId left, InstructionId right, Integers left_contracting, Integers right_contracting,
                    Integers left_batch = {}, Integers right_batch = {});
  InstructionId Tuple(Operands elements);
  InstructionId GetTupleElement(InstructionId tuple, int64_t index);
  // Stands for work that is done elsewhere. It never fuses, and is never merged with another or removed.
  InstructionId Opaque(const Shape& shape, Operands operands);

  // Any op. `shape` may be null if the operands settle it.
  InstructionId Add(Opcode opcode, const Shape* shape, Operands operands, absl::Span<const Attribute> attributes = {},
                    Operands control_predecessors = {});
  // For Add: an attribute whose value is written as in HLO text, and one that names computations.
  Attribute Attr(std::string_view name, std::string_view value);
  Attribute Callees(AttributeKey key, absl::Span<const ComputationId> callees);

  // Closes the entry computation, and verifies the module.
  absl::StatusOr<Module> Build(InstructionId root) &&;

 private:
  struct State;

  Attribute Typed(AttributeKey key, Integers values);
  Attribute Reread(const Attribute& attribute, const Instruction& owner);

  std::unique_ptr<State> state_;
};

}  // namespace hlofuse
