#include "hlofuse/fusion/kernels.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/native/kernel_matcher.h"
#include "hlofuse/fusion/native/registers.h"
#include "hlofuse/fusion/step/work.h"
#include "hlofuse/fusion/xla/cost.h"
#include "hlofuse/fusion/xla/match.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse {
namespace {

bool IsKernel(const Instruction& instruction) {
  const OpCategory category = Category(instruction.opcode());
  return instruction.opcode() == Opcode::kFusion ||
         ((category == OpCategory::kElementwise || category == OpCategory::kIndexing) &&
          instruction.opcode() != Opcode::kBitcast);
}

bool IsLibraryCall(const Instruction& instruction) {
  const OpCategory category = Category(instruction.opcode());
  return category != OpCategory::kPlumbing && category != OpCategory::kControl &&
         instruction.opcode() != Opcode::kBitcast && !Name(instruction.opcode()).ends_with("-done") &&
         instruction.opcode() != Opcode::kAsyncUpdate && !IsAnnotation(instruction) &&
         // What that starts is listed in its own computation.
         !(instruction.wrapped_opcode() == Opcode::kAsyncStart && instruction.fused_computation());
}

// In f64, each of these calls a slow path for extreme values.
bool Branches(const native::Op& op) {
  using enum Opcode;
  constexpr Opcode kRoutines[] = {kDivide, kRemainder, kSqrt, kRsqrt, kPower, kSine, kCosine, kTan};
  return op.type() == ElementType::kF64 && std::ranges::count(kRoutines, op.opcode) > 0;
}

// XLA computes a thread's elements one after another, and those of a stencil share their loads. Where branches keep
// ptxas from interleaving them, a value of each window is held from one element to the next.
int64_t RegistersUnderXla(const native::Body& body, int64_t vector_width) {
  native::WorkingMemory memory;
  int64_t registers = native::RegistersFor(native::CountLiveWords(body, memory), vector_width);
  if (vector_width == 1 || std::ranges::none_of(body.ids(), [&](native::OpId id) { return Branches(body[id]); }))
    return registers;
  for (const native::OpId id : body.ids()) {
    if (body[id].opcode == Opcode::kSlice && body[body.operand(id, 0)].is_input())
      registers += CeilDiv(BitWidth(body[id].type()), 32);
  }
  return registers;
}

// What another compiler's emitter keeps on chip. All else it computes again wherever it is read.
native::Residency ResidencyOf(Emitter emitter) {
  if (emitter == Emitter::kTriton || emitter == Emitter::kCustom) return native::Residency::kEverything;
  return emitter == Emitter::kReduction || emitter == Emitter::kTranspose ? native::Residency::kReductions
                                                                          : native::Residency::kNothing;
}

Cost CostOf(const Work& work) {
  constexpr double kLongestPs = 1e18;
  const auto picoseconds = [&](double us) { return static_cast<int64_t>(std::min(1e6 * us, kLongestPs)); };
  return {.time_ps = picoseconds(work.time_us),
          .bytes_read = work.bytes_read,
          .bytes_written = work.bytes_written,
          .flops = work.flops,
          .launch_ps = picoseconds(work.launch_us)};
}

class Assessor {
 public:
  Assessor(const Module& module, const Target& target)
      : emitters_(target.emitters()), graph_(module, target), summarizer_(graph_), native_(module, target.device()) {}

