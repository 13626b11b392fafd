// What the generators that fill in templates of HLO text share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>

#include "absl/strings/str_replace.h"

#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"

namespace hlofuse {

inline constexpr char kCombiners[] = R"(HloModule random
sum {
a = s32[] parameter(0)
b = s32[] parameter(1)
ROOT r = add(a, b)
}
most {
a = s32[] parameter(0)
b = s32[] parameter(1)
ROOT r = maximum(a, b)
}
later {
a = s32[] parameter(0)
b = s32[] parameter(1)
zero = s32[] constant(0)
is_set = compare(b, zero), direction=NE
ROOT r = select(is_set, b, a)
}
any {
a = pred[] parameter(0)
b = pred[] parameter(1)
ROOT r = or(a, b)
}
)";

class SeededText {
 protected:
  explicit SeededText(uint32_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }
  int64_t OneOf(std::initializer_list<int64_t> choices) { return choices.begin()[Below(choices.size())]; }

  // Puts the combiners before the text, and the sizes into it.
  Module Parse(const std::string& text) const {
    return ParseOrThrow(kCombiners + absl::StrReplaceAll(text, {{"#R", Concat(rows_)},
                                                                {"#H", Concat(length_)},
                                                                {"#L", Concat(length_ - 1)},
                                                                {"#Q", Concat(rows_ / 2)},
                                                                {"#G", Concat(length_ / 2)},
                                                                {"#N", Concat(rows_ * length_)}}));
  }

  std::mt19937 random_;
  int64_t rows_ = 0;
  int64_t length_ = 0;
};

}  // namespace hlofuse
