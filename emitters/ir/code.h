// The function that is being written: its branches and loops, and the values that are at hand in the current one.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "llvm/IR/IRBuilder.h"

#include "hlofuse/emitters/ir/index.h"
#include "hlofuse/emitters/ir/scoped_map.h"
#include "hlofuse/hlo/dimension_set.h"

namespace hlofuse::emit {

using llvm::Value;
using Builder = llvm::IRBuilder<>;
using Values = absl::InlinedVector<Value*, 4>;

class Code {
 public:
  explicit Code(llvm::Function& function);

  Builder& builder() { return builder_; }
  IndexAlgebra& algebra() { return algebra_; }

  // `value` is an unsigned integer that is at most `highest`.
  Index Variable(Value* value, int64_t highest);
  // An integer of any width, clamped to the interval.
  Index Clamped(Value* value, bool is_signed, Interval interval);
  // Signed, in 32 bits if its range allows and in 64 otherwise.
  Value* Materialize(Index index);
  Condition Below(Index index, int64_t limit);
  Value* Holds(const Condition& condition);

  // The most major size comes first. The coordinates must be within the sizes wherever this code runs, since they are
  // remembered and given back for that offset.
  Index OffsetOf(std::span<const Index> coordinates, std::span<const int64_t> sizes);
  Indices CoordinatesOf(Index offset, std::span<const int64_t> sizes);

  // Values that have been computed on the way to this point. Any address and number can stand for an array.
  Value* Recall(const void* owner, uint32_t array, Index offset) const;
  void Remember(const void* owner, uint32_t array, Index offset, Value* value) {
    elements_.Add({owner, array, offset}, value);
  }
  // Nothing that `body` remembers outlasts it.
  Values Forgetting(absl::FunctionRef<Values()> body);

  // Gives what `then` returns where the condition holds, and `otherwise` elsewhere.
  Values If(const Condition& condition, const Values& otherwise, absl::FunctionRef<Values()> then);
  Values If(Value* condition, const Values& otherwise, absl::FunctionRef<Values()> then);
  void If(const Condition& condition, absl::FunctionRef<void()> then);
  void If(Value* condition, absl::FunctionRef<void()> then);
  void IfElse(const Condition& condition, absl::FunctionRef<void()> then, absl::FunctionRef<void()> otherwise);
  Values Choose(const Condition& condition, absl::FunctionRef<Values()> then, absl::FunctionRef<Values()> otherwise);

  // Each turn is given what the last one returned.
  Values Loop(int64_t count, const Values& initial, absl::FunctionRef<Values(Index, const Values&)> body);
  // Of the loop that has just ended.
  void ForbidUnrolling();
  // Gives the body first, first + step and so on, while that is below the limit, and up to `unroll` of them at once.
  // `first` must be below `step`.
  Values StridedLoop(Index first, int64_t step, int64_t limit, int64_t unroll, const Values& initial,
                     absl::FunctionRef<Values(std::span<const Index>, const Values&)> body);
  // The body can use what the test has computed. Returns the values that failed the test.
  Values While(const Values& initial, absl::FunctionRef<Value*(const Values&)> test,
               absl::FunctionRef<Values(const Values&)> body);
  // Goes round until the body gives true beside its value.
  void Repeat(Value* initial, absl::FunctionRef<std::pair<Value*, Value*>(Value*)> body);

 private:
  class Scope;
  struct KnownCoordinates {
    Indices coordinates;
    DimensionList sizes;
  };

  llvm::BasicBlock* NewBlock(const char* name);
  llvm::IntegerType* TypeFor(Interval range);
  Value* Materialize(Index index, llvm::IntegerType* type);
  Value* Materialize(AtomId id);

  llvm::Function& function_;
  Builder builder_;
  IndexAlgebra algebra_;
  ScopedMap<AtomId, Value*> atoms_;
  ScopedMap<std::pair<SumId, llvm::Type*>, Value*> sums_;
  ScopedMap<std::tuple<Value*, bool, int64_t, int64_t>, Index> clamped_;
  ScopedMap<std::pair<Index, int64_t>, KnownCoordinates> coordinates_;  // By offset and array size.
  ScopedMap<std::tuple<const void*, uint32_t, Index>, Value*> elements_;
};

}  // namespace hlofuse::emit
