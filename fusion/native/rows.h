// Finds the values of a part that can stay in registers, because one team of threads takes a row through every stage
// that has to do with them.
#pragma once

#include <optional>

#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {

struct ResidentRows {
  enum class Role : uint8_t {
    kOther,
    kAlongRow,  // The team shares out the row's elements.
    kOncePerRow,
  };

  int64_t length = 0;
  absl::InlinedVector<Role, 8> roles;  // By stage.
  absl::InlinedVector<BufferId, 8> buffers;
  int words = 0;  // The most that the buffers hold at once for one element.
};

// Nothing unless a partition is a row that the part reduces, and some buffer can leave shared memory.
std::optional<ResidentRows> FindResidentRows(const Draft& draft, const PartDraft& part);

}  // namespace hlofuse::native
