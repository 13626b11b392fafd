// Answers for any two instructions, neighbours or not.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/explain/judge.h"

namespace hlofuse {
namespace {

bool OnlyRenames(Opcode opcode) {
  return opcode == Opcode::kBitcast || opcode == Opcode::kTuple || opcode == Opcode::kGetTupleElement;
}

std::vector<InstructionRef> ShortestDetour(const Module& module, InstructionRef from, InstructionRef to,
                                           bool (*is_passed_over)(Opcode)) {
  constexpr uint32_t kUnreached = std::numeric_limits<uint32_t>::max();
  struct Reach {
    bool directly = false;        // With no stop.
    uint32_t stops = kUnreached;  // On the shortest way that has any,
    InstructionId last_stop;      // and the last of them.
  };
  const Computation& computation = module[from.computation];
  IdVector<InstructionId, Reach> reach(computation.size());
  for (size_t at = from.instruction.index() + 1; at <= to.instruction.index(); ++at) {
    Reach& own = reach[InstructionId(at)];
    for (const InstructionId each : computation.instructions[at].predecessors()) {
      Reach offer = reach[each];
      if (each == from.instruction) {
        offer.directly = true;
      } else if (!is_passed_over(computation[each].opcode()) && (offer.directly || offer.last_stop)) {
        offer = {false, offer.directly ? 1 : offer.stops + 1, each};
      }
      own.directly |= offer.directly;
      if (offer.stops < own.stops) own = {own.directly, offer.stops, offer.last_stop};
    }
  }
  if (!reach[to.instruction].last_stop) return {};
  std::vector<InstructionRef> path = {to};
  do {
    path.push_back({to.computation, reach[path.back().instruction].last_stop});
  } while (!reach[path.back().instruction].directly);
  path.push_back(from);
  std::ranges::reverse(path);
  return path;
}

Verdict JudgeAlone(const Module& module, const Target& target, const KernelList& list, InstructionRef a,
                   InstructionRef b, std::span<const NamedPair> forbidden) {
  const std::vector<Launcher> launchers = FindLaunchers(module);
  const auto launcher = std::ranges::find(launchers, a.computation, &Launcher::computation);
  if (launcher == launchers.end()) return Refuse(Reason::kOffLimits);
  const auto is_here = [&](const Kernel& each) { return each.instruction.computation == a.computation; };
  const auto first = std::ranges::find_if(list.kernels, is_here);
  Judge judge(module, target, forbidden);
  judge.Start(*launcher, {first, std::find_if_not(first, list.kernels.end(), is_here)});
  return judge.WhyApart(a.instruction, b.instruction);
}

}  // namespace

const Boundary* FindBoundary(const Audit& audit, InstructionRef a, InstructionRef b) {
  const auto found = std::ranges::find_if(audit.boundaries, [&](const Boundary& each) {
    return each.producer == std::min(a, b) && each.consumer == std::max(a, b);
  });
  return found == audit.boundaries.end() ? nullptr : &*found;
}

Explanation Explain(const Module& module, const Target& target, const KernelList& list, const Audit& audit,
                    InstructionRef a, InstructionRef b, std::span<const NamedPair> forbidden) {
  if (a.computation != b.computation) return {Refuse(Reason::kDifferentComputations), {}};
  if (a > b) std::swap(a, b);
  Explanation why{{}, ShortestDetour(module, a, b, OnlyRenames)};
  const Boundary* boundary = FindBoundary(audit, a, b);
  why.verdict = boundary != nullptr ? boundary->verdict : JudgeAlone(module, target, list, a, b, forbidden);
  const Reason reason = why.verdict.reason;
  // The detour settles what the planner's search had no allowance left for.
  if (boundary == nullptr && reason == Reason::kSearchLimit && !why.path.empty()) why.verdict = Refuse(Reason::kCycle);
  if (boundary != nullptr && reason != Reason::kCycle && reason != Reason::kSearchLimit && reason != Reason::kBarrier)
    why.path.clear();
  // Then it is a renaming that no kernel can hold, such as one with a control edge.
  if (reason == Reason::kCycle && why.path.empty())
    why.path = ShortestDetour(module, a, b, [](Opcode) { return false; });
  return why;
}

}  // namespace hlofuse
