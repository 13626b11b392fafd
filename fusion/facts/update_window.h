// The ops that can write into their operand, and what else their kernel may read of it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/instruction.h"

namespace hlofuse {

constexpr bool IsUpdate(Opcode opcode) { return opcode == Opcode::kDynamicUpdateSlice || opcode == Opcode::kScatter; }

// The operand whose elements such an op writes, and that its threads run over. The array is operand 0.
constexpr size_t PositionOfUpdates(Opcode update) { return update == Opcode::kScatter ? 2 : 1; }

// The instruction that gives the operand at a position, wherever that is defined.
using OperandLookup = absl::FunctionRef<const Instruction*(size_t position)>;

// Whether `reader` is a slice of stride 1, or a dynamic-slice, with the update's start indices. The two must have the
// same rank, and the update an operand for each index; their sizes are the caller's to compare.
bool StartsWhereUpdateStarts(const Instruction& reader, OperandLookup reader_operand, OperandLookup update_operand);

// An op, with the shapes of its operands as its kernel sees them.
struct WindowOp {
  const Instruction& instruction;
  OperandLookup operand;
  absl::FunctionRef<const Shape*(size_t position)> operand_shape;
};

enum class WindowRead : uint8_t {
  kElsewhere,    // Threads run in no order, so this would be a race.
  kOnlyElement,  // There is one thread, which may read what it likes.
  kSameWindow,   // Safe if each element stays at its place on its way to the update.
};

// What `reader`, whose first operand is the array that `update` overwrites, takes from that array.
WindowRead ClassifyWindowRead(const WindowOp& reader, const WindowOp& update);

}  // namespace hlofuse
