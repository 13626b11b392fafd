#include "hlofuse/fusion/explain/warnings.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/explain/equality.h"
#include "hlofuse/fusion/explain/movement.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/hlo/aliasing.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// About what a current GPU moves in a third of a launch's time. Waste below this is not worth a warning.
constexpr double kLeastWastedBytes = 1e6;
// Times the arithmetic that computing each op once would take.
constexpr double kLeastRecomputation = 2;

// The rules that XLA's emitters assume and do not check. A budget is only a planner's caution.
bool IsEmitterRule(Reason reason) {
  using enum Reason;
  return reason == kDifferentReductions || reason == kDifferentTransposes || reason == kTransposeAndReduction ||
         reason == kDifferentLoopShapes || reason == kReductionFeedsOutput || reason == kNotRaceFree ||
         reason == kScatterAsProducer;
}

InstructionView OnlyRoot(InstructionView kernel) {
  return kernel.is_fusion() ? BehindBitcasts(kernel.fused_root()) : kernel;
}

// Older XLA joined small kernels by slicing one concatenation of their results. Its emitter for that form looped over
// the slices' operands, so the results could differ in size.
bool IsInputSlicesFusion(InstructionView fusion) {
  const InstructionView root = fusion.fused_root();
  if (fusion->fusion_kind() != FusionKind::kInput || root->opcode() != Opcode::kTuple) return false;
  return std::ranges::all_of(root->operands(), [&](InstructionId id) {
    const InstructionView slice = root.sibling(id);
    if (slice->opcode() != Opcode::kSlice) return false;
    for (size_t d = 0; d < slice->attributes().SliceRank(); ++d) {
      if (slice->attributes().SliceAt(d).stride != 1) return false;
    }
    return SameDimensions(slice.operand_shape(0).dimensions, root.operand(0).operand_shape(0).dimensions);
  });
}

std::optional<std::string> RegisterSpill(const Kernel& kernel) {
  if (kernel.registers_per_thread <= kMaxRegistersPerThread) return std::nullopt;
  return Concat("needs an estimated ", kernel.registers_per_thread, " registers a thread, and the limit is ",
                kMaxRegistersPerThread, ", so it likely spills to memory; split it with an optimization barrier");
}

class Inspector {
 public:
  Inspector(ComputationId computation, Judge& judge)
      : graph_(judge.groups().graph()),
        module_(graph_.module()),
        flow_(judge.flow()),
        judge_(judge),
        equality_(flow_),
        layout_copies_(module_, computation, flow_) {
    if (computation != module_.entry()) return;
    for (const Donation& each : FindDonations(module_, computation)) donated_.insert(each.input);
  }

  void Inspect(const Kernel& kernel, std::vector<KernelWarning>& warnings) {
    const auto add = [&](WarningKind kind, std::optional<std::string> message) {
      if (message) warnings.push_back({kind, &kernel, *std::move(message)});
    };
    add(WarningKind::kBrokenRule, BrokenRule(kernel));
    add(WarningKind::kRecomputedEquality, equality_.Check({module_, kernel.instruction}));
    add(WarningKind::kRegisterSpill, RegisterSpill(kernel));
    add(WarningKind::kNotInPlace, NotInPlace(kernel));
    add(WarningKind::kLayoutCopy, layout_copies_.Check({module_, kernel.instruction}));
    add(WarningKind::kContention, CheckContention({module_, kernel.instruction}));
    const Summary* summary = judge_.SummaryAt(kernel.instruction.instruction);
    if (summary == nullptr) return;
    const Bound bound = BoundOf(kernel, graph_.device());
    if (bound == Bound::kLaunch || bound == Bound::kMemory) return;
    if (bound != Bound::kAccess) add(WarningKind::kRecomputation, Recomputation(kernel, *summary));
    if (bound != Bound::kCompute) add(WarningKind::kUncoalesced, Uncoalesced(kernel, *summary));
  }

 private:
  std::optional<std::string> BrokenRule(const Kernel& kernel) const {
    const InstructionView fusion(module_, kernel.instruction);
    if (!fusion.is_fusion() || !IsEmitterRule(kernel.verdict.reason) || IsInputSlicesFusion(fusion))
      return std::nullopt;
    return Concat("breaks a rule of its emitter, so it may be wrong or very slow: ", kernel.verdict.Message());
  }

