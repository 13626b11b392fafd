// The pairs that a caller forces together or keeps apart. Each side of a pair is a bit, and a group carries the bits of
// its members, so that checking a merge needs no walk.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/plan.h"

namespace hlofuse {

// Pair i has bits 2i and 2i + 1. The forced pairs come first.
using Marks = uint32_t;

class Constraints {
 public:
  Constraints() = default;
  // There must be no more than kMaxConstraints pairs.
  explicit Constraints(const PlanOptions& options);

  bool empty() const { return marks_.empty(); }
  size_t forced_count() const { return forced_count_; }
  static Marks FirstSide(size_t pair) { return Marks{1} << (2 * pair); }
  static Marks SecondSide(size_t pair) { return Marks{2} << (2 * pair); }

  Marks Of(const Graph& graph, std::span<const NodeId> members) const;
  bool Forbids(Marks a, Marks b) const { return (((a & (b >> 1)) | (b & (a >> 1))) & forbidden_first_sides_) != 0; }

 private:
  absl::flat_hash_map<std::string, Marks> marks_;
  size_t forced_count_ = 0;
  Marks forbidden_first_sides_ = 0;
};

// The names in the pairs that no instruction of the module has, sorted.
std::vector<std::string> FindUnknownNames(const Module& module, const PlanOptions& options);

}  // namespace hlofuse
