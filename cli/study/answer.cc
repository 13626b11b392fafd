#include "cli/study/answer.h"

#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "hlofuse/fusion/explain/dataflow.h"

namespace hlofuse::cli {
namespace {

using Launches = std::map<InstructionRef, Place>;
using LaunchPair = std::pair<InstructionRef, InstructionRef>;

struct Side {
  explicit Side(const Selection& selection) {
    const std::set<InstructionRef> bear_name(selection.named.begin(), selection.named.end());
    for (const Place& each : selection.places) {
      holders.try_emplace(each.launch, each);
      if (bear_name.contains(each.launch)) named.try_emplace(each.launch, each);
      if (selection.is_line && each.is_output) writers.try_emplace(each.launch, each);
    }
  }

  Launches holders;
  Launches named;
  Launches writers;  // For a line, the launches that store one of its values.
};

// The costliest boundary that leads from a's producers to b's consumers, or from b's to a's. The pair is in the order
// a, b.
std::optional<LaunchPair> CostliestBoundary(const Audit& audit, const Side& a, const Side& b,
                                            Launches Side::* producers, Launches Side::* consumers) {
  for (const Boundary& each : audit.boundaries) {
    if ((a.*producers).contains(each.producer) && (b.*consumers).contains(each.consumer))
      return LaunchPair(each.producer, each.consumer);
    if ((b.*producers).contains(each.producer) && (a.*consumers).contains(each.consumer))
      return LaunchPair(each.consumer, each.producer);
  }
  return std::nullopt;
}

// In program order, and in one computation if any two are.
LaunchPair Nearest(const Launches& a, const Launches& b) {
  LaunchPair best(a.begin()->first, b.begin()->first);
  int64_t least = std::numeric_limits<int64_t>::max();
  for (const auto& [own, unused] : a) {
    const auto after = b.lower_bound(own);
    for (const auto other : {after, after == b.begin() ? b.end() : std::prev(after)}) {
      if (other == b.end() || other->first.computation != own.computation) continue;
      const int64_t distance = std::abs(int64_t{other->first.instruction.index()} - own.instruction.index());
      if (distance >= least) continue;
      least = distance;
      best = {own, other->first};
    }
  }
  return best;
}

}  // namespace

WhyAnswer AnswerWhy(const Study& study, const Audit& audit, const Selection& a, const Selection& b) {
  const Side first(a);
  const Side second(b);
  std::vector<InstructionRef> shared;
  for (const auto& [launch, unused] : first.holders) {
    if (second.holders.contains(launch) && IsLaunch(study.module[launch])) shared.push_back(launch);
  }
  // Two kernels by name are those two. Two lines are cut wherever one stores a value for the other.
  std::optional<LaunchPair> pair = CostliestBoundary(audit, first, second, &Side::named, &Side::named);
  if (!pair) pair = CostliestBoundary(audit, first, second, &Side::writers, &Side::holders);
  if (!pair && !shared.empty()) pair = {shared.front(), shared.front()};
  if (!pair) pair = CostliestBoundary(audit, first, second, &Side::holders, &Side::holders);
  if (!pair) pair = Nearest(first.holders, second.holders);

  const auto place = [](const Side& side, InstructionRef launch) {
    return (side.writers.contains(launch) ? side.writers : side.holders).at(launch);
  };
  WhyAnswer answer{place(first, pair->first), place(second, pair->second), {}, nullptr, shared.size()};
  if (pair->first == pair->second) {
    answer.explanation.verdict = AllowIf(!shared.empty(), Reason::kNotFusible);
    return answer;
  }
  answer.explanation =
      Explain(study.module, study.target, study.list, audit, pair->first, pair->second, study.forbidden);
  answer.boundary = FindBoundary(audit, pair->first, pair->second);
  return answer;
}

}  // namespace hlofuse::cli
