// The modules of the native planner's file tests, which the emitters' tests also run and assemble.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"

namespace hlofuse {

inline std::vector<std::string> SampleNames() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(SourcePath("tests/fusion/native")))
    names.push_back(entry.path().stem());
  std::ranges::sort(names);
  return names;
}

inline Module Sample(const std::string& name) {
  return ParseOrThrow(ReadText(SourcePath("tests/fusion/native/" + name + ".hlo")));
}

// Each of `count` terms is needed before their sum is known, and again after it.
inline Module ManyLiveValues(int count) {
  std::string text = "s0 = f32[1048576] parameter(0)\nt0 = negate(s0)\n";
  for (int i = 1; i <= count; ++i)
    text += Concat("t", i, " = multiply(t", i - 1, ", s0)\ns", i, " = add(s", i - 1, ", t", i, ")\n");
  text += Concat("y0 = negate(s", count, ")\n");
  for (int i = 1; i <= count; ++i) text += Concat("y", i, " = subtract(t", i, ", y", i - 1, ")\n");
  return ParseOrThrow(text);
}

}  // namespace hlofuse
