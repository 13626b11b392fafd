// The head of short sorted rows. Part of a warp holds a row in its registers, and takes out the first entry that is
// left, once for each that is kept.

#include <vector>

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/emitters/kernel/selection.h"

namespace hlofuse::emit {
namespace {

class TeamSelector {
 public:
  TeamSelector(Block& block, const native::TopK& top)
      : block_(block),
        code_(block.code()),
        b_(block.builder()),
        algebra_(block.algebra()),
        top_(top),
        selection_(block, top),
        lane_(algebra_.Remainder(block.thread(), top.team_size)),
        gone_(b_.getInt32(~0U)) {}

  void Run(Index number) {
    const Index team = algebra_.Quotient(block_.thread(), top_.team_size);
    const Index row = algebra_.Add(team, number, block_.thread_count() / top_.team_size);
    const Index first_slot = algebra_.Times(team, top_.count);
    std::vector<Values> entries;
    for (int64_t vector = 0; vector < top_.vectors_per_turn; ++vector)
      ReadVector(row, algebra_.Times(lane_ + vector * top_.team_size, top_.vector_width), entries);
    Values positions;
    for (const Values& each : entries) positions.push_back(each.back());

    code_.Loop(top_.count, positions, [&](Index rank, Values left) {
      for (size_t at = 0; at < entries.size(); ++at) entries[at].back() = left[at];
      const Values first = FirstOfTeam(entries);
      code_.If(code_.Below(lane_, 1), [&] {
        for (size_t at = 0; at < top_.arrays.size(); ++at)
          Store(code_, selection_.slots()[at], Indices{algebra_.Add(first_slot, rank)}, {&first[at], 1});
      });
      for (Value*& each : left) each = b_.CreateSelect(b_.CreateICmpEQ(each, first.back()), gone_, each);
      return left;
    });
    Barrier(b_);
    code_.If(code_.Below(row, top_.rows), [&] { selection_.WriteResults(row, first_slot, lane_, top_.team_size); });
  }

 private:
  // What lies outside the array is gone from the start. Those threads still come to the shuffles.
  void ReadVector(Index row, Index first, std::vector<Values>& entries) {
    Indices positions;
    for (int64_t lane = 0; lane < top_.vector_width; ++lane) positions.push_back(first + lane);
    Values outside;
    for (const MemRef& each : selection_.slots())
      outside.insert(outside.end(), positions.size(), ConstantOf(b_, each.type, {}));
    outside.insert(outside.end(), positions.size(), gone_);
    Condition is_inside = code_.Below(row, top_.rows);
    algebra_.RequireBelow(first, top_.length, is_inside);
    const Values by_array = code_.If(is_inside, outside, [&] {
      Values found;
      for (size_t array = 0; array < top_.arrays.size(); ++array) {
        for (Value* each : selection_.Read(array, row, positions)) found.push_back(each);
      }
      for (const Index each : positions) found.push_back(code_.Materialize(each));
      return found;
    });
    for (size_t lane = 0; lane < positions.size(); ++lane) {
      Values& entry = entries.emplace_back();
      for (size_t at = lane; at < by_array.size(); at += positions.size()) entry.push_back(by_array[at]);
    }
  }

  Values Choose(Value* condition, Values then, const Values& otherwise) {
    for (size_t at = 0; at < then.size(); ++at) then[at] = b_.CreateSelect(condition, then[at], otherwise[at]);
    return then;
  }

  // `earlier` stood before `later` in the row, and so wins a tie.
  Values FirstOf(const Values& earlier, const Values& later) {
    Value* overtakes = b_.CreateOr(b_.CreateICmpEQ(earlier.back(), gone_), selection_.Precedes(later, earlier));
    return Choose(b_.CreateAnd(b_.CreateICmpNE(later.back(), gone_), overtakes), later, earlier);
  }

  // Both threads of an exchange ask the comparator the same, so all agree even where it is no order.
  Values FirstOfTeam(const std::vector<Values>& entries) {
    Values first = entries.front();
    for (size_t at = 1; at < entries.size(); ++at) first = FirstOf(first, entries[at]);
    for (int64_t distance = top_.team_size / 2; distance > 0; distance /= 2) {
      Values other;
      for (Value* each : first) other.push_back(Shuffle(b_, each, distance));
      Value* is_earlier = b_.CreateICmpULT(first.back(), other.back());
      const Values earlier = Choose(is_earlier, first, other);
      first = FirstOf(earlier, Choose(is_earlier, other, first));
    }
    return first;
  }

  Block& block_;
  Code& code_;
  Builder& b_;
  IndexAlgebra& algebra_;
  const native::TopK& top_;
  Selection selection_;
  Index lane_;
  Value* gone_;  // In the place of a position.
};

}  // namespace

void EmitTopKInTeams(Block& block, const native::TopK& top, Index number) { TeamSelector(block, top).Run(number); }

}  // namespace hlofuse::emit
