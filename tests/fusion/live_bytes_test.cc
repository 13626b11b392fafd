#include "hlofuse/fusion/facts/live_bytes.h"

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "gtest/gtest.h"

namespace hlofuse {
namespace {

TEST(LiveBytes, AgreesWithAPlainArray) {
  std::mt19937 random(0);
  for (size_t steps = 1; steps < 40; ++steps) {
    LiveBytes live(steps);
    std::vector<double> plain(steps);
    for (int round = 0; round < 50; ++round) {
      const size_t first = random() % steps;
      const size_t last = first + random() % (steps - first);
      if (round < 5 || round % 2 == 0) {
        const auto bytes = static_cast<double>(random() % 100) - 30;
        live.Add(first, last, bytes);
        for (size_t at = first; at <= last; ++at) plain[at] += bytes;
      } else {
        EXPECT_EQ(live.Peak(first, last), std::ranges::max(std::span(plain).subspan(first, last - first + 1)));
      }
    }
  }
}

}  // namespace
}  // namespace hlofuse
