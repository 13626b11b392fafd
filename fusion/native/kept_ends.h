// How much of each sorted row the ops after a sort read.
#pragma once

#include <cstdint>
#include <optional>

#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// Everything that is read lies among the first `head` elements, and also among the last `tail`.
struct KeptEnds {
  int64_t head = 0;
  int64_t tail = 0;
};

// Nothing unless each result comes through a slice of the sorted dimension, and each of its rows from that row alone.
// The sorted dimension must be the most minor.
std::optional<KeptEnds> FindKeptEnds(const Body& body, int64_t rows);

}  // namespace hlofuse::native
