// All that the planner asks of a code generator: can this group be one launch, and at what price.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/planner/open_group.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

// An instruction or an existing fusion, before it is a group. Both lists are sorted.
struct Seedling {
  std::span<const NodeId> members;  // Without their views.
  std::span<const NodeId> roots;
  const Instruction* fusion = nullptr;
};

// A result that is to go into an input's buffer, both by their places among a kernel's arrays.
struct BufferReuse {
  size_t input;
  size_t result;
};

// A function that allows a group also sets its price, its bytes and its emitter. On a refusal the group is unspecified.
class KernelModel {
 public:
  virtual ~KernelModel() = default;

  // `group` is empty.
  virtual Verdict Seed(const Seedling& seedling, OpenGroup& group) = 0;
  // For a group whose summary has just been made from its members.
  virtual Verdict Match(OpenGroup& group) = 0;
  // `kept` are the producer's roots that stay roots. The marks and copies of `merged` are already set.
  virtual Verdict TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept,
                           OpenGroup& merged) = 0;
  // A cheaper TryMerge, for two groups with no path between them. Nothing unless both would stay as they are.
  virtual std::optional<Verdict> TrySideBySide(OpenGroup& /*a*/, OpenGroup& /*b*/, std::span<const NodeId> /*kept*/,
                                               OpenGroup& /*merged*/) {
    return std::nullopt;
  }

  // Whether the group can be one output of several. Only those of equal loop size can be joined.
  virtual bool CanBeJoined(const OpenGroup& group) const = 0;
  virtual int64_t LoopSize(const OpenGroup& group) const = 0;
  // For each thread, and not capped at what it can have. Zero if the model does not count them.
  virtual int64_t Registers(const OpenGroup& /*group*/) const { return 0; }
  // Whether no thread would read an element that another has replaced.
  virtual Verdict CanReuseBuffers(const Summary& /*summary*/, std::span<const BufferReuse> /*reuses*/) {
    return Refuse(Reason::kReadsUpdatedBuffer);
  }

  // A model that follows another is told when its phases begin, and is handed each group to price as its own.
  virtual void StartPhases() {}
  virtual void Adopt(OpenGroup& /*group*/) {}

  // Sorted, with their views. The list holds until the next call.
  virtual std::span<const NodeId> Members(OpenGroup& group) = 0;
  // The launch of a group that was allowed. Fails only if a backend has changed its mind.
  virtual bool Describe(OpenGroup& group, const Subgraph& nodes, KernelPlan& plan, Cost& cost) = 0;
  // Custom, if XLA's emitters are not to lower it.
  virtual FusionKind KindOf(const OpenGroup& group, const Subgraph& nodes, const KernelPlan& plan) = 0;
};

}  // namespace hlofuse
