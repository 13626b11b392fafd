#include "hlofuse/fusion/scheduled/xla_kernels.h"

#include <algorithm>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::scheduled {
namespace {

struct ReasonText {
  std::string_view code;
  std::string_view message;
};

constexpr ReasonText kKeepReasons[] = {
    {"replaced", "our kernels do its work"},
    {"no_emitter", "it holds an op, a shape or a memory space that our emitters do not take"},
    {"own_stream", "XLA runs it on another stream"},
    {"loop_counter", "XLA may work out a library call's offsets from it, on the host"},
    {"no_gain", "our kernels are not estimated to be a tenth faster"},
    {"buffers", "our kernels could overwrite an array that is still needed"},
    {"more_memory", "our kernels are estimated to need more temporary memory"},
    {"near_memory_limit", "the module nearly fills the device, and XLA can only rematerialise its own kernels"},
};

bool ComputesElements(const Instruction& instruction) {
  const OpCategory category = Category(instruction.opcode());
  return category == OpCategory::kElementwise || category == OpCategory::kIndexing;
}

// A fusion around a product, a sort or a custom call is a library call.
bool IsFusibleKernel(InstructionView instruction) {
  if (!instruction.is_fusion()) return ComputesElements(*instruction) && instruction->opcode() != Opcode::kBitcast;
  return std::ranges::all_of(instruction.body().instructions, [](const Instruction& each) {
    return ComputesElements(each) || Category(each.opcode()) == OpCategory::kPlumbing;
  });
}

// XLA runs these as a library call or a copy on part of a buffer, whose offsets the host must know.
bool IsSlicingFusion(const Instruction& instruction) {
  const std::string_view kind = instruction.opcode() == Opcode::kFusion ? FusionBackendKind(instruction) : "";
  return kind == "__custom_fusion" || kind == "__dynamic_memcpy";
}

bool IsOrdinaryArray(const Shape& shape) {
  return IsPlainArray(shape) && shape.memory_space == 0 && shape.element_count > 0 &&
         shape.padded_byte_size == shape.byte_size;
}

bool HasOrdinaryShapes(InstructionView kernel) {
  const auto results = ArrayShapes(kernel->shape());
  // A library's workspace may be empty.
  const size_t count = kernel->opcode() == Opcode::kCustomCall ? 1 : results.size();
  return !results.empty() && std::ranges::all_of(std::span(results).first(count), [](const Shape* each) {
    return IsOrdinaryArray(*each);
  }) && std::ranges::all_of(kernel->operands(), [&](InstructionId each) {
    return IsOrdinaryArray(kernel.sibling(each)->shape());
  });
}

// Whether its body means the same when laid out among its neighbours.
bool CanInlineFusion(InstructionView fusion) {
  const std::string_view kind = FusionBackendKind(*fusion);
  if (!(IsPlainFusion(*fusion) || kind == "__triton" || kind == "__custom_fusion") ||
      fusion->attributes().Find(AttributeKey::kOutputToOperandAliasing) != nullptr) {
    return false;
  }
  const Computation& body = fusion.body();
  const auto is_plain = [&](InstructionId id) {
    const Instruction& op = body[id];
    if (op.opcode() == Opcode::kParameter) return &op.shape() == &fusion.operand_shape(op.parameter_number());
    if (op.opcode() == Opcode::kConstant) return op.shape().element_count == 1;
    if (op.opcode() == Opcode::kCopy && op.shape().is_tuple()) return false;
    if (op.opcode() != Opcode::kTuple) return ComputesElements(op) || op.opcode() == Opcode::kGetTupleElement;
    const auto has_shape = [&](const Shape* element, InstructionId each) { return element == &body[each].shape(); };
    return id == body.root && std::ranges::equal(op.shape().elements, op.operands(), has_shape);
  };
  return &body.result_shape() == &fusion->shape() && std::ranges::all_of(body.ids(), is_plain);
}

XlaKernel AppraiseProduct(InstructionView instruction, takeover::Finder& finder) {
  takeover::Takeover taken{instruction.ref()};
  if (takeover::KindOf(instruction) != takeover::Kind::kProduct || !HasOrdinaryShapes(instruction) ||
      !finder.Try(taken))
    return {};
  return {.is_kernel = true, .time_ps = static_cast<int64_t>(1000 * taken.ns_before), .product = taken.body};
}

bool HasStagesThatXlaLacks(const native::Blueprint& blueprint) {
  return std::ranges::any_of(blueprint.parts, [](const native::Part& part) {
    return !part.bins.empty() || std::ranges::count(part.stages, Emitter::kScan, &native::Stage::emitter) > 0;
  });
}

XlaKernel Appraise(InstructionView instruction, const Device& device, native::KernelMatcher& matcher) {
  native::Matched matched;
  if (!HasOrdinaryShapes(instruction) || (instruction.is_fusion() && !CanInlineFusion(instruction)) ||
      !matcher.Match(instruction, matched)) {
    auto bytes = static_cast<double>(instruction->shape().byte_size);
    for (const InstructionId each : instruction->operands())
      bytes += static_cast<double>(instruction.sibling(each)->shape().byte_size);
    return {true, KeepReason::kNoEmitter, native::StreamingPrice(bytes, device).time_ps()};
  }
  const bool gains_alone = HasStagesThatXlaLacks(matched.blueprint) &&
                           MatchBody(matcher.body(), device, matched, native::Residency::kReductions);
  return {true, RunsOnOwnStream(*instruction) ? KeepReason::kOwnStream : KeepReason::kNone, matched.cost.time_ps,
          gains_alone};
}

}  // namespace

std::string_view Code(KeepReason reason) { return kKeepReasons[static_cast<size_t>(reason)].code; }
std::string_view Message(KeepReason reason) { return kKeepReasons[static_cast<size_t>(reason)].message; }

IdVector<ComputationId, XlaKernels> SurveyKernels(Module& module, const Device& device,
                                                  native::KernelMatcher& matcher) {
  IdVector<ComputationId, XlaKernels> kernels(module.computation_id_count());
  takeover::Finder finder(module, device, matcher, [](InstructionView) { return true; });
  bool has_host_offsets = false;
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const InstructionId id : module[launcher.computation].ids()) {
      const InstructionView each(module, {launcher.computation, id});
      const XlaKernel kernel = IsFusibleKernel(each) ? Appraise(each, device, matcher) : AppraiseProduct(each, finder);
      has_host_offsets |= IsSlicingFusion(*each) && !kernel.is_candidate();
      if (launcher.can_fuse) kernels[launcher.computation].Add(kernel);
    }
  }
  for (const ComputationId computation : kernels.ids() | std::views::take(has_host_offsets ? kernels.size() : 0)) {
    for (const InstructionId id : kernels[computation].ids()) {
      const Shape& shape = module[computation][id].shape().first_array();
      const bool may_count = shape.element_count == 1 && (IsInteger(shape.type) || shape.type == ElementType::kPred);
      if (may_count && kernels[computation][id].is_candidate())
        kernels[computation][id].kept = KeepReason::kLoopCounter;
    }
  }
  return kernels;
}

}  // namespace hlofuse::scheduled
