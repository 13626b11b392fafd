// Narrow elements side by side in one register, the first in the lowest bits.
//
// Pieces that were cut from a word are joined by taking that word again, so packed values stay packed from a load,
// through packed instructions, to a store.
#pragma once

#include <span>

#include "hlofuse/emitters/ir/code.h"

namespace hlofuse::emit {

// Where a piece lies in its word. A value that was not cut from a word is its own.
struct Cut {
  Value* word;
  unsigned first_bit;
};
Cut CutOf(Value* piece);

Value* PieceOf(Builder& b, Value* word, unsigned first_bit, unsigned bits);

// Two or four integers of 8 bits, or two of 16.
Value* JoinPieces(Builder& b, std::span<Value* const> pieces);

}  // namespace hlofuse::emit
