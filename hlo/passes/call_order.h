// Orders a computation so that the instructions of each inlined call stand together.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hlofuse/hlo/module.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/call_placement.h"

namespace hlofuse {

struct CallStep {
  enum Kind : uint8_t { kInstruction, kEnter, kLeave };

  Kind kind;
  uint32_t index;  // Of an instruction, or of a site.
};

// A depth-first search over predecessors, in which a call is one node until all that it needs from outside is placed,
// and is then entered. A call that is met on a cycle is dissolved, which lays open the calls inside it.
class CallOrderer {
 public:
  explicit CallOrderer(const CallSiteTree& tree) : tree_(tree), regions_(tree.size()) {}

  std::vector<CallStep> Order(const Computation& computation, const CallPlacement& placement);
  // Of all computations so far.
  const std::vector<CallLeftInline>& left_inline() const { return left_inline_; }

 private:
  enum class State : uint8_t { kWaiting, kOnStack, kPlaced };

  // An instruction or a call.
  struct Unit {
    InstructionId instruction;
    CallSiteId site;

    friend bool operator==(Unit, Unit) = default;
  };
  // An edge into a call. It is kept by the outermost call that it enters.
  struct Entry {
    InstructionId from;
    CallSiteId to;
  };
  struct Region {
    std::vector<Unit> units;           // Those directly inside, by their first instructions.
    std::vector<CallSiteId> children;  // Sorted.
    std::vector<Entry> entries;
    InstructionId first;
    State state = State::kWaiting;
    bool dissolved = false;
  };
  struct Visit {
    Unit unit;
    bool inside = false;  // Going through a region's units, and no longer its entries.
    size_t next = 0;
  };

  std::vector<CallSiteId> ListUnits();
  void ListEntries(std::span<const CallSiteId> sites);
  CallSiteId ChildToward(CallSiteId outer, CallSiteId inner) const;
  Unit UnitOf(InstructionId id) const;
  State& StateOf(Unit unit) { return unit.site ? regions_[unit.site].state : states_[unit.instruction]; }
  void Advance();
  void Push(Unit unit);
  void Complete();
  void BreakCycleThrough(Unit unit);

  const CallSiteTree& tree_;
  IdVector<CallSiteId, Region> regions_;
  std::vector<CallLeftInline> left_inline_;
  const Computation* computation_ = nullptr;
  const CallPlacement* placement_ = nullptr;
  IdVector<InstructionId, State> states_;
  std::vector<Visit> stack_;
  std::vector<CallSiteId> entered_;
  std::vector<CallStep> steps_;
};

}  // namespace hlofuse
