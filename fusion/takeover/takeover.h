// Finds the work that XLA does not fuse and one of our kernels does better: a whole loop, a sort of which little is
// kept, and a small matrix product. Each becomes the body of a fusion, which the native matcher then judges.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

#include "hlofuse/fusion/native/kernel_matcher.h"
#include "hlofuse/fusion/takeover/flatten.h"

namespace hlofuse::takeover {

// All ids are of the anchor's computation.
struct Takeover {
  static constexpr size_t kWholeResult = ~size_t{0};

  // The value of `old` comes from a result of the kernel, or else is that of `same_as`.
  struct Replacement {
    InstructionId old;
    size_t result = kWholeResult;
    InstructionId same_as = {};
  };

  InstructionRef anchor;  // The kernel takes its place.
  ComputationId body = {};
  std::vector<InstructionId> operands = {};
  std::vector<Replacement> replacements = {};
  std::vector<InstructionId> absorbed = {};  // They stay only if something else needs them.
  native::Matched matched = {};
  // Estimates of what it replaces. A loop of unknown length counts once.
  int64_t kernels_before = 1;
  double launches_before = 1;
  double ns_before = 0;
};

enum class Kind : uint8_t { kNone, kLoop, kSort, kProduct };

// By the instruction alone, and quickly.
Kind KindOf(InstructionView instruction);

class Finder {
 public:
  // For a scheduled module: whether some other array ever lies in the memory of this one.
  using SharesBuffer = std::function<bool(InstructionView)>;

  // The module gains computations that nothing calls. `matcher` is left with the body of the last takeover.
  Finder(Module& module, const Device& device, native::KernelMatcher& matcher, SharesBuffer shares_buffer = nullptr)
      : module_(module), device_(device), matcher_(matcher), shares_buffer_(std::move(shares_buffer)) {}

  // Fills in all but the anchor, which must be of some Kind. Allows only what is estimated to gain.
  Verdict Try(Takeover& takeover);

 private:
  class BodyWriter;

  bool is_scheduled() const { return shares_buffer_ != nullptr; }
  bool Shares(InstructionView value) const { return is_scheduled() && shares_buffer_(value); }
  // The root counts as a user of itself.
  std::span<const InstructionId> UsersOf(InstructionView value);
  Verdict CheckGain(const Takeover& takeover, double our_ns, double their_ns, double most_ratio) const;

  // loops.cc
  Verdict TryLoop(Takeover& takeover);
  Verdict WriteLoop(Takeover& takeover, bool absorbs_stacks);
  // sorts.cc
  Verdict TrySort(Takeover& takeover);
  // In order, as far as the first that hold less than whole rows. Nothing if the kernel cannot compute them all.
  std::optional<std::vector<InstructionId>> ReadersOfSort(InstructionView sort);
  // products.cc
  Verdict TryProduct(Takeover& takeover);

  Module& module_;
  const Device& device_;
  native::KernelMatcher& matcher_;
  SharesBuffer shares_buffer_;
  ComputationId users_of_;
  IdVector<InstructionId, std::vector<InstructionId>> users_;
};

// Writes a takeover's body, and lists its operands and what it absorbs.
class Finder::BodyWriter : public Flattener {
 public:
  BodyWriter(Finder& finder, Takeover& takeover);

  InstructionId AddOperand(InstructionView value);
  // Computes the value in the kernel as far as `wanted` says, and as its operands will still be there.
  InstructionId Absorb(InstructionView value, absl::FunctionRef<bool(InstructionView)> wanted, int depth = 0);

 private:
  Finder& finder_;
  Takeover& takeover_;
  absl::flat_hash_map<InstructionId, InstructionId> parameters_;
};

struct KernelEdges {
  std::vector<InstructionId> operands;
  std::vector<InstructionId> control_predecessors;
};

// Adds the instruction that launches a takeover's kernel.
using KernelWriter = absl::FunctionRef<InstructionId(const Takeover&, KernelEdges, ComputationWriter&)>;

// rewrite.cc. The takeovers are of one computation, and in its order.
void Rewrite(Module& module, std::span<const Takeover> takeovers, KernelWriter write_kernel);

// Tries each anchor that `wanted` picks, and the loops in a loop only if that one stays. Returns lists for Rewrite.
std::vector<std::vector<Takeover>> FindAll(const Module& module, Finder& finder, absl::FunctionRef<bool(Kind)> wanted,
                                           absl::FunctionRef<void(Takeover&, const Verdict&)> tried);

// fills.cc: gives each scatter its own copy of the broadcast that it starts from.
void SeparateFills(Module& module);

// fuse.cc: makes a native fusion of each, in a module that is not scheduled.
void FuseTakeovers(Module& module, const Device& device);

}  // namespace hlofuse::takeover
