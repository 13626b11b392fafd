// The ops that apply a computation to scalars: reduce, reduce-window and map.
#include <limits>

#include "absl/numeric/int128.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verify/infer.h"

namespace hlofuse {
namespace {

bool IsScalarOf(const Shape& shape, ElementType type) {
  return shape.rank() == 0 && SameTypeIgnoringPrecision(shape.type, type);
}

absl::Status CheckInputsAndInitialValues(const Operation& op) {
  if (op.operands.size() % 2 != 0) return InvalidInput("it needs an initial value for each input");
  const size_t count = op.operands.size() / 2;
  for (size_t i = 0; i < count; ++i) {
    if (!SameDimensions(op.operand(i).dimensions, op.operand(0).dimensions)) {
      return InvalidInput("its inputs differ in shape: ", WithoutLayout(op.operand(0)), " and ",
                          WithoutLayout(op.operand(i)));
    }
    if (!IsScalarOf(op.operand(count + i), op.operand(i).type)) {
      return InvalidInput("the initial value for ", WithoutLayout(op.operand(i)), " is ",
                          WithoutLayout(op.operand(count + i)));
    }
  }
  return CheckCombiner(op, 0, count);
}

// An array for each input, in a tuple if the combiner returns one.
Sketch Results(const Operation& op, std::span<const int64_t> dimensions) {
  const Shape& combined = op.module[op.instruction.to_apply()].result_shape();
  if (!combined.is_tuple()) return Sketch::Array(combined.type, dimensions);
  Sketch tuple;
  for (const Shape* each : combined.elements) tuple.elements.push_back(Sketch::Array(each->type, dimensions));
  // Of one array, XLA gives only a reduce a tuple. One that is declared as an array is taken too.
  const bool keeps_tuple = op.opcode() == Opcode::kReduce && (op.declared == nullptr || op.declared->is_tuple());
  return tuple.elements.size() == 1 && !keeps_tuple ? tuple.elements.front() : tuple;
}

}  // namespace

absl::Status CheckCombiner(const Operation& op, size_t first_operand, size_t count) {
  const Computation& combiner = op.module[op.instruction.to_apply()];
  const Shape& result = combiner.result_shape();
  if (combiner.parameters.size() != 2 * count || (result.is_tuple() ? result.elements.size() : 1) != count) {
    return InvalidInput("'", combiner.name, "' must take ", 2 * count, " scalars and return ", count);
  }
  for (size_t i = 0; i < count; ++i) {
    const ElementType type = op.operand(first_operand + i).type;
    for (const Shape* each :
         {result.is_tuple() ? result.elements[i] : &result, &combiner[combiner.parameters[i]].shape(),
          &combiner[combiner.parameters[count + i]].shape()}) {
      if (!IsScalarOf(*each, type)) {
        return InvalidInput("'", combiner.name, "' has ", WithoutLayout(*each), " where a scalar ", Name(type),
                            " belongs");
      }
    }
  }
  return absl::OkStatus();
}

Inferred InferReduce(const Operation& op) {
  if (absl::Status status = CheckInputsAndInitialValues(op); !status.ok()) return status;
  const Shape& input = op.operand(0);
  const std::optional<DimensionSet> reduced = DimensionSet::Checked(op.instruction.dimensions(), input.rank());
  if (!reduced)
    return InvalidInput(Braced(op.instruction.dimensions()), " are not distinct dimensions of ", WithoutLayout(input));
  DimensionList kept;
  for (size_t d = 0; d < input.rank(); ++d) {
    if (!reduced->contains(d)) kept.push_back(input.dimensions[d]);
  }
  return Results(op, kept);
}

Inferred InferReduceWindow(const Operation& op) {
  if (absl::Status status = CheckInputsAndInitialValues(op); !status.ok()) return status;
  const Shape& input = op.operand(0);
  if (op.attributes().WindowRank() != input.rank()) {
    return InvalidInput("its window has ", op.attributes().WindowRank(), " dimensions, but ", WithoutLayout(input),
                        " has ", input.rank());
  }
  DimensionList sizes;
  for (size_t d = 0; d < input.rank(); ++d) {
    const WindowDimension window = op.attributes().WindowAt(d);
    if (window.size < 1 || window.stride < 1 || window.base_dilation < 1 || window.window_dilation < 1) {
      return InvalidInput("its window's size, stride and dilations must be positive in dimension ", d);
    }
    const auto dilated = [](absl::int128 size, int64_t by) { return size == 0 ? size : (size - 1) * by + 1; };
    const absl::int128 slack = dilated(input.dimensions[d], window.base_dilation) + window.padding_low +
                               window.padding_high - dilated(window.size, window.window_dilation);
    const absl::int128 size = slack < 0 ? 0 : slack / window.stride + 1;
    if (size > std::numeric_limits<int64_t>::max()) return InvalidInput("its size overflows");
    sizes.push_back(input.dimensions[d] == kUnboundedSize ? kUnboundedSize : static_cast<int64_t>(size));
  }
  return Results(op, sizes);
}

Inferred InferMap(const Operation& op) {
  const Computation& function = op.module[op.instruction.to_apply()];
  const Shape& result = function.result_shape();
  if (function.parameters.size() != op.operands.size() || !result.is_array() || result.rank() != 0) {
    return InvalidInput("'", function.name, "' must take ", op.operands.size(), " scalars and return one");
  }
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (!SameDimensions(op.operand(i).dimensions, op.operand(0).dimensions) ||
        !IsScalarOf(function[function.parameters[i]].shape(), op.operand(i).type)) {
      return InvalidInput("operand ", i, ", ", WithoutLayout(op.operand(i)), ", does not fit the others or '",
                          function.name, "'");
    }
  }
  return Sketch::Array(result.type, op.operand(0).dimensions);
}

}  // namespace hlofuse
