// The instructions and the pairs that `hlofuse predicates` asks about.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/device.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::cli {

struct Pair {
  InstructionView a;
  InstructionView b;

  bool feeds() const { return std::ranges::count(b->operands(), a.id()) > 0; }
};

// All in the computations that launch kernels, but for parameters, constants, tuples and their elements.
std::vector<InstructionView> ComputingInstructions(const Module& module);

// Each producer with each consumer, and the first few users of each value with one another, where both could be an
// output of a multi-output fusion.
std::vector<Pair> NeighbouringPairs(std::span<const InstructionView> instructions, const Device& device);

// A line of the file is two names.
absl::StatusOr<std::vector<Pair>> ReadPairs(const std::string& path, const Module& module);

}  // namespace hlofuse::cli
