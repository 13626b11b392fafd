#include "hlofuse/fusion/explain/judge.h"

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/planner/cheapest_merge.h"
#include "hlofuse/hlo/computation_writer.h"

namespace hlofuse {

struct Judge::Unordered {
  explicit Unordered(const Judge& original)
      : module(original.shard_.graph.module()), judge(module, original.target_, original.forbidden_) {}

  Module module;
  Judge judge;
};

Judge::Judge(const Module& module, const Target& target, std::span<const NamedPair> forbidden)
    : target_(target),
      forbidden_(forbidden.begin(), forbidden.end()),
      shard_(module, target),
      pipeline_(shard_, {.forbidden = forbidden_}) {}

Judge::~Judge() = default;

void Judge::Start(const Launcher& launcher, std::span<const Kernel> kernels) {
  launcher_ = launcher;
  kernel_list_ = kernels;
  const Computation& computation = shard_.graph.module()[launcher.computation];
  flow_ = Dataflow(computation);
  kernels_.assign(computation.size());
  for (const Kernel& each : kernels) kernels_[each.instruction.instruction] = &each;

  shard_.graph.Truncate(0);
  shard_.former_fusions.clear();
  shard_.control_predecessors.clear();
  pipeline_.Seed(launcher.computation);
  moves_.Use(moves_.last_model());
  moves_.order().IndexLongestPath();
  units_.assign(computation.size());
  for (const NodeId node : groups_.nodes()) {
    if (!groups_.is_group(node)) continue;
    const auto former = shard_.former_fusions.find(node);
    if (former != shard_.former_fusions.end()) {
      units_[InstructionId(static_cast<size_t>(former->second - computation.instructions.data()))] = node;
    } else if (const Node& bare = shard_.graph[node]; bare.role == Role::kOp && !bare.from_fusion) {
      units_[bare.ref.instruction] = node;
    }
  }
}

Verdict Judge::CanMergeAtAll(InstructionId id) const {
  const InstructionView instruction(shard_.graph.module(), {launcher_.computation, id});
  const Kernel* kernel = kernels_[id];
  if (kernel == nullptr) return Refuse(IsLaunch(*instruction) ? Reason::kLibraryCall : Reason::kNotFusible);
  if (!launcher_.can_fuse) return Refuse(Reason::kOffLimits);
  if (units_[id]) return Allow();
  if (!kernel->verdict) return kernel->verdict;
  if (kernel->emitter == Emitter::kWhile || kernel->emitter == Emitter::kTopK) return Refuse(Reason::kWholeKernel);
  // Seeding passes over a kernel that some emitter takes for only these three causes.
  if (!instruction.is_fusion()) return Refuse(Reason::kStoredView);
  return Refuse(KeepsOperandLayouts(instruction) ? Reason::kControlEdge : Reason::kNoEmitter);
}

Verdict Judge::NamePlumbing(InstructionId a, InstructionId b, const Verdict& otherwise) {
  bool reads = false;
  for (const InstructionId operand : shard_.graph.module()[launcher_.computation][b].operands()) {
    if (flow_.WriterOf(operand) != a) continue;
    if (flow_.IsBehindBarrier(operand)) return Refuse(Reason::kBarrier);
    reads = true;
  }
  for (const Root& each : SummaryAt(a)->roots) {
    const Shape& result = shard_.graph[each.node].shape();
    if (reads && result.is_tuple()) return Refuse(Reason::kVariadicProducer, result);
  }
  return otherwise;
}

Judge& Judge::WithoutControlEdges() {
  if (unordered_ == nullptr) unordered_ = std::make_unique<Unordered>(*this);
  if (unordered_->judge.launcher_.computation != launcher_.computation) {
    const Computation& ordered = shard_.graph.module()[launcher_.computation];
    ComputationWriter writer(unordered_->module);
    for (const Instruction& each : ordered.instructions) writer.Add(each, each.operands());
    unordered_->module.Replace(launcher_.computation, writer.Finish(ordered.name, ordered.root, ordered.attributes));
    unordered_->judge.Start(launcher_, kernel_list_);
  }
  return unordered_->judge;
}

// XLA adds control edges after it has fused, mostly to protect updates in place, so they are seldom the cause.
Verdict Judge::WhyApart(InstructionId a, InstructionId b) {
  const Verdict verdict = FirstRefusal(a, b);
  if (verdict.reason != Reason::kControlEdge) return verdict;
  const Verdict remaining = WithoutControlEdges().FirstRefusal(a, b);
  return remaining.reason == Reason::kNotTaken || remaining.reason == Reason::kSearchLimit ? verdict : remaining;
}

Verdict Judge::FirstRefusal(InstructionId a, InstructionId b) {
  constexpr int64_t kPsPerNs = 1000;
  const Verdict first = CanMergeAtAll(a);
  const Verdict second = CanMergeAtAll(b);
  // A stored view is only a symptom, where the other end takes nothing in.
  if (!second && (first || first.reason == Reason::kStoredView)) return second;
  if (!first) return first;
  const MergeTrial trial = TryCheapestMerge(moves_, units_[a], units_[b], merged_);
  if (trial.verdict.reason == Reason::kCycle || trial.verdict.reason == Reason::kSearchLimit)
    return NamePlumbing(a, b, trial.verdict);
  if (!trial.verdict) return trial.verdict;
  return Refuse(trial.merged_ps < trial.apart_ps ? Reason::kNotTaken : Reason::kSlower, trial.merged_ps / kPsPerNs,
                trial.apart_ps / kPsPerNs);
}

}  // namespace hlofuse
