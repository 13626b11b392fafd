// A group that some kernel model accepts, and that may still grow.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"

#include "hlofuse/fusion/facts/summary.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/planner/constraints.h"

namespace hlofuse {

// What a model that needs more than the summary keeps with a group.
struct ModelNotes {
  virtual ~ModelNotes() = default;
};

struct OpenGroup {
  // If there are notes, only its inputs, roots and totals mean anything.
  Summary summary;
  int64_t price_ps = 0;       // What the planner minimises: the estimated time, and a surcharge on memory traffic.
  double bytes = 0;           // Read and written.
  bool shrinks_data = false;  // Whether it writes no more than it reads.
  bool is_free = false;       // A lone bitcast or get-tuple-element, which launches nothing.
  Emitter emitter = Emitter::kLoop;
  Marks marks = 0;  // Kept by Moves.
  // The roots of the groups that were copied into this one and also elsewhere, sorted. Two groups can share a member
  // only if they share one of these.
  absl::InlinedVector<NodeId, 4> copied;
  std::unique_ptr<ModelNotes> notes;

  bool scatters() const { return summary.totals.scatters > 0; }
};

// A group as a cut would leave it.
struct Piece {
  OpenGroup group;
  std::vector<NodeId> members;  // Sorted.
};

}  // namespace hlofuse
