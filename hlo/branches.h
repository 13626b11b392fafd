// A conditional's computations, however its attributes name them.
#pragma once

#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/instruction.h"

namespace hlofuse {

// In the order of their operands, so the true branch comes first.
inline absl::InlinedVector<ComputationId, 2> Branches(const Instruction& conditional) {
  const Attributes attributes = conditional.attributes();
  if (attributes.Find(AttributeKey::kTrueComputation) != nullptr)
    return {attributes.Callee(AttributeKey::kTrueComputation), attributes.Callee(AttributeKey::kFalseComputation)};
  absl::InlinedVector<ComputationId, 2> branches;
  attributes.ForEachCallee([&](ComputationId each) { branches.push_back(each); });
  return branches;
}

}  // namespace hlofuse
