#include <algorithm>
#include <bit>
#include <ranges>
#include <string_view>
#include <vector>

#include "absl/hash/hash.h"

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/effects.h"
#include "hlofuse/hlo/passes.h"

namespace hlofuse {
namespace {

bool IsCommutative(Opcode opcode) {
  using enum Opcode;
  return opcode == kAdd || opcode == kMultiply || opcode == kAnd || opcode == kOr || opcode == kXor ||
         opcode == kMaximum || opcode == kMinimum;
}

// A copy exists to make a second buffer, and library calls and control flow may update their operands in place.
bool IsPureValue(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  if (opcode == Opcode::kConstant) return !instruction.is_elided_constant();
  if (opcode == Opcode::kCopy) return false;
  return Category(opcode) == OpCategory::kElementwise || Category(opcode) == OpCategory::kIndexing ||
         opcode == Opcode::kGetTupleElement || opcode == Opcode::kTuple || opcode == Opcode::kFusion ||
         opcode == Opcode::kDot || opcode == Opcode::kConvolution;
}

uint64_t Mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29);
}

class Merger {
 public:
  explicit Merger(Module& module) : module_(module), effects_(module), writer_(module) {}

  void Run(ComputationId id) {
    const Computation& computation = module_[id];
    if (!FindFirstOfEachValue(computation)) return;
    const bool has_sites = !module_.call_sites().empty();
    if (has_sites) ShareCallSites(computation);
    for (const InstructionId each : computation.ids()) {
      Instruction instruction = computation[each];
      if (has_sites) instruction.set_call_site(sites_[each]);
      // Reuses the table: an earlier instruction's entry is by now its new id.
      first_[each] = first_[each] == each ? writer_.AddMapped(instruction, first_) : first_[first_[each]];
    }
    module_.Renumber(id, first_);
    module_.Replace(id, writer_.Finish(computation.name, first_[computation.root], computation.attributes));
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    InstructionId id;
  };

  // Fills `first_`, and returns whether any value is computed twice.
  bool FindFirstOfEachValue(const Computation& computation) {
    if (computation.size() - computation.parameters.size() < 2) return false;
    first_.assign(computation.size());
    // The ends of a control edge stand for themselves.
    for (const InstructionId id : computation.ids()) {
      for (const InstructionId each : computation[id].control_predecessors()) {
        first_[each] = each;
        first_[id] = id;
      }
    }
    slots_.assign(std::bit_ceil(computation.size() * 3 / 2 + 1), {});
    bool found = false;
    for (const InstructionId id : computation.ids()) {
      if (first_[id]) continue;
      first_[id] = IsPureValue(computation[id]) ? FindOrInsert(computation, id) : id;
      found |= first_[id] != id;
    }
    return found;
  }

  // A value that several inlined calls compute moves out to their caller, so that the first call stays like the rest.
  // It cannot leave a call that makes one of its operands.
  void ShareCallSites(const Computation& computation) {
    const CallSiteTree& tree = module_.call_sites();
    sites_.assign(computation.size());
    for (const InstructionId id : computation.ids()) {
      sites_[id] = computation[id].call_site();
      sites_[first_[id]] = tree.Common(sites_[first_[id]], sites_[id]);
    }
    for (const InstructionId id : computation.ids()) {
      const CallSiteId own = computation[id].call_site();
      for (const InstructionId each : computation[id].operands()) {
        if (sites_[id] != own) sites_[id] = std::max(sites_[id], tree.Common(own, sites_[first_[each]]));
      }
    }
  }

  InstructionId FindOrInsert(const Computation& computation, InstructionId id) {
    const Instruction& instruction = computation[id];
    if (effects_.In(instruction)) return id;
    const auto hash = static_cast<uint32_t>(Hash(instruction));
    for (size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (!slot.id) {
        slot = {hash, id};
        return id;
      }
      if (slot.hash == hash && SameValue(computation[slot.id], instruction)) return slot.id;
    }
  }

