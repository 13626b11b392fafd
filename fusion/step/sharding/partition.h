// Turns a module that is written for a mesh of devices into what one of them runs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse::sharding {

// Whether it states shardings that XLA's partitioner has not acted on yet.
bool AwaitsPartitioning(const Module& module);

struct Partitioning {
  int64_t device_count = 1;
  // The ops that need a whole dimension of a split operand. It is gathered for them, where XLA may do better.
  std::vector<std::string_view> gathering_ops;
};

// Propagates the shardings, gives each array one device's sizes, adds the collectives that this takes, and removes the
// annotations. Every offset is zero and every combiner a sum, so the result is only for pricing. Calls must have been
// inlined. If it fails, the module is unchanged.
absl::StatusOr<Partitioning> PartitionForOneDevice(Module& module);

}  // namespace hlofuse::sharding
