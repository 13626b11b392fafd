#include "hlofuse/fusion/scheduled/whole_kernels.h"

#include <algorithm>
#include <map>
#include <utility>

#include "hlofuse/fusion/native/fingerprint.h"
#include "hlofuse/fusion/scheduled/ptx_call.h"
#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::scheduled {
namespace {

// XLA has given a loop's state one buffer from its start to its end, and later buffers may rely on that. A block reads
// its own rows before it writes them, so those can stay so. Returns the inputs that must be read from a copy instead.
std::vector<size_t> KeepStatesInPlace(native::Lowering& lowering, int64_t blocks) {
  const native::Body& body = lowering.body;
  std::vector<size_t> copied;
  for (size_t result = 0; result < body.results().size() && body.loop(); ++result) {
    const native::OpId state = body.results()[result];
    if (!body[state].is_carried()) continue;
    const native::OpId initial = body.loop()->carried[body[state].number].initial;
    if (!body[initial].is_input() || lowering.blueprint.overwritten[result]) continue;
    const std::vector<native::Recurrence::State>& states = lowering.blueprint.recurrence->states;
    const auto on_chip = std::ranges::find(states, state, [](const auto& each) { return each.carried.state; });
    const bool has_one_reader = on_chip == states.end() || on_chip->row.is_split ||
                                (blocks == 1 && !lowering.blueprint.parts.front().stages.empty());
    if (has_one_reader && body[initial].user_count == 1 && body[initial].shape->stored_bits >= 8) {
      lowering.blueprint.overwritten[result] = initial;
    } else {
      copied.push_back(body[initial].number);
    }
  }
  return copied;
}

}  // namespace

WholeKernels TakeWholeKernels(Module& ops, const Buffers& buffers, const Device& device) {
  native::KernelMatcher matcher(ops, device);
  takeover::Finder finder(ops, device, matcher, [&](InstructionView value) {
    return std::ranges::any_of(buffers.Of(value.ref()), [&](ValueId each) { return buffers.SharesBuffer(each); });
  });
  std::map<InstructionRef, std::shared_ptr<native::Lowering>> lowerings;
  std::vector<KeptLoop> kept;
  const auto found = takeover::FindAll(
      ops, finder, [](takeover::Kind kind) { return kind != takeover::Kind::kProduct; },
      [&](takeover::Takeover& takeover, const Verdict& verdict) {
        const Instruction& anchor = ops[takeover.anchor];
        if (verdict) {
          lowerings[takeover.anchor] = matcher.AddLowering(matcher.body(), takeover.matched);
        } else if (anchor.opcode() == Opcode::kWhile) {
          kept.push_back({anchor.name(), verdict.reason, verdict.Message()});
        }
      });

  WholeKernels result{.module = ops, .kept = std::move(kept)};
  IdVector<ComputationId, double> runs(ops.computation_id_count());
  for (const Launcher& each : found.empty() ? std::vector<Launcher>() : FindLaunchers(ops))
    runs[each.computation] = each.runs;
  const auto write_call = [&](const takeover::Takeover& takeover, takeover::KernelEdges edges,
                              ComputationWriter& writer) {
    const Instruction& anchor = ops[takeover.anchor];
    Launch launch{
        .plan = takeover.matched.plan, .lowering = lowerings.at(takeover.anchor), .cost = takeover.matched.cost};
    for (const size_t input : KeepStatesInPlace(*launch.lowering, launch.plan.block_count())) {
      InstructionId& operand = edges.operands[input];
      operand = writer.Add({Opcode::kCopy, writer[operand].shape(), result.module.FreshName("copy")}, {operand});
    }
    const Instruction call = MakePtxCall(result.module, launch, anchor.attributes().Text(AttributeKey::kMetadata));
    const double own_runs = runs[takeover.anchor.computation];
    result.replaced.kernels += takeover.kernels_before;
    result.replaced.launches += own_runs * takeover.launches_before;
    result.replaced.time_us += own_runs * takeover.ns_before / 1000;
    // One that counts its blocks has code of its own, and so counters of its own.
    std::string fingerprint =
        Concat(native::Fingerprint(*launch.lowering), launch.plan.scratch_bytes > 0 ? call.name() : "");
    result.calls.push_back({call.name(),
                            takeover.anchor.computation,
                            own_runs,
                            std::move(launch),
                            {anchor.name()},
                            std::move(fingerprint)});
    return writer.Add(call, edges.operands, edges.control_predecessors);
  };
  for (const std::vector<takeover::Takeover>& each : found) takeover::Rewrite(result.module, each, write_call);
  result.module.RemoveUnreachableComputations();
  return result;
}

}  // namespace hlofuse::scheduled
