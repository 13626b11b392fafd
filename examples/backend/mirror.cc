#include "mirror.h"

#include <string_view>
#include <utility>
#include <vector>

#include "hlofuse/hlo/builder.h"

namespace sample {
namespace {

using hlofuse::ElementType;
using hlofuse::InstructionId;
using hlofuse::Opcode;

// Each row's reduction, spread along the row again.
InstructionId AlongRows(InstructionId matrix, Opcode combiner, std::string_view identity, hlofuse::Builder& b) {
  const hlofuse::Shape& scalar = b.Array(ElementType::kF32, {});
  b.BeginComputation("combine");
  const hlofuse::ComputationId combine =
      b.EndComputation(b.Elementwise(combiner, {b.Parameter(scalar), b.Parameter(scalar)}));
  return b.Broadcast(b.Reduce(matrix, b.Constant(scalar, identity), {1}, combine), b.ShapeOf(matrix).dimensions, {0});
}

InstructionId MirrorLayer(const Layer& layer, const std::vector<InstructionId>& operands, hlofuse::Builder& b) {
  const hlofuse::Shape& shape = b.Array(ElementType::kF32, {layer.rows, layer.columns});
  switch (layer.op) {
    case Op::kInput:
      return b.Parameter(shape);
    case Op::kMatmul:
      return b.Dot(operands[0], operands[1], {1}, {0});
    case Op::kAddBias: {
      const InstructionId row = b.Reshape(operands[1], {layer.columns});
      return b.Elementwise(Opcode::kAdd, {operands[0], b.Broadcast(row, shape.dimensions, {1})});
    }
    case Op::kRelu: {
      const InstructionId zero = b.Constant(b.Array(ElementType::kF32, {}), "0");
      return b.Elementwise(Opcode::kMaximum, {operands[0], b.Broadcast(zero, shape.dimensions, {})});
    }
    case Op::kAdd:
      return b.Elementwise(Opcode::kAdd, operands);
    case Op::kTanh:
      return b.Elementwise(Opcode::kTanh, operands);
    case Op::kSoftmax: {
      const InstructionId shifted =
          b.Elementwise(Opcode::kSubtract, {operands[0], AlongRows(operands[0], Opcode::kMaximum, "-inf", b)});
      const InstructionId weights = b.Elementwise(Opcode::kExponential, {shifted});
      return b.Elementwise(Opcode::kDivide, {weights, AlongRows(weights, Opcode::kAdd, "0", b)});
    }
    case Op::kDropout:  // This backend has a ready-made kernel for it.
      break;
  }
  return b.Opaque(shape, operands);
}

}  // namespace

absl::StatusOr<Mirror> MirrorNetwork(const Network& network) {
  hlofuse::Builder builder("network");
  std::vector<InstructionId> results;
  std::map<InstructionId, const Layer*> layers;
  for (const Layer& layer : network.layers()) {
    std::vector<InstructionId> operands;
    for (const size_t each : layer.operands) operands.push_back(results[each]);
    results.push_back(MirrorLayer(layer, operands, builder));
    layers[results.back()] = &layer;
  }
  absl::StatusOr<hlofuse::Module> module = std::move(builder).Build(results.back());
  if (!module.ok()) return module.status();
  return Mirror{*std::move(module), std::move(layers)};
}

}  // namespace sample
