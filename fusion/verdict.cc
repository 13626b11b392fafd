#include "hlofuse/fusion/verdict.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

struct ReasonText {
  std::string_view code;
  std::string_view message;
};

constexpr ReasonText kReasons[] = {
#define HLOFUSE_REASON(enumerator, code, message) {code, message},
#include "hlofuse/fusion/reason.def"
#undef HLOFUSE_REASON
};

}  // namespace

std::string_view Code(Reason reason) { return kReasons[static_cast<size_t>(reason)].code; }

std::string Verdict::Message() const {
  const auto text = [](const Shape* shape) { return ToAbsl(shape != nullptr ? shape->text : ""); };
  const auto microseconds = [](int64_t ns) {
    return absl::StrCat(ns / 1000, ".", absl::Dec(ns % 1000 / 10, absl::kZeroPad2));
  };
  return absl::Substitute(ToAbsl(kReasons[static_cast<size_t>(reason)].message), numbers[0], numbers[1],
                          text(shapes[0]), text(shapes[1]), microseconds(numbers[0]), microseconds(numbers[1]));
}

}  // namespace hlofuse
