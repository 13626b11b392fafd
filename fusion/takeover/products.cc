// A small product becomes a fusion of its own, which the planner then joins to its neighbours.

#include <algorithm>

#include "hlofuse/fusion/step/work.h"
#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::takeover {

Verdict Finder::TryProduct(Takeover& takeover) {
  const InstructionView product(module_, takeover.anchor);
  const bool has_workspace = product->opcode() == Opcode::kCustomCall && product->shape().is_tuple();
  const auto takes_product = [&](InstructionId id) {
    return product.sibling(id)->opcode() == Opcode::kGetTupleElement && product.sibling(id)->tuple_index() == 0;
  };
  if (has_workspace ? !std::ranges::all_of(UsersOf(product), takes_product) : !product->shape().is_array())
    return Refuse(Reason::kLibraryCall);

  BodyWriter body(*this, takeover);
  std::vector<InstructionId> operands;
  for (const InstructionId each : product->operands()) {
    if (!product.sibling(each)->shape().is_array()) return Refuse(Reason::kNoEmitter);
    operands.push_back(body.AddOperand(product.sibling(each)));
  }
  const InstructionId inner = body.Add(product, operands);
  if (!inner) return Refuse(Reason::kLibraryCall);
  takeover.body = body.Finish("fused_computation", has_workspace ? body.AddElement(inner, 0) : inner);
  const InstructionId itself = product.id();
  for (const InstructionId each : has_workspace ? UsersOf(product) : std::span(&itself, 1))
    takeover.replacements.push_back({each});
  if (Verdict matched = matcher_.Match(takeover.body, takeover.matched); !matched) return matched;

  // XLA's loop emitter gives each thread a sum, as ours does.
  const double our_ns = 1000 * takeover.matched.cost.time_us();
  const std::optional<Work> theirs =
      product.is_fusion() ? PriceCustomFusion(product, device_) : PriceLibraryCall(product, device_);
  takeover.ns_before = IsPlainFusion(*product) ? our_ns : theirs ? 1000 * theirs->time_us : 0;
  return CheckGain(takeover, our_ns, takeover.ns_before, kTuning.most_product_time_ratio);
}

}  // namespace hlofuse::takeover
