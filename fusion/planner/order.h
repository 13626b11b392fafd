// Keeps the units in an order in which they can run, and finds the merges that would leave no such order.
//
// This is Pearce and Kelly's algorithm: only the units that stand between the two are searched, and only those
// that the search reaches are moved.
#pragma once

#include <cstdint>
#include <vector>

#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

class Order {
 public:
  explicit Order(GroupGraph& groups) : groups_(groups) {}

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

  // Returns false on meeting the other side, or on running out of steps.
  bool Reach(NodeId unit, Side& side, const Side& other);

  GroupGraph& groups_;
  Side descendants_;
  Side ancestors_;
  std::vector<uint32_t> stamps_;
  uint32_t last_stamp_ = 0;
  int64_t steps_ = 0;
  std::vector<uint32_t> positions_;
};

}  // namespace hlofuse
