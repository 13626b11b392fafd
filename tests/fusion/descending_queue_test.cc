#include "hlofuse/fusion/planner/descending_queue.h"

#include <algorithm>
#include <random>
#include <set>

#include "gtest/gtest.h"

namespace hlofuse {
namespace {

TEST(DescendingQueue, AgreesWithASet) {
  std::mt19937 random(0);
  DescendingQueue queue;
  for (const size_t limit : {1U, 64U, 65U, 4096U, 4097U, 100'000U, 300U}) {
    queue.Reserve(limit);
    for (const size_t longest_step : {1U, 70U, 9000U}) {
      std::set<size_t> plain = {limit - 1};
      queue.Push(limit - 1);
      int pushes = 0;
      queue.Drain(limit - 1, [&](size_t number) {
        ASSERT_FALSE(plain.empty());
        EXPECT_EQ(number, plain.extract(*plain.rbegin()).value());
        for (int count = 0; count < 2 && number > 0 && ++pushes < 400; ++count) {
          const size_t lower = number - 1 - random() % std::min(number, longest_step);
          plain.insert(lower);
          queue.Push(lower);
        }
      });
      EXPECT_TRUE(plain.empty());
    }
  }
}

}  // namespace
}  // namespace hlofuse
