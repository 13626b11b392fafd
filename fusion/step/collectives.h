// Prices a collective among the devices of one node.
#pragma once

#include "hlofuse/fusion/step/work.h"

namespace hlofuse {

Work PriceCollective(InstructionView collective, const Device& device);

}  // namespace hlofuse
