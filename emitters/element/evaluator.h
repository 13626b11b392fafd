// Code for an op's elements at given offsets in its memory.
//
// The offsets of one call are the lanes of a thread's vector. They go down to the inputs together, so that adjacent
// ones become one load. No element is computed twice on one path through the kernel.
#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/emitters/ir/code.h"
#include "hlofuse/fusion/native/blueprint.h"
#include "hlofuse/hlo/element.h"

namespace hlofuse::emit {

using native::Body;
using native::Lowering;
using native::Op;
using native::OpId;
using Offsets = std::span<const Index>;

// Coordinates are by dimension number, whatever the layout. See Code::OffsetOf.
Index OffsetIn(Code& code, const Shape& shape, const Indices& coordinates);
Indices CoordinatesIn(Code& code, const Shape& shape, Index offset);

// Calls `visit` once for each different condition, with the lanes that have it.
using Lanes = absl::InlinedVector<size_t, 8>;
void ForEachCondition(std::span<const Condition> conditions,
                      absl::FunctionRef<void(const Condition&, const Lanes&)> visit);

// The offset in a reduce's result of the element that is at `position` among the kept ones of its operand.
Index ReducedOffset(Code& code, const Body& body, OpId reduce, Index position);

// The value that changes no other, of a type that is not complex.
Element IdentityOf(Opcode combiner, ElementType type);

class Evaluator {
 public:
  // Gives an op's elements from wherever they are held, or nothing if they must be computed. It must have all inputs.
  using Source = absl::FunctionRef<Values(OpId, Offsets)>;

  // The source must outlive it.
  Evaluator(Code& code, const Lowering& lowering, const Body& body, Source source)
      : code_(code), b_(code.builder()), lowering_(lowering), body_(body), source_(source) {}

  // This recurses over the body, so it needs a deep stack.
  Values Evaluate(OpId id, Offsets offsets);
  Value* EvaluateScalar(OpId id) { return Evaluate(id, Indices(1)).front(); }
  // Makes these the op's elements, to the end of the current branch.
  void Provide(OpId id, Offsets offsets, std::span<Value* const> values);

  // From now on sums and windows are written out in full, so that the offsets that they read are constants apart.
  void UnrollInnerLoops() { unrolls_ = true; }

  // Where the window of a dynamic-slice or a dynamic-update-slice starts.
  Indices WindowStart(OpId id);
  // An element of a gather's or a scatter's indices, clamped to between 0 and `highest`. A scatter's negative one
  // becomes `highest` too, so that one comparison finds all that it must drop.
  Index StartIndex(OpId id, Index row, int64_t component, int64_t highest);

  // What the computation of a reduce, a scatter or a map gives.
  Values Call(OpId caller, std::span<Value* const> arguments);
  // The element at that place in each lane's window, or the initial value where that is padding.
  Values WindowElement(OpId id, Offsets offsets, int64_t place);
  // A reduction's state has a value for each leaf, in its AccumulatorType.
  Values InitialState(OpId reduce);
  Value* ToState(OpId leaf, Value* element);
  Value* FromState(OpId leaf, Value* state);
  Values Combine(OpId reduce, std::span<Value* const> state, std::span<Value* const> other);
  Value* Combine(OpId reduce, Value* state, Value* other) { return Combine(reduce, {&state, 1}, {&other, 1}).front(); }

 private:
  Values Compute(OpId id, Offsets offsets);
  Values Elementwise(OpId id, Offsets offsets);
  Values Constant(OpId id, Offsets offsets);

  // moves.cc
  struct Reading {
    Indices coordinates;
    Condition condition;

    friend bool operator==(const Reading&, const Reading&) = default;
  };
  Values Read(OpId operand, const std::vector<Indices>& coordinates);
  // For an op that is mostly one operand: reads that where all lanes lie in it, and elsewhere gives what `at_edge`
  // does.
  Values ReadMostly(OpId id, OpId operand, std::span<const Reading> readings, absl::FunctionRef<Values()> at_edge);
  // Replaces the values of the lanes whose condition holds.
  void ReadWhere(OpId operand, std::span<const Reading> readings, Values& values);
  Values Move(OpId id, Offsets offsets);
  Indices SourceCoordinates(OpId id, const Indices& coordinates);
  Values Pad(OpId id, Offsets offsets);
  Values Concatenate(OpId id, Offsets offsets);
  Values Update(OpId id, Offsets offsets);
  Values ScatterInRows(OpId id, Offsets offsets);
  // Undoes padding and dilation along one dimension.
  Index Unpad(Index padded, int64_t low, int64_t step, int64_t size, Condition& condition);

  // bitcasts.cc
  Values Reinterpret(OpId id, Offsets offsets);

  // dots.cc
  Values Dot(OpId id, Offsets offsets);
  // Of one operand: `count` terms of each lane's sum, lane by lane.
  Values DotTerms(OpId id, size_t side, Offsets offsets, Index first, int64_t count);

  // inner_reductions.cc. These give the values of all leaves, lane by lane.
  Values Reduce(OpId id, Offsets offsets);
  Values ReduceWindow(OpId id, Offsets offsets);
  // Where the elements at these places of each lane's window are, lane by lane.
  std::vector<Reading> WindowReadings(OpId id, Offsets offsets, Index first, int64_t count);
  // One reading for each lane.
  Values AccumulateWhere(OpId id, Values states, std::span<const Reading> readings);
  // For a simple combiner: reads each element once, whichever lanes' windows hold it.
  Values AccumulateShared(OpId id, Values states, std::span<const Reading> readings);
  Values InitialStates(OpId id, size_t lanes);
  // Folds in the operands' elements at these offsets, of which each lane has equally many.
  Values Accumulate(OpId id, Values states, Offsets offsets);
  Values Finish(OpId id, Values states);

  Code& code_;
  Builder& b_;
  const Lowering& lowering_;
  const Body& body_;
  Source source_;
  absl::flat_hash_map<OpId, llvm::GlobalVariable*> tables_;
  bool unrolls_ = false;
  bool is_at_edge_ = false;  // Code there gets no second form, or its size would double with each op.
};

}  // namespace hlofuse::emit
