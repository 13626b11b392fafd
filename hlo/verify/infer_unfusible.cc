// The ops that never fuse, but whose shapes people leave out when they write HLO by hand.
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verify/infer.h"

namespace hlofuse {
namespace {

// Appends the sizes of the dimensions that are neither batch nor contracting ones.
bool AppendFreeSizes(const Shape& operand, std::span<const int64_t> batch, std::span<const int64_t> contracting,
                     DimensionList& sizes) {
  DimensionList bound(batch.begin(), batch.end());
  bound.insert(bound.end(), contracting.begin(), contracting.end());
  const std::optional<DimensionSet> taken = DimensionSet::Checked(bound, operand.rank());
  for (size_t d = 0; taken && d < operand.rank(); ++d) {
    if (!taken->contains(d)) sizes.push_back(operand.dimensions[d]);
  }
  return taken && operand.is_array();
}

Inferred InferDot(const Operation& op) {
  using enum AttributeKey;
  const Attributes attributes = op.attributes();
  DimensionList free;
  if (!AppendFreeSizes(op.operand(0), attributes.List(kLhsBatchDims), attributes.List(kLhsContractingDims), free) ||
      !AppendFreeSizes(op.operand(1), attributes.List(kRhsBatchDims), attributes.List(kRhsContractingDims), free)) {
    return InvalidInput("its batch and contracting dimensions do not fit its operands");
  }
  Sketch result = Sketch::Array(op.operand(0).type, {});
  for (const int64_t each : attributes.List(kLhsBatchDims)) result.dimensions.push_back(op.operand(0).size_of(each));
  result.dimensions.insert(result.dimensions.end(), free.begin(), free.end());
  return result;
}

}  // namespace

Inferred InferUnfusible(const Operation& op) {
  const Sketch token = Sketch::Array(ElementType::kToken, {});
  switch (op.opcode()) {
    case Opcode::kDot:
      return InferDot(op);
    case Opcode::kCholesky:
    case Opcode::kSelectAndScatter:
      return Sketch::Of(op.operand(0));
    case Opcode::kTriangularSolve:
      return Sketch::Of(op.operand(1));
    case Opcode::kSort: {
      Sketch results;
      for (size_t i = 0; i < op.operands.size(); ++i) results.elements.push_back(Sketch::Of(op.operand(i)));
      return results.elements.size() == 1 ? results.elements.front() : results;
    }
    case Opcode::kGetDimensionSize:
      return Sketch::Array(ElementType::kS32, {});
    case Opcode::kPartitionId:
    case Opcode::kReplicaId:
      return Sketch::Array(ElementType::kU32, {});
    case Opcode::kOutfeed:
    case Opcode::kSendDone:
      return token;
    case Opcode::kRecvDone:
      if (op.operand(0).elements.empty()) break;
      return Sketch{.elements = {Sketch::Of(*op.operand(0).elements.front()), token}};
    default:
      break;
  }
  return InvalidInput("its operands do not settle one");
}

}  // namespace hlofuse
