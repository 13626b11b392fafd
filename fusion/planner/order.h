// Keeps the units in an order in which they can run, and finds the merges that would leave no such order.
//
// This is Pearce and Kelly's algorithm: only the units that stand between the two are searched, and only those
// that the search reaches are moved.
#pragma once

#include <cstdint>
#include <vector>

#include "hlofuse/fusion/planner/allowance.h"
#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

class Order {
 public:
  explicit Order(GroupGraph& groups) : groups_(groups) {}

  void StartComputation();
  // Most pairs that are far apart are linked through the graph's longest path. After this call, those are refused
  // without a search.
  void IndexLongestPath();

  // Refuses if a path leads from `earlier` to `later` through a third unit.
  Verdict CanMerge(NodeId earlier, NodeId later);

  // Carries out what the last CanMerge allowed: `later` gets a position that suits both. To be called before the merge.
  void MakeRoom(NodeId earlier, NodeId later);

 private:
  // One end of the search.
  struct Side {
    std::vector<NodeId> reached;  // Starts with the unit itself.
    size_t expanded = 0;
    uint32_t stamp = 0;

    bool done() const { return expanded == reached.size(); }
    bool stuck() const { return done() && reached.size() == 1; }
  };

  // The first unit of the longest path that a unit reaches, and the last that reaches it, as numbers from 1.
  struct PathReach {
    uint32_t first_reached = ~uint32_t{0};
    uint32_t last_reaching = 0;
  };

  bool LinkedByLongestPath(NodeId earlier, NodeId later);
  // Returns false on meeting the other side, or on running out of steps.
  bool Reach(NodeId unit, Side& side, const Side& other);

  GroupGraph& groups_;
  Side descendants_;
  Side ancestors_;
  std::vector<uint32_t> stamps_;
  uint32_t last_stamp_ = 0;
  Allowance allowance_{kTuning.cycle_search};
  int64_t steps_left_ = 0;
  std::vector<NodeId> longest_path_;
  std::vector<PathReach> path_reach_;
  std::vector<uint32_t> positions_;
};

}  // namespace hlofuse
