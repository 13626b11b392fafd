// The matcher for our own emitters. It judges a finished body, and knows nothing of how that came to be.
#pragma once

#include "hlofuse/fusion/native/price.h"

namespace hlofuse::native {

// Hardware: a kernel's arguments are 4096 bytes at most, and one may be the scratch memory.
inline constexpr int64_t kMaxArguments = 4096 / 8 - 1;

// Hardware, on NVIDIA's GPUs: a kernel that wants more must be launched with dynamic shared memory.
inline constexpr int64_t kMostStaticSharedBytes = 48 << 10;

struct Matched {
  KernelPlan plan;  // Without its lowering.
  Cost cost;
  Price price;
  int64_t registers_per_thread = 0;
  Residency residency = Residency::kEverything;
  Blueprint blueprint;
};

// `first` is the verdict on `matched`, whose place the rival takes if that was refused or is slower.
Verdict KeepFaster(const Verdict& first, Matched& matched, const Verdict& second, Matched& rival);

// Any body of ops that can be computed has a plan, if only a slow one, unless it breaks a budget or a scatter's rules.
// No more than `most` is kept on chip, which is how a kernel of another emitter is priced.
Verdict MatchBody(const Body& body, const Device& device, Matched& matched, Residency most = Residency::kHalos);

}  // namespace hlofuse::native
