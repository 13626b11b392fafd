// What every emitter works with: one block's view of the kernel's memory, and of the tile that it has in hand.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "hlofuse/emitters/compile.h"
#include "hlofuse/emitters/element/evaluator.h"
#include "hlofuse/emitters/ir/memory.h"

namespace hlofuse::emit {

using native::BufferId;

// The arguments before the results.
inline size_t InputCount(const KernelSource& kernel) {
  return kernel.plan.lowering->body.arguments().size() + (kernel.counter_sets > 1 ? 1 : 0);
}

class Block {
 public:
  // The function's arguments are the inputs, the results, and the scratch memory if there is any.
  Block(const KernelSource& kernel, llvm::Function& function);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  Code& code() { return code_; }
  Builder& builder() { return code_.builder(); }
  IndexAlgebra& algebra() { return code_.algebra(); }
  Evaluator& evaluator() { return evaluator_; }
  const Lowering& lowering() const { return lowering_; }
  const Body& body() const { return lowering_.body; }
  const native::Buffer& buffer(BufferId id) const { return lowering_.blueprint.buffers[id]; }
  int64_t thread_count() const { return thread_count_; }
  Index thread() const { return thread_; }

  void set_tile(Indices coordinates) { tile_ = std::move(coordinates); }
  // The first index of the current tile's range.
  Index StartOf(const native::Range& range);

  // Whether an odd number of a loop's trips have gone by.
  void set_parity(Index parity) { parity_ = parity; }
  // From now on these elements of a loop's state, whose offsets are constants apart, are in this thread's registers.
  void Hold(OpId state, const Indices& offsets, std::span<Value* const> values) {
    states_[state] = {offsets, {values.begin(), values.end()}};
  }

  // From now on, the ops of these buffers are read from them wherever the buffers allow any index.
  void ReadFrom(std::span<const BufferId> buffers) { reads_ = buffers; }
  // The other buffers hold only elements that are in step with a stage's. This fetches those.
  void Fetch(Offsets offsets);
  // Computes these elements of each buffer's op, and stores them.
  void Write(std::span<const BufferId> buffers, Offsets offsets);
  // Likewise where a team of threads all have these elements. Only its first writes to memory.
  void WriteAsTeam(std::span<const BufferId> buffers, Offsets offsets, int64_t team_size);
  Values Get(const native::Buffer& from, Offsets offsets);
  // Null unless a scatter's updates go to shared memory first.
  const native::Bins* BinsOf(const native::Buffer& window) const;
  // To be called last.
  void PromoteRegisters();

  MemRef Result(int64_t number);
  MemRef Shared(int64_t at, ElementType type, int slot_bits);
  MemRef Scratch(int64_t at, ElementType type, int slot_bits);
  // Those that the blueprint has at this place in the scratch memory.
  MemRef Counters(int64_t at);
  // Of an accumulator, in its own type.
  MemRef MemRefOf(const native::Buffer& buffer);

  // Where the slots of a buffer, counted in order, really lie.
  Indices Interleave(const native::Buffer& buffer, Offsets slots);

 private:
  // A named type, since the evaluator keeps a reference to it.
  struct HeldElements {
    Block& block;
    Values operator()(OpId id, Offsets offsets) const { return block.Held(id, offsets); }
  };

  Values Held(OpId id, Offsets offsets);
  Values HeldState(OpId id, Offsets offsets);
  Indices SlotsOf(const native::Buffer& buffer, Offsets offsets);
  void DeclareCounters(int64_t sets);
  llvm::AllocaInst* RegisterOf(const native::Buffer& buffer, Index offset);
  void Put(const native::Buffer& to, Offsets offsets, Values values);

  const KernelSource& kernel_;
  const Lowering& lowering_;
  llvm::Function& function_;
  int64_t thread_count_;
  Code code_;
  HeldElements held_{*this};
  Evaluator evaluator_;
  Index thread_;
  llvm::GlobalVariable* shared_ = nullptr;
  llvm::GlobalVariable* counters_ = nullptr;
  std::map<int64_t, int64_t> counter_offsets_;  // In a set, by their places in the scratch memory.
  int64_t counter_set_bytes_ = 0;
  // Stand-ins until all branches are known, by buffer and by the part of an offset that all threads share.
  absl::flat_hash_map<std::pair<const native::Buffer*, int64_t>, llvm::AllocaInst*> registers_;
  std::vector<llvm::AllocaInst*> registers_in_order_;
  absl::flat_hash_map<OpId, std::pair<Indices, Values>> states_;
  Index parity_;
  Indices tile_;
  std::span<const BufferId> reads_;
};

// The name of the one array of shared memory.
inline constexpr char kSharedMemoryName[] = "shared";

}  // namespace hlofuse::emit
