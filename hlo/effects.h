// Which instructions do more than compute their result.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Whether the instruction itself has a side effect, leaving aside what it calls. Communication with other devices
// counts as one.
bool HasOwnSideEffect(const Instruction& instruction);

class Effects {
 public:
  explicit Effects(const Module& module);

  // Whether the instruction, or anything that it calls, has a side effect.
  bool In(const Instruction& instruction) const;

 private:
  IdVector<ComputationId, uint8_t> in_computation_;
};

}  // namespace hlofuse
