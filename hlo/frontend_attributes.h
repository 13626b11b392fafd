// Edits `frontend_attributes={key="value",...}`, whose values may hold braces, commas and escaped quotes.
#pragma once

#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/arena.h"
#include "hlofuse/hlo/attribute.h"

namespace hlofuse {

// Removes the entries whose keys are `unwanted`, and the attribute if that leaves none. The others keep their bytes.
void EraseFrontendAttributes(std::vector<Attribute>& attributes, Arena& arena,
                             absl::FunctionRef<bool(std::string_view)> unwanted);

}  // namespace hlofuse
