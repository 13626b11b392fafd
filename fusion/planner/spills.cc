// A cut stores one value. What lies behind it and is also needed after it is computed twice, and no longer held.
#include "hlofuse/fusion/planner/spills.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "hlofuse/fusion/tuning.h"

namespace hlofuse {
namespace {

class SpillSplitter {
 public:
  explicit SpillSplitter(Moves& moves) : moves_(moves), groups_(moves.groups()), graph_(groups_.graph()) {}

  void Run() {
    std::vector<NodeId> work;
    std::ranges::copy_if(groups_.nodes(), std::back_inserter(work), [&](NodeId each) { return MightSpill(each); });
    std::vector<NodeId> pieces;
    while (!work.empty() && !moves_.deadline().HasPassed()) {
      const NodeId unit = work.back();
      work.pop_back();
      std::optional<Cut> cut = MightSpill(unit) ? BestCut(unit) : std::nullopt;
      if (!cut) continue;
      moves_.Store(unit, cut->value, cut->before, cut->after);
      work.insert(work.end(), {unit, cut->value});
      pieces.insert(pieces.end(), {unit, cut->value});
    }
    for (const NodeId each : pieces) moves_.last_model().Adopt(groups_.group(each));
    if (!pieces.empty()) groups_.RebuildUsers();
  }

 private:
  struct Cut {
    NodeId value;
    Piece before;
    Piece after;
  };

  struct Appraisal {
    int64_t price_ps = std::numeric_limits<int64_t>::max() / 4;  // Prohibitive, for a group that is refused.
    int64_t registers_per_thread = 0;
  };

  Appraisal Appraise(const Summary& summary) {
    KernelModel& model = moves_.last_model();
    OpenGroup trial{.summary = summary};
    return model.Match(trial) ? Appraisal{trial.price_ps, model.Registers(trial)} : Appraisal();
  }

  bool MightSpill(NodeId unit) {
    if (!groups_.is_group(unit)) return false;
    const OpenGroup& group = groups_.group(unit);
    return group.notes == nullptr && group.emitter != Emitter::kCustom && group.summary.roots.size() == 1 &&
           group.summary.totals.members >= kTuning.least_members_that_spill;
  }

  // The longest path through the members, without the values that cannot be stored.
  std::vector<NodeId> Spine(const Summary& summary) {
    std::vector<NodeId> members;
    groups_.CollectMembers(summary, members);
    std::vector<size_t> depths(members.size());
    std::vector<size_t> deepest_operand(members.size());
    for (size_t at = 0; at < members.size(); ++at) {
      for (const Edge& each : graph_.edges(members[at])) {
        const auto operand = static_cast<size_t>(std::ranges::lower_bound(members, each.source) - members.begin());
        if (operand >= at || members[operand] != each.source || depths[operand] < depths[at]) continue;
        depths[at] = depths[operand] + 1;
        deepest_operand[at] = operand;
      }
    }
    std::vector<NodeId> spine;
    for (size_t at = members.size() - 1; depths[at] > 0;) spine.push_back(members[at = deepest_operand[at]]);
    std::erase_if(spine, [&](NodeId each) { return groups_.was_copied(each) || groups_.IsInMemory(each); });
    return spine;
  }

  std::optional<Cut> BestCut(NodeId unit) {
    const Summary& whole = groups_.group(unit).summary;
    const Appraisal uncut = Appraise(whole);
    if (uncut.registers_per_thread <= kMaxRegistersPerThread) return std::nullopt;
    const std::vector<NodeId> spine = Spine(whole);
    std::optional<Cut> best;
    int64_t best_ps = uncut.price_ps;
    for (size_t step = 1; step <= kTuning.cuts_tried && !spine.empty(); ++step) {
      Cut cut{.value = spine[spine.size() * step / (kTuning.cuts_tried + 1)]};
      if (!moves_.TryCut(unit, {&cut.value, 1}, {}, cut.before) ||
          !moves_.TryCut(unit, {&whole.roots.front().node, 1}, cut.value, cut.after)) {
        continue;
      }
      const int64_t price_ps = Appraise(cut.before.group.summary).price_ps + Appraise(cut.after.group.summary).price_ps;
      if (price_ps >= best_ps) continue;
      best_ps = price_ps;
      best = std::move(cut);
    }
    return best;
  }

  Moves& moves_;
  GroupGraph& groups_;
  const Graph& graph_;
};

}  // namespace

void SplitSpillingGroups(Moves& moves) {
  // A control edge can make vertical fusion reorder units, and then a stored value's old position may be taken.
  if (!moves.groups().has_control_edges()) SpillSplitter(moves).Run();
}

}  // namespace hlofuse
