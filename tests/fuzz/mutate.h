// Edits HLO text a word or a line at a time. Far more of the results verify than after edits to single bytes.
#pragma once

#include <cstdint>
#include <string>

namespace hlofuse {

// The same seed gives the same edit.
std::string MutateHlo(std::string text, uint32_t seed);

}  // namespace hlofuse