  // Covers all that tells many instructions with the same operands apart, or they would share a chain of slots.
  uint64_t Hash(const Instruction& instruction) const {
    uint64_t hash = Mix(static_cast<uint64_t>(instruction.opcode()), std::bit_cast<uintptr_t>(&instruction.shape()));
    const bool any_order = IsCommutative(instruction.opcode());
    for (const InstructionId each : instruction.operands()) {
      hash = any_order ? hash + Mix(1, first_[each].index()) : Mix(hash, first_[each].index());
    }
    for (const Attribute& each : instruction.attributes()) {
      if (IsDebugInfo(each.key())) continue;
      if (Syntax(each.key()) == AttributeSyntax::kText) {
        hash = Mix(hash, absl::Hash<std::string_view>()(each.text()));
      } else if (Syntax(each.key()) == AttributeSyntax::kCallees) {
        for (const int64_t value : each.values())
          hash = Mix(hash, HashCallee(ComputationId(static_cast<size_t>(value))));
      } else {
        for (const int64_t value : each.values()) hash = Mix(hash, static_cast<uint64_t>(value));
      }
    }
    return Mix(hash, 0);
  }

  uint64_t HashCallee(ComputationId id) const {
    const Computation& computation = module_[id];
    if (computation.size() > kMaxComparedCalleeSize) return id.index();
    uint64_t hash = 0;
    for (const Instruction& each : computation.instructions) {
      hash = Mix(hash, each.opcode() == Opcode::kConstant ? absl::Hash<std::string_view>()(each.literal())
                                                          : static_cast<uint64_t>(each.opcode()));
    }
    return hash;
  }

  bool SameValue(const Instruction& a, const Instruction& b) const {
    const auto same = [&](InstructionId x, InstructionId y) { return first_[x] == first_[y]; };
    const bool same_operands =
        std::ranges::equal(a.operands(), b.operands(), same) ||
        (IsCommutative(a.opcode()) && std::ranges::equal(a.operands() | std::views::reverse, b.operands(), same));
    return same_operands && SameOperation(a, b, /*compare_callees=*/true);
  }

  bool SameOperation(const Instruction& a, const Instruction& b, bool compare_callees) const {
    const auto meaningful = std::views::filter([](const Attribute& each) { return !IsDebugInfo(each.key()); });
    const Attributes first = a.attributes();
    const Attributes second = b.attributes();
    return a.opcode() == b.opcode() && &a.shape() == &b.shape() && a.parameter_number() == b.parameter_number() &&
           !a.is_elided_constant() &&
           std::ranges::equal(first | meaningful, second | meaningful, [&](const Attribute& x, const Attribute& y) {
             if (x.text() != y.text()) return false;
             return std::ranges::equal(x.values(), y.values()) ||
                    (compare_callees && x.values().size() == 1 && y.values().size() == 1 &&
                     SameBody(module_[first.Callee(x.key())], module_[second.Callee(y.key())]));
           });
  }

  // Each reduce of a dump has a combiner of its own, however many are alike.
  bool SameBody(const Computation& a, const Computation& b) const {
    return a.root == b.root && a.size() <= kMaxComparedCalleeSize &&
           std::ranges::equal(a.instructions, b.instructions, [&](const Instruction& x, const Instruction& y) {
             return std::ranges::equal(x.predecessors(), y.predecessors()) &&
                    SameOperation(x, y, /*compare_callees=*/false);
           });
  }

  static constexpr size_t kMaxComparedCalleeSize = 32;

  Module& module_;
  Effects effects_;
  ComputationWriter writer_;
  IdVector<InstructionId, InstructionId> first_;  // The first instruction with the same value.
  IdVector<InstructionId, CallSiteId> sites_;
  std::vector<Slot> slots_;
};

}  // namespace

void EliminateCommonSubexpressions(Module& module) {
  Merger merger(module);
  for (const ComputationId id : module.computations()) merger.Run(id);
}

}  // namespace hlofuse
