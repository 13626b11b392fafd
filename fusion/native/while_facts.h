// What a kernel's loop carries from trip to trip, and how that splits into rows that never read each other.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hlofuse/fusion/native/blueprint.h"
#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// A carried array that the loop never reads, and of which each trip replaces a slice. It stays in memory.
struct Stack {
  OpId update;  // The dynamic-update-slice.
  int64_t result = 0;
};

struct WhileFacts {
  std::vector<Carried> states;  // Those that are kept on chip.
  std::vector<Stack> stacks;
  std::vector<OpId> overwritten;  // As in a Blueprint.
  // None if the trips are known. Otherwise the condition; or, where that asks whether any row goes on and the others
  // stand still, the array that says which do.
  OpId test;
  IdVector<OpId, uint8_t> is_live;  // In some trip.
  IdVector<OpId, uint8_t> varies;   // From trip to trip.
};

// Each split value is `rows` equal runs of memory, and a run needs only the same run of other split values. The rest
// do not depend on those, so any block can compute all of them for itself.
struct RowSplit {
  int64_t rows = 1;
  IdVector<OpId, uint8_t> is_split;
  // Whether a row needs other elements of it than those of its own run.
  IdVector<OpId, uint8_t> is_read_anywhere;
  // If not empty, rows take turns in memory, with runs of this many elements of each op.
  IdVector<OpId, int64_t> runs = {};

  // How many of an op's elements one row needs at most.
  int64_t Length(const Body& body, OpId id) const { return body[id].size / (is_read_anywhere[id] != 0 ? 1 : rows); }
  Recurrence::Row RowOf(const Body& body, OpId id) const {
    return {is_split[id] != 0, runs.size() == 0 || is_read_anywhere[id] != 0 ? Length(body, id) : runs[id]};
  }
};

Verdict FindWhileFacts(const Body& body, WhileFacts& facts);

// One for each choice of small states that every block repeats, unless it gives no more rows.
std::vector<RowSplit> FindRowSplits(const Body& body, const WhileFacts& facts, const Device& device);

// while_strides.cc: only for threads. The one with the most rows.
std::optional<RowSplit> FindStridedSplit(const Body& body, const WhileFacts& facts, int64_t least_rows);

// while_counters.cc: whether the trips replace every slice of the array, so that its initial value does not matter.
bool FillsWholeArray(const Body& body, OpId update);

}  // namespace hlofuse::native
