// Threads run over the operands and not over the result, so that none has to ask which operand its element is in.

#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {

void EmitConcatenate(Block& block, const native::Stage& stage) {
  Code& code = block.code();
  const Op& hero = block.body()[stage.hero];
  const auto axis = static_cast<size_t>(hero.instruction->dimensions().front());
  ForEachVector(block, stage, [&](Offsets offsets) {
    int64_t start = 0;
    for (const native::Link& link : block.body().links(stage.hero)) {
      const Shape& shape = *block.body()[link.operand].shape;
      code.If(code.Below(offsets.front(), shape.element_count), [&] {
        const Values values = block.evaluator().Evaluate(link.operand, offsets);
        Indices targets;
        for (const Index each : offsets) {
          Indices coordinates = CoordinatesIn(code, shape, each);
          coordinates[axis].constant += start;
          targets.push_back(OffsetIn(code, *hero.shape, coordinates));
        }
        block.evaluator().Provide(stage.hero, targets, values);
        block.Write(stage.writes, targets);
      });
      start += shape.dimensions[axis];
    }
  });
}

}  // namespace hlofuse::emit
