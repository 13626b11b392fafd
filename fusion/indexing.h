// What an emitter of one's own needs from a group of a plan: which elements of each input an element of a root reads,
// and how our emitters would share the roots out among blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/plan.h"

namespace hlofuse {

// A constant plus multiples of variables, and of quotients and remainders of such expressions.
struct IndexExpression {
  struct Term {
    enum class Kind : uint8_t { kVariable, kQuotient, kRemainder };

    int64_t factor = 1;
    Kind kind = Kind::kVariable;
    size_t variable = 0;
    std::shared_ptr<const IndexExpression> dividend;  // Never negative.
    int64_t divisor = 1;
  };

  int64_t constant = 0;
  std::vector<Term> terms;

  int64_t Evaluate(std::span<const int64_t> variables) const;
  // `v0 * 2 + v1 / 4 - 1`
  std::string ToString() const;
};

// One way in which a root reads an input.
struct IndexMap {
  struct Variable {
    enum class Kind : uint8_t {
      kOfRoot,    // Its index along a dimension. These come first, in order.
      kRange,     // Every value is read, as in a reduction.
      kAtRuntime  // One value, which depends on data, as in a gather.
    };

    Kind kind = Kind::kOfRoot;
    int64_t size = 1;  // It is at least 0, and below this.
  };
  // Both ends are allowed.
  struct Constraint {
    IndexExpression expression;
    int64_t low = 0;
    int64_t high = 0;
  };

  size_t root = 0;  // Places in the group's roots() and inputs().
  size_t input = 0;
  std::vector<Variable> variables;
  std::vector<IndexExpression> index;  // For each dimension of the input.
  // Where one fails, as it does in padding, this map reads nothing.
  std::vector<Constraint> constraints;
};

inline constexpr size_t kMaxIndexMapsOfOp = 256;  // For one root. A deep stencil can reach its input in more ways.

// Sorted by root and input. An op whose reads are not known, such as a backend's own, is taken to read everything.
// `group` must be one of `plan.groups()` itself, here and below.
absl::StatusOr<std::vector<IndexMap>> IndexMapsOf(const Plan& plan, const Group& group);

// A block's share of one array that a kernel writes, or of the updates that go into it.
struct ResultTiling {
  std::vector<int64_t> sizes;  // The array's memory is seen as having these dimensions, the most major first.
  std::vector<int64_t> tile;   // All of `sizes` where blocks combine their partial results.
  int64_t vector_width = 1;    // Adjacent elements that a thread takes together.
};

// One for each array of each root. Fails if our emitters do not take the group.
absl::StatusOr<std::vector<ResultTiling>> TilingOf(const Plan& plan, const Group& group);

}  // namespace hlofuse