  std::optional<std::string> Recomputation(const Kernel& kernel, const Summary& summary) {
    judge_.groups().CollectMembers(summary, members_);
    double once = 0;
    for (const NodeId each : members_) once += graph_[each].flops;
    // Weighted as the graph's are.
    const double flops = graph_.target().emitters() == Emitters::kNative ? kernel.cost.flops : summary.flops;
    if (once <= 0 || flops < kLeastRecomputation * once) return std::nullopt;
    return Concat("computes its ops about ", std::round(flops / once),
                  " times over, once for each broadcast, slice or window that reads them; "
                  "put an optimization barrier on the shared value");
  }

  std::optional<std::string> Uncoalesced(const Kernel& kernel, const Summary& summary) const {
    if (kernel.emitter == Emitter::kTranspose) return std::nullopt;
    const Node* largest = nullptr;
    for (const Access& each : summary.accesses) {
      const Node& input = graph_[each.input];
      if ((each.paths & kUncoalescedPath) != 0 && (largest == nullptr || input.bytes > largest->bytes))
        largest = &input;
    }
    if (largest == nullptr) return std::nullopt;
    return Concat("reads ", largest->shape().text,
                  " through a transpose that is not tiled, so each thread loads its own cache line; "
                  "keep the array in the order in which it is read");
  }

  std::optional<std::string> NotInPlace(const Kernel& kernel) const {
    const InstructionView root = OnlyRoot({module_, kernel.instruction});
    const bool is_slice = root->opcode() == Opcode::kDynamicUpdateSlice;
    if (!is_slice && root->opcode() != Opcode::kScatter) return std::nullopt;
    if (static_cast<double>(root->shape().byte_size) < kLeastWastedBytes) return std::nullopt;
    const std::string array = WithoutLayout(root->shape());
    if (kernel.verdict.reason == Reason::kReadsUpdatedBuffer)
      return Concat("reads other parts of the ", array, " that it updates, so it needs a second buffer");
    if (!kernel.plan) return std::nullopt;
    if (kernel.plan->updated_inputs.empty()) {
      if (!is_slice || 2 * root.operand_shape(1).byte_size > root->shape().byte_size) return std::nullopt;
      return Concat("computes the array that it updates, so it writes all of ", array, " to change ",
                    WithoutLayout(root.operand_shape(1)));
    }
    const InstructionRef input = kernel.plan->updated_inputs.front();
    const InstructionView buffer(module_, {input.computation, flow_.ValueOf(input.instruction)});
    if (OnlyRoot(buffer)->opcode() == Opcode::kCopy)
      return Concat("updates a copy of ", array, ", made by ", buffer->name(),
                    ": the old value is needed, or not donated");
    if (buffer->opcode() == Opcode::kParameter && input.computation == module_.entry() &&
        !donated_.contains(buffer.id()))
      return Concat("updates the argument ", buffer->name(), ", which is not donated, so all of ", array,
                    " is copied first");
    if (flow_.Escapes(buffer.id()))
      return Concat("updates ", buffer->name(), ", whose old value is also kept, so all of ", array,
                    " is copied first");
    return std::nullopt;
  }

  const Graph& graph_;
  const Module& module_;
  const Dataflow& flow_;
  Judge& judge_;
  EqualityCheck equality_;
  LayoutCopyCheck layout_copies_;
  absl::flat_hash_set<InstructionId> donated_;
  std::vector<NodeId> members_;
};

}  // namespace

std::string_view Code(WarningKind kind) {
  constexpr std::string_view kCodes[] = {"broken_rule",   "recomputed_equality", "register_spill",
                                         "recomputation", "uncoalesced",         "not_in_place",
                                         "layout_copy",   "contention",          "loop_of_launches"};
  return kCodes[static_cast<size_t>(kind)];
}

void FindWarnings(std::span<const Kernel> kernels, Judge& judge, std::vector<KernelWarning>& warnings) {
  Inspector inspector(kernels.front().instruction.computation, judge);
  for (const Kernel& each : kernels) inspector.Inspect(each, warnings);
}

}  // namespace hlofuse
