// A network as a module, with the way back from instructions to layers.
#pragma once

#include <map>

#include "absl/status/statusor.h"
#include "network.h"

#include "hlofuse/hlo/module.h"

namespace sample {

struct Mirror {
  hlofuse::Module module;
  // By the id that the Builder gave to each layer's result. The instructions on the way to one have none.
  std::map<hlofuse::InstructionId, const Layer*> layers;
};

absl::StatusOr<Mirror> MirrorNetwork(const Network& network);

}  // namespace sample
