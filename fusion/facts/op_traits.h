// The words that fusion's rules use for single instructions.
#pragma once

#include <cstddef>

#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// In XLA's wide sense: with constants, rng, copies that change the layout, and fusions of such ops.
bool IsElementwise(InstructionView instruction);

// An op of one to three operands that leaves each element where it is. A hero shows through these.
bool IsIntermediate(InstructionView instruction);

bool IsWidthPreservingBitcast(InstructionView instruction);

// Any copy, a transpose that moves data, or a fusion that holds either.
bool IsPhysicallyTransposing(InstructionView instruction);

// Emitters index by the static sizes, and run on the device.
bool IsPlainArray(const Shape& shape);

// Whether each parameter of a fusion has its dimensions in the order of its operand's. The verifier does not ask that.
bool KeepsOperandLayouts(InstructionView fusion);

// Whether XLA's emitters compute the op inside a fused kernel. What it calls is not looked at.
bool IsEmittable(InstructionView instruction);

// Whether ours do. They also take a change of width and a small dot, but need a constant's value.
bool IsNativelyEmittable(InstructionView instruction);

// Whether a scatter's computation returns the update, whatever was there.
bool OverwritesTarget(InstructionView scatter);

// Whether a loop's body returns that element of its state as it got it.
bool HandsOnUnchanged(InstructionView loop, size_t index);

// This searches the whole computation.
size_t UserCount(InstructionView used);

// The instruction at the start of a chain of bitcasts.
InstructionView BehindBitcasts(InstructionView instruction);

}  // namespace hlofuse
