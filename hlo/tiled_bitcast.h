// Bitcasts that change the element width of a tiled array, and move no data.
//
// Below 32 bits, a second tile packs consecutive rows of one column into a word. So the ratio of the widths scales the
// rows, which are the second most minor dimension, and the first tile's rows with them: `f32[8,128]{1,0:T(8,128)}` is
// also `s16[16,128]{1,0:T(16,128)(2,1)}`. With r narrow elements in a wide one, narrow[i * r + k, j] is the k-th piece
// of wide[i, j], counted from the least significant bits.
#pragma once

#include "absl/status/statusor.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// The shape of `from` read as elements of another type, interned in `module`. An error gives the reason for refusing.
absl::StatusOr<const Shape*> InferTiledBitcast(const Shape& from, ElementType type, Module& module);

// Whether each element of `to` lies where the rule above says. HLO's own `bitcast` asks only for equal sizes.
absl::Status VerifyTiledBitcast(const Shape& from, const Shape& to);

}  // namespace hlofuse
