// Writes takeovers as native fusions.

#include <algorithm>

#include "absl/strings/str_replace.h"

#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::takeover {

void FuseTakeovers(Module& module, const Device& device) {
  const size_t computations = module.computation_id_count();
  native::KernelMatcher matcher(module, device);
  Finder finder(module, device, matcher);
  const auto write_fusion = [&](const Takeover& takeover, const KernelEdges& edges, ComputationWriter& writer) {
    const Instruction& anchor = module[takeover.anchor];
    std::vector<Attribute> attributes = {
        MakeAttribute(AttributeKey::kKind, static_cast<int64_t>(FusionKind::kCustom), module.arena()),
        MakeAttribute(AttributeKey::kCalls, takeover.body, module.arena())};
    if (const Attribute* metadata = anchor.attributes().Find(AttributeKey::kMetadata)) attributes.push_back(*metadata);
    attributes.emplace_back(
        AttributeKey::kBackendConfig,
        module.arena().Copy(FusionConfigFor(Concat(kNativeKindPrefix, Name(takeover.matched.plan.emitter())))));
    return writer.Add({Opcode::kFusion, module[takeover.body].result_shape(), anchor.name(),
                       module.arena().Copy<Attribute>(attributes)},
                      edges.operands, edges.control_predecessors);
  };
  const auto found = FindAll(module, finder, [](Kind) { return true; }, [](Takeover&, const Verdict&) {});
  for (const std::vector<Takeover>& each : found) Rewrite(module, each, write_fusion);
  if (module.computation_id_count() > computations) module.RemoveUnreachableComputations();
  if (!found.empty()) EliminateDeadCode(module);
  SeparateFills(module);
}

}  // namespace hlofuse::takeover
