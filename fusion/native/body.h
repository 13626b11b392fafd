// The ops of one kernel as a flat list, with calls inlined and tuples resolved.
#pragma once

#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "hlofuse/fusion/facts/op_cost.h"
#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/fusion/tiling.h"
#include "hlofuse/fusion/verdict.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::native {

// Operands have smaller ids than their users.
using OpId = Id<struct OpTag>;

inline constexpr int64_t kWidestStride = 128;  // Beyond it, even bytes each have a cache line of their own.

// How an op reads one operand.
struct Link {
  OpId operand;
  // An element reads the operand at its own offset in memory.
  bool in_step = false;
  // If neighbouring elements read far apart: by how many elements, up to kWidestStride. Otherwise 0.
  uint8_t stride = 0;
  bool is_shared_by_lanes = false;  // The elements of a vector all read the same ones.
  // Operand elements read for each of the op's.
  float reads = 1;
  // Cut both arrays into this many equal runs of memory, or into a divisor of it, and each run reads only its own.
  int64_t partitions = 1;
};

struct Op {
  const Instruction* instruction = nullptr;
  const Shape* shape = nullptr;
  InstructionRef ref;
  // An input is a parameter. The results of a variadic op follow it, each as a get-tuple-element.
  Opcode opcode = Opcode::kParameter;
  // Set if it is a reduce whose results lie in memory in another order than in its operand.
  bool permutes_results = false;
  bool is_joined_reduce = false;  // Finish has made it, so only `reduction` says how it reads its operand.
  // Set if it is an input or a scalar constant, or a bitcast or a broadcast of one: nothing worth keeping on chip.
  bool is_given = false;
  bool is_immediate = false;   // A scalar constant, or a broadcast of one. It costs nothing.
  bool stays_in_rows = false;  // Set if it is a scatter that row_scatters.h describes.
  uint8_t words = 0;           // The 32-bit registers that hold an element. A constant is an immediate, and takes none.
  uint32_t number = 0;         // Of an input among the arguments, of a variadic op's result, or of a loop's state.
  uint32_t first_link = 0;
  uint32_t link_count = 0;
  uint32_t user_count = 0;  // Being a result counts as a use.
  uint32_t users_in_step = 0;
  float flops = 0;  // For one element.
  int64_t size = 0;
  std::optional<ReductionDimensions> reduction;

  bool is_input() const { return opcode == Opcode::kParameter; }
  bool is_carried() const { return opcode == Opcode::kGetTupleElement && link_count == 0; }
  ElementType type() const { return shape->type; }
};

// An array that a loop changes. Its `state` is the value at the start of a trip, and as a result that after the last.
struct Carried {
  OpId state;
  OpId initial;
  OpId next = {};
};

struct WhileLoop {
  InstructionRef ref;
  std::optional<int64_t> trips;
  OpId condition = {};  // None if the trips are known.
  std::vector<Carried> carried = {};
};

class Body {
 public:
  explicit Body(const Module& module) : module_(&module) {}

  const Module& module() const { return *module_; }
  size_t size() const { return ops_.size(); }
  auto ids() const { return ops_.ids(); }
  const Op& operator[](OpId id) const { return ops_[id]; }
  std::span<const Link> links(OpId id) const { return {links_.data() + ops_[id].first_link, ops_[id].link_count}; }
  OpId operand(OpId id, size_t position) const { return links(id)[position].operand; }
  // An array each. An input that is passed twice is listed twice.
  std::span<const OpId> arguments() const { return arguments_; }
  std::span<const OpId> results() const { return results_; }

  bool has_concatenates() const { return has_concatenates_; }
  bool has_scatters() const { return has_scatters_; }
  bool starts_long_scan() const { return starts_long_scan_; }
  // A kernel has at most one of these two, and is built around it.
  const std::optional<WhileLoop>& loop() const { return loop_; }
  OpId sort() const { return sort_; }

  // The op whose memory this one only renames, or itself.
  OpId BehindBitcasts(OpId id) const;
  // The array of a dynamic-update-slice or a scatter, if that is in memory. None for any other op.
  OpId UpdatedInput(OpId id) const;
  // The op itself, or each result of a variadic one.
  auto Leaves(OpId id) const {
    const Shape& shape = *ops_[id].shape;
    const uint32_t first = id.index() + (shape.is_tuple() ? 1 : 0);
    return std::views::iota(first, first + static_cast<uint32_t>(shape.is_tuple() ? shape.elements.size() : 1)) |
           std::views::transform([](uint32_t index) { return OpId(index); });
  }

  void Clear();
  OpId AddInput(InstructionView source, const Shape& shape);
  void RepeatArgument(OpId input) { arguments_.push_back(input); }
  // `flops` is for the whole result.
  OpId Add(InstructionView instruction, std::span<const OpId> operands, float flops);
  OpId AddState(InstructionView loop, const Shape& shape, size_t number);
  void SetLoop(WhileLoop loop);
  void AddResult(OpId id);
  // To be called last. The end of a running total that nothing else needs becomes a reduce. A reduce of a reduce
  // becomes one, so that the matcher is free to split it in its own way.
  void Finish();

 private:
  void AddResultsOfVariadic(OpId id);
  void JoinWithInnerReduce(OpId outer);
  void TurnIntoReduce(OpId total);
  void NoteRowsOfScatter(OpId id);

  const Module* module_;
  IdVector<OpId, Op> ops_;
  std::vector<Link> links_;
  std::vector<OpId> reduces_;  // And slices of windows, which may become reduces.
  std::vector<OpId> arguments_;
  std::vector<OpId> results_;
  bool has_concatenates_ = false;
  bool has_scatters_ = false;
  bool starts_long_scan_ = false;
  std::optional<WhileLoop> loop_;
  OpId sort_;
};

// Whether such an op of a body has a `to_apply`.
constexpr bool AppliesComputation(Opcode opcode) { return MayHaveCallees(opcode) && opcode != Opcode::kDot; }

// The single op that a reduce or a scatter combines with, if its computation is no more than that.
std::optional<Opcode> SimpleCombiner(const Module& module, const Instruction& caller);

// Reads a fusion, or an instruction on its own. On a refusal, `culprit` is the instruction that no emitter computes.
Verdict ReadKernel(InstructionView kernel, OpCosts& costs, Body& body, InstructionRef& culprit);

// Likewise for the body of a fusion that is yet to be written.
Verdict ReadComputation(ComputationId id, OpCosts& costs, Body& body);

// Reads what an op of an accepted kernel applies to scalars.
Body ReadCallee(const Module& module, ComputationId callee, OpCosts& costs);

}  // namespace hlofuse::native
