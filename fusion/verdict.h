// The answer to a question about fusion: yes, or no with a reason. Text is made only on request.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "hlofuse/hlo/shape.h"

namespace hlofuse {

enum class Reason : uint8_t {
#define HLOFUSE_REASON(enumerator, code, message) enumerator,
#include "hlofuse/fusion/reason.def"
#undef HLOFUSE_REASON
};

// A stable name for programs, such as `shared_memory`.
std::string_view Code(Reason reason);

// Must not outlive the module that it is about.
struct [[nodiscard]] Verdict {
  Reason reason = Reason::kAllowed;
  std::array<int64_t, 2> numbers{};
  std::array<const Shape*, 2> shapes{};

  explicit operator bool() const { return reason == Reason::kAllowed; }
  std::string Message() const;
};

inline Verdict Allow() { return {}; }
inline Verdict Refuse(Reason reason, int64_t first = 0, int64_t second = 0) { return {reason, {first, second}, {}}; }
inline Verdict Refuse(Reason reason, const Shape& shape) { return {reason, {}, {&shape, nullptr}}; }
inline Verdict Refuse(Reason reason, const Shape& first, const Shape& second) {
  return {reason, {}, {&first, &second}};
}
inline Verdict AllowIf(bool holds, Reason otherwise) { return holds ? Allow() : Refuse(otherwise); }

}  // namespace hlofuse