  Kernel Assess(InstructionView instruction, double runs) {
    Kernel kernel{
        .instruction = instruction.ref(), .runs = runs, .verdict = Refuse(Reason::kNoEmitter), .plan = {}, .cost = {}};
    const bool is_native = emitters_ == Emitters::kNative || IsNativeFusion(*instruction);
    if (is_native && AssessNatively(instruction, kernel)) return kernel;
    graph_.Truncate(0);
    absl::flat_hash_map<InstructionId, NodeId> inputs;
    std::vector<NodeId> operands;
    double operand_bytes = 0;
    for (const InstructionId each : instruction->operands()) {
      NodeId& node = inputs[each];
      if (!node) {
        node = graph_.AddOpaque(instruction.sibling(each), {});
        operand_bytes += graph_[node].bytes;
      }
      operands.push_back(node);
    }
    KernelPlan plan;
    if (!is_native && Summarize(instruction, operands)) kernel.verdict = Match(graph_, summary_, plan);
    if (kernel.verdict) {
      kernel.emitter = plan.emitter();
      kernel.cost = EstimateCost(graph_, summary_, plan);
      const bool is_read = static_cast<bool>(native_.Read(instruction));
      if (is_read) kernel.registers_per_thread = RegistersUnderXla(native_.body(), plan.parts.front().vector_width);
      if (!graph_.has_backend_times()) Time(kernel, is_read);
      kernel.plan = std::move(plan);
      return kernel;
    }
    if (IsForeignFusion(*instruction)) kernel.verdict = Refuse(Reason::kCustomFusion);
    kernel.emitter = GetEmitterFusionKind(instruction, graph_.device());
    if (const std::optional<Work> work =
            instruction.is_fusion() ? PriceCustomFusion(instruction, graph_.device()) : std::nullopt;
        work && work->is_priced()) {
      kernel.cost = CostOf(*work);
      return kernel;
    }
    kernel.cost = {.bytes_read = operand_bytes,
                   .bytes_written = static_cast<double>(instruction->shape().padded_byte_size)};
    Time(kernel, kernel.emitter == Emitter::kTriton && native_.Read(instruction));
    return kernel;
  }

 private:
  // XLA's own model ranks its plans, but is far from real times. `has_body` says that native_ holds the kernel's.
  void Time(Kernel& kernel, bool has_body) {
    native::Matched matched;
    Cost& cost = kernel.cost;
    cost.launch_ps = native::Price().time_ps();
    if (has_body && MatchBody(native_.body(), graph_.device(), matched, ResidencyOf(kernel.emitter))) {
      cost.time_ps = matched.cost.time_ps;
      cost.flops = matched.cost.flops;
    } else {
      cost.time_ps = native::StreamingPrice(cost.bytes(), graph_.device()).time_ps();
    }
  }

  bool AssessNatively(InstructionView instruction, Kernel& kernel) {
    native::Matched matched;
    kernel.verdict =
        IsForeignFusion(*instruction) ? Refuse(Reason::kCustomFusion) : native_.Match(instruction, matched);
    if (!kernel.verdict) return false;
    kernel.emitter = matched.plan.emitter();
    kernel.cost = matched.cost;
    kernel.registers_per_thread = matched.registers_per_thread;
    kernel.plan = std::move(matched.plan);
    return true;
  }

  bool Summarize(InstructionView instruction, std::span<const NodeId> operands) {
    if (instruction.is_fusion()) {
      const std::optional<InlinedBody> body = graph_.AddBody(instruction, operands);
      if (body) summarizer_.Summarize(body->members, body->roots, summary_);
      return body.has_value();
    }
    const NodeId node = graph_.Add(instruction, operands, Graph::Placement::kOutput);
    if (graph_[node].role != Role::kOp) return false;
    summarizer_.Summarize({&node, 1}, {&node, 1}, summary_);
    return true;
  }

  Emitters emitters_;
  Graph graph_;
  Summarizer summarizer_;
  Summary summary_;
  native::KernelMatcher native_;
};

}  // namespace

KernelList ListKernels(const Module& module, const Target& target) {
  KernelList list;
  Assessor assessor(module, target);
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const InstructionId id : module[launcher.computation].ids()) {
      const InstructionView instruction(module, {launcher.computation, id});
      if (IsKernel(*instruction)) {
        list.kernels.push_back(assessor.Assess(instruction, launcher.runs));
      } else if (IsLibraryCall(*instruction)) {
        list.library_calls.push_back(instruction.ref());
      }
    }
  }
  return list;
}

}  // namespace hlofuse
