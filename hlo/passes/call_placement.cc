#include "hlofuse/hlo/passes/call_placement.h"

#include <algorithm>
#include <ranges>

#include "hlofuse/hlo/passes.h"

namespace hlofuse {
namespace {

// The innermost sites that hold all of an instruction's work, and all of its results.
struct SiteRange {
  CallSiteId work = kOutsideCalls;
  CallSiteId results = kOutsideCalls;
};

SiteRange SitesOf(InstructionView instruction) {
  if (!instruction.is_fusion()) return {instruction->call_site(), instruction->call_site()};
  const CallSiteTree& tree = instruction.module().call_sites();
  const Computation& body = instruction.body();
  const bool has_tuple = body[body.root].opcode() == Opcode::kTuple && !body[body.root].operands().empty();
  const std::span<const InstructionId> roots = has_tuple ? body[body.root].operands() : std::span(&body.root, 1);
  CallSiteId results = body[roots.front()].call_site();
  for (const InstructionId each : roots) results = tree.Common(results, body[each].call_site());

  // Constants, and what is made of them alone, are shared by all calls and say nothing of where a fusion belongs.
  CallSiteId work = results;
  IdVector<InstructionId, uint8_t> varies(body.size());
  for (const InstructionId id : body.ids()) {
    const bool is_work =
        std::ranges::any_of(body[id].operands(), [&](InstructionId each) { return varies[each] != 0; });
    varies[id] = is_work || body[id].opcode() == Opcode::kParameter ? 1 : 0;
    if (is_work && !(has_tuple && id == body.root)) work = tree.Common(work, body[id].call_site());
  }
  return {work, results};
}

}  // namespace

CallPlacement PlaceInCalls(const Module& module, ComputationId id) {
  const Computation& computation = module[id];
  // The outputs of a fusion go where it goes.
  const auto maker = [&](InstructionId each) {
    const Instruction& value = computation[each];
    const bool is_output =
        value.opcode() == Opcode::kGetTupleElement && computation[value.operand(0)].opcode() == Opcode::kFusion;
    return is_output ? value.operand(0) : each;
  };
  IdVector<InstructionId, SiteRange> ranges;
  CallPlacement fed_by;  // The innermost site of its range that it reads from,
  for (const InstructionId each : computation.ids()) fed_by.Add(ranges[ranges.Add(SitesOf({module, {id, each}}))].work);
  CallPlacement feeds = fed_by;  // and the innermost that reads from it.
  const auto link = [&](CallPlacement& sites, InstructionId at, InstructionId neighbour) {
    if (at != neighbour && sites[at] != ranges[at].results)
      sites[at] = std::max(sites[at], module.call_sites().Common(ranges[at].results, sites[neighbour]));
  };
  for (const InstructionId each : computation.ids()) {
    for (const InstructionId before : computation[each].predecessors()) link(fed_by, maker(each), maker(before));
  }
  for (const InstructionId each : computation.ids() | std::views::reverse) {
    for (const InstructionId before : computation[each].predecessors()) link(feeds, maker(before), maker(each));
  }
  CallPlacement placement;
  for (const InstructionId each : computation.ids()) placement.Add(std::min(fed_by[maker(each)], feeds[maker(each)]));
  return placement;
}

std::string_view InlinedFrom(InstructionView instruction) {
  const CallSiteTree& tree = instruction.module().call_sites();
  return tree.empty() ? std::string_view() : tree[SitesOf(instruction).work].function;
}

}  // namespace hlofuse
