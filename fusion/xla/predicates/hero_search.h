// Finds the roots and heroes of a fusion that stands in a module. The planner gets the same from its summaries.
#pragma once

#include <cstdint>
#include <vector>

#include "hlofuse/fusion/facts/hero.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// One pass over a body answers for all of its roots.
class HeroSearch {
 public:
  explicit HeroSearch(InstructionView any_of_body);

  InstructionView HeroOf(InstructionView root) const;

 private:
  struct Reach {
    InstructionId epilogue_start;  // Where the chain of one-operand intermediates from here stops.
    Candidates<InstructionId> transposes;
    Candidates<InstructionId> concatenates;
    bool feeds_non_intermediate = false;
  };

  IdVector<InstructionId, Reach> reach_;
};

enum class TupleElements : uint8_t { kAreRoots, kAreLookedThrough };

// A fusion's root with its tuples flattened.
std::vector<InstructionView> FusionRoots(InstructionView fusion, TupleElements get_tuple_elements);

}  // namespace hlofuse
