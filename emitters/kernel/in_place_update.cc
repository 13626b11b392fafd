// A dynamic-update-slice whose result's buffer already holds the array, so that only the window is written; or one
// operand of a concatenate.

#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {
namespace {

Indices StartOfOperand(const Body& body, const native::Buffer& window) {
  const int64_t axis = body[window.owner].instruction->dimensions().front();
  Indices start(body[window.owner].shape->rank());
  for (size_t at = 0; body.operand(window.owner, at) != window.op; ++at)
    start[static_cast<size_t>(axis)].constant += body[body.operand(window.owner, at)].shape->size_of(axis);
  return start;
}

}  // namespace

void EmitInPlaceUpdate(Block& block, const native::Buffer& window, Offsets offsets) {
  Code& code = block.code();
  const Indices start = block.body()[window.owner].opcode == Opcode::kConcatenate
                            ? StartOfOperand(block.body(), window)
                            : block.evaluator().WindowStart(window.owner);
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
