// A dynamic-update-slice whose result's buffer already holds the array, so that only the window is written.

#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {

void EmitInPlaceUpdate(Block& block, const native::Buffer& window, Offsets offsets) {
  Code& code = block.code();
  const Indices start = block.evaluator().WindowStart(window.owner);
  const Values values = block.evaluator().Evaluate(window.op, offsets);
  Indices targets;
  for (const Index each : offsets) {
    Indices coordinates = CoordinatesIn(code, *block.body()[window.op].shape, each);
    for (size_t d = 0; d < start.size(); ++d) coordinates[d] = block.algebra().Add(coordinates[d], start[d]);
    targets.push_back(OffsetIn(code, *block.body()[window.owner].shape, coordinates));
  }
  Store(code, block.MemRefOf(window), targets, values);
}

}  // namespace hlofuse::emit
