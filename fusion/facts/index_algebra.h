// Index arithmetic, simplified before any code is made of it.
//
// An index is a constant plus multiples of atoms, and an atom is a variable or an index's quotient or remainder by a
// constant. All are interned, so that equal forms have equal ids, and all know their range.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/ids.h"

namespace hlofuse::algebra {

using AtomId = Id<struct AtomTag>;
using SumId = Id<struct SumTag>;

struct Index {
  SumId sum = SumId(0);  // The first sum is empty.
  int64_t constant = 0;

  bool is_constant() const { return sum.index() == 0; }
  friend Index operator+(Index index, int64_t shift) { return {index.sum, index.constant + shift}; }
  friend Index operator-(Index index, int64_t shift) { return index + -shift; }
  friend auto operator<=>(Index, Index) = default;
  template <typename Hasher>
  friend Hasher AbslHashValue(Hasher state, Index index) {
    return Hasher::combine(std::move(state), index.sum, index.constant);
  }
};

inline Index ConstantIndex(int64_t value) { return {.constant = value}; }

using Indices = absl::InlinedVector<Index, 4>;

// Both ends belong to it.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;

  friend bool operator==(Interval, Interval) = default;
};

// Never negative, nor is its argument.
struct Atom {
  enum class Kind : uint8_t { kVariable, kQuotient, kRemainder };

  Kind kind = Kind::kVariable;
  Index argument;
  int64_t divisor = 1;
  int64_t highest = 0;
};

using Term = std::pair<AtomId, int64_t>;
using Terms = absl::InlinedVector<Term, 4>;  // By atom.

// That an index lies in an interval. Indices that differ by too little to matter give equal bounds.
struct Bound {
  SumId sum;
  Interval interval;

  friend bool operator==(const Bound&, const Bound&) = default;
};

// A conjunction, without the parts that always hold.
struct Condition {
  absl::InlinedVector<Bound, 2> bounds;
  bool is_never = false;

  bool is_always() const { return bounds.empty() && !is_never; }
  friend bool operator==(const Condition&, const Condition&) = default;
};

Condition Conjunction(std::span<const Condition> conditions);

class IndexAlgebra {
 public:
  IndexAlgebra() { Intern({}); }

  const Atom& operator[](AtomId id) const { return atoms_[id]; }
  const Terms& terms(SumId id) const { return sums_[id].terms; }
  Interval RangeOf(Index index) const;
  // Whether the index is known to be a multiple of `factor`.
  bool IsMultiple(Index index, int64_t factor) const;

  // From 0 to `highest`.
  AtomId NewVariable(int64_t highest) { return atoms_.Add({.highest = highest}); }
  Index Of(AtomId atom) { return atoms_[atom].highest == 0 ? Index() : Index{Intern({{atom, 1}})}; }

  // a + factor * b
  Index Add(Index a, Index b, int64_t factor = 1);
  Index Times(Index a, int64_t factor) { return Add({}, a, factor); }
  // These round down, and take a positive divisor.
  Index Quotient(Index index, int64_t divisor);
  Index Remainder(Index index, int64_t divisor);

  // The most major size comes first. The first coordinate is not reduced modulo its size.
  Index Linearize(std::span<const Index> coordinates, std::span<const int64_t> sizes);
  Indices Delinearize(Index offset, std::span<const int64_t> sizes);
  // The same element's coordinates when the same memory is seen with other sizes.
  Indices Regroup(std::span<const Index> coordinates, std::span<const int64_t> from, std::span<const int64_t> to);

  // Adds that 0 <= index < limit.
  void RequireBelow(Index index, int64_t limit, Condition& condition);

 private:
  struct Sum {
    Terms terms;
    Interval range;
    int64_t common_factor = 0;
  };
  // index = factor * high + low, where 0 <= low < factor.
  struct Split {
    int64_t factor = 1;
    Index high;
    Index low;
  };

  SumId Intern(const Terms& terms);
  Index AtomOf(Atom::Kind kind, Index argument, int64_t divisor);
  // Null unless the index is one atom and nothing more.
  const Atom* AsAtom(Index index) const;
  // index = divisor * first + second, where the second has no multiple of the divisor and starts below it.
  std::pair<Index, Index> TakeMultiples(Index index, int64_t divisor);
  Split SplitAtCommonFactor(Index index, int64_t divisor);
  // Puts quotients and remainders of one index together again.
  Index Recombine(Index index);

  IdVector<AtomId, Atom> atoms_;
  IdVector<SumId, Sum> sums_;
  absl::flat_hash_map<Terms, SumId> sum_ids_;
  absl::flat_hash_map<std::tuple<Atom::Kind, Index, int64_t>, AtomId> atom_ids_;
};

}  // namespace hlofuse::algebra
