// Which element of an operand an element of an op's result reads, as an index that the algebra has simplified.
#pragma once

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/facts/index_algebra.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::algebra {

inline constexpr int kMaxIndexDepth = 32;  // Of quotients and remainders inside one another.

struct Access {
  Indices index;  // By dimension.
  Condition condition = {};

  friend bool operator==(const Access&, const Access&) = default;
};

class OperandIndexer {
 public:
  IndexAlgebra& algebra() { return algebra_; }
  const IndexAlgebra& algebra() const { return algebra_; }

  // What an op reads all of, or at a place that only its data tell, gets a variable of its own.
  Access Through(InstructionView op, size_t position, const Access& result);
  bool DependsOnData(AtomId variable) const { return of_data_.contains(variable); }
  bool is_too_deep() const { return deepest_ > kMaxIndexDepth; }

 private:
  Index Every(int64_t size) { return algebra_.Of(algebra_.NewVariable(size - 1)); }
  Index OneOf(int64_t size);
  Index Unpad(Index padded, int64_t low, int64_t step, int64_t size, Condition& condition);
  Indices Reshaped(InstructionView op, const Indices& index);
  void ReadFactor(InstructionView dot, size_t position, const Indices& index, Indices& source);
  Index AlongDimension(InstructionView op, size_t position, size_t d, const Indices& index, Condition& condition);
  void NoteDepth(const Indices& index);

  IndexAlgebra algebra_;
  absl::flat_hash_set<AtomId> of_data_;
  IdVector<AtomId, int> depths_;
  int deepest_ = 0;
};

}  // namespace hlofuse::algebra
