#include "hlofuse/fusion/planner/constraints.h"

#include <limits>
#include <set>
#include <string_view>

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {

static_assert(2 * kMaxConstraints <= std::numeric_limits<Marks>::digits);

Constraints::Constraints(const PlanOptions& options) : forced_count_(options.forced.size()) {
  size_t count = 0;
  const auto add = [&](const NamedPair& pair) {
    for (const std::string& name : pair.first) marks_[name] |= FirstSide(count);
    for (const std::string& name : pair.second) marks_[name] |= SecondSide(count);
    return FirstSide(count++);
  };
  for (const NamedPair& each : options.forced) add(each);
  for (const NamedPair& each : options.forbidden) forbidden_first_sides_ |= add(each);
}

Marks Constraints::Of(const Graph& graph, std::span<const NodeId> members) const {
  if (empty()) return 0;
  Marks marks = 0;
  for (const NodeId each : members) {
    if (const auto found = marks_.find(ToAbsl(graph[each].instruction->name())); found != marks_.end())
      marks |= found->second;
  }
  return marks;
}

std::vector<std::string> FindUnknownNames(const Module& module, const PlanOptions& options) {
  std::set<std::string_view> unknown;
  for (const std::vector<NamedPair>* pairs : {&options.forced, &options.forbidden}) {
    for (const NamedPair& each : *pairs) {
      unknown.insert(each.first.begin(), each.first.end());
      unknown.insert(each.second.begin(), each.second.end());
    }
  }
  for (const ComputationId id : module.computations()) {
    if (unknown.empty()) break;
    for (const Instruction& each : module[id].instructions) unknown.erase(each.name());
  }
  return {unknown.begin(), unknown.end()};
}

}  // namespace hlofuse
