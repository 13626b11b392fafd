// What one instruction computes, as XLA's cost model counts it or, for our emitters, as the hardware does.
#pragma once

#include <cstddef>
#include <optional>

#include "hlofuse/fusion/target.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

class OpCosts {
 public:
  OpCosts(const Module& module, const Device& device, Emitters emitters = Emitters::kXla);

  // For the whole result, weighted by latency. Nothing if no emitter computes the op, or something that it calls.
  std::optional<float> Flops(InstructionView instruction) { return Flops(instruction, 0); }

  // For one call of a sort's comparator.
  std::optional<float> ComparatorFlops(InstructionView sort) { return CalleeFlops(sort.module(), sort->to_apply(), 0); }

 private:
  struct Callee {
    float flops;
    int levels;  // Of computations: itself, and those below it.
  };

  std::optional<float> Flops(InstructionView instruction, int depth);
  std::optional<float> CalleeFlops(const Module& module, ComputationId id, int depth);
  float FlopsPerElement(Opcode opcode, ElementType type) const;

  int compute_capability_;
  Emitters emitters_;
  IdVector<ComputationId, Callee> callees_;
};

// Whether its code is so large that a thread should not handle several elements.
bool PreventsUnrolling(InstructionView instruction);

}  // namespace hlofuse
