#include "hlofuse/fusion/step/schedulable.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "hlofuse/fusion/scheduled/buffers.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr size_t kMostGrowth = 8;
constexpr size_t kAlwaysAffordableInstructions = 100'000;

// `buffer_donor={ (0, {}), (2, {}) }` lets XLA put any result of the same size into those arguments.
void AliasDonors(Module& module) {
  const Attributes header = module.header().attributes;
  const auto donors = std::ranges::find(header, "buffer_donor", &Attribute::name);
  if (donors == header.end() || header.Find(AttributeKey::kInputOutputAlias) != nullptr) return;
  const Computation& entry = module[module.entry()];
  const Shape& result = entry.result_shape();
  std::multimap<int64_t, std::string> free_results;
  if (result.is_array()) free_results.emplace(result.byte_size, "");
  for (size_t at = 0; at < result.elements.size(); ++at)
    free_results.emplace(result.elements[at]->byte_size, Concat(at));
  std::string aliases;
  for (const int64_t number : NumbersIn(donors->value_text())) {
    if (number >= std::ssize(entry.parameters)) continue;
    const Shape& given = entry[entry.parameters[static_cast<size_t>(number)]].shape();
    const auto taken = free_results.lower_bound(given.byte_size);
    if (!given.is_array() || taken == free_results.end() || taken->first != given.byte_size) continue;
    aliases += Concat(aliases.empty() ? "" : ", ", "{", taken->second, "}: (", number, ", {}, may-alias)");
    free_results.erase(taken);
  }
  std::vector<Attribute> attributes(header.begin(), header.end());
  attributes.emplace_back(AttributeKey::kInputOutputAlias,
                          module.arena().Copy(Concat("input_output_alias={ ", aliases, " }")));
  module.mutable_header().attributes = module.arena().Copy<Attribute>(attributes);
}

}  // namespace

std::optional<Schedulable> MakeSchedulable(const Module& module) {
  Schedulable made{module, {}};
  for (const ComputationId id : Ids<ComputationId>(module.computation_id_count())) made.originals.Add(id);
  AliasDonors(made.module);
  const size_t most_instructions = kMostGrowth * module.instruction_count() + kAlwaysAffordableInstructions;
  size_t instructions = 0;
  IdVector<ComputationId, uint8_t> is_taken(module.computation_id_count());
  std::vector<ComputationId> pending = {module.entry()};
  const auto own_copy = [&](int64_t callee) -> int64_t {
    ComputationId id(static_cast<size_t>(callee));
    if (std::exchange(is_taken[id], 1) != 0) {
      made.originals.Add(id);
      id = made.module.Add(module[id]);
    }
    return pending.emplace_back(id).index();
  };
  const auto has_callees = [](const Instruction& each) { return !scheduled::ScheduledCallees(each).empty(); };
  while (!pending.empty()) {
    const ComputationId id = pending.back();
    pending.pop_back();
    instructions += made.module[id].size();
    if (instructions > most_instructions) return std::nullopt;
    if (std::ranges::none_of(made.module[id].instructions, has_callees)) continue;
    EditInstructions(made.module, id, [&](Instruction& each) {
      if (!has_callees(each)) return;
      std::vector<Attribute> attributes(each.attributes().begin(), each.attributes().end());
      for (Attribute& attribute : attributes) {
        if (Syntax(attribute.key()) != AttributeSyntax::kCallees) continue;
        std::vector<int64_t> callees;
        for (const int64_t callee : attribute.values()) callees.push_back(own_copy(callee));
        attribute = MakeAttribute(attribute.key(), callees, made.module.arena());
      }
      each.set_attributes(made.module.arena().Copy<Attribute>(attributes));
    });
  }
  return made;
}

}  // namespace hlofuse
