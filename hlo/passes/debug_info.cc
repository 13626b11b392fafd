#include <algorithm>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/frontend_attributes.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {
namespace {

// What Shardy records of how it propagated shardings. Its other keys carry meaning.
constexpr std::string_view kPropagationKeys[] = {"sdy.sharding_origins",           "sdy.propagation_edges",
                                                 "sdy.block_arg_sharding_origins", "sdy.block_arg_propagation_edges",
                                                 "sdy.result_sharding_origins",    "sdy.result_propagation_edges"};

Attributes WithoutDebugInfo(Attributes attributes, Arena& arena) {
  std::vector<Attribute> kept(attributes.begin(), attributes.end());
  std::erase_if(kept, [](const Attribute& each) {
    return each.key() == AttributeKey::kMetadata || each.key() == AttributeKey::kOrigin ||
           each.name() == "origin_recovery_table";
  });
  EraseFrontendAttributes(kept, arena,
                          [](std::string_view key) { return std::ranges::count(kPropagationKeys, key) > 0; });
  return arena.Copy<Attribute>(kept);
}

}  // namespace

void StripDebugInfo(Module& module) {
  ForgetCallSites(module);
  for (const ComputationId id : module.computations()) {
    EditInstructions(module, id, [&](Instruction& each) {
      each.set_attributes(WithoutDebugInfo(each.attributes(), module.arena()));
    });
  }
  ModuleHeader& header = module.mutable_header();
  header.attributes = WithoutDebugInfo(header.attributes, module.arena());
  header.debug_tables.clear();
}

}  // namespace hlofuse
