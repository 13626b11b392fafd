// Explains a call of a computation that is defined later, where that is because the calls form a cycle.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hlofuse {

// "a -> b -> a" if `callee` leads back to `caller`, else empty. Reads only names, so the text need not be valid.
std::string DescribeCallCycle(std::string_view text, size_t first_computation, std::string_view caller,
                              std::string_view callee);

}  // namespace hlofuse
