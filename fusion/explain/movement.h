// Kernels that are slow by where they put their data: copies into another layout, and scatters into few words.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "hlofuse/fusion/explain/dataflow.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// For the kernels of one computation. Each check returns a warning's message.
class LayoutCopyCheck {
 public:
  LayoutCopyCheck(const Module& module, ComputationId computation, const Dataflow& flow);

  std::optional<std::string> Check(InstructionView kernel) const;

 private:
  // The launches whose results a product reads, or which read its result. Filters are left out.
  std::set<InstructionId> beside_convolutions_;
  std::set<InstructionId> beside_other_products_;
};

std::optional<std::string> CheckContention(InstructionView kernel);

}  // namespace hlofuse
