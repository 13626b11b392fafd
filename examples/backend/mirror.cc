#include "mirror.h"

#include <utility>
#include <vector>

#include "hlofuse/hlo/builder.h"

namespace sample {
namespace {

using hlofuse::ElementType;
using hlofuse::InstructionId;
using hlofuse::Opcode;

InstructionId MirrorLayer(const Layer& layer, const std::vector<InstructionId>& operands, hlofuse::Builder& b) {
  const hlofuse::Shape& shape = b.Array(ElementType::kF32, {layer.rows, layer.columns});
  switch (layer.op) {
    case Op::kInput:
      return b.Parameter(shape);
    case Op::kMatmul:
      return b.Dot(operands[0], operands[1], {1}, {0});
    case Op::kAddBias: {
      const InstructionId row = b.Bitcast(operands[1], b.Array(ElementType::kF32, {layer.columns}));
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
