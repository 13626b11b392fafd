// Finds a float that two kernels each compute, where one then tests its own result for equality with something that
// came from the other's. A compiler may round the two differently, say by contracting a multiply and an add in only
// one, and then `x == max(x)` holds nowhere.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/explain/dataflow.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// For the kernels of one computation.
class EqualityCheck {
 public:
  explicit EqualityCheck(const Dataflow& flow) : flow_(flow) {}

  // The warning's text, if there is cause for one.
  std::optional<std::string> Check(InstructionView kernel);

 private:
  // Copies of an instruction have other names, so values are known by a hash of how they are computed.
  struct Value {
    uint64_t hash = 0;
    bool rounds = false;  // Whether the kernel itself does inexact arithmetic on the way to it.
  };

  IdVector<InstructionId, Value> NumberValues(InstructionView fusion) const;
  std::vector<InstructionId> WritersBehind(InstructionView fusion, InstructionId inner) const;
  InstructionId FindTwin(InstructionView fusion, std::vector<InstructionId> writers, uint64_t hash);

  const Dataflow& flow_;
  absl::flat_hash_map<InstructionId, absl::flat_hash_set<uint64_t>> computed_;  // By fusion.
};

}  // namespace hlofuse
