// NumPy's file format for one array. A float that NumPy lacks is written as an unsigned integer of its width.
// The types of ml_dtypes are also read as that package saves them.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

#include "hlofuse/emitters/launch/array_layout.h"

namespace hlofuse::launch {

// Gives the elements in row-major order. Fails unless the file has the layout's type and dimensions.
absl::StatusOr<std::string> ParseNpy(std::string_view file, const ArrayLayout& expected);

// What a file holds before its row-major elements.
std::string NpyHeader(const ArrayLayout& layout);

}  // namespace hlofuse::launch
