// Row and column reductions. Side outputs are written as the operands' elements go by.

#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/emitters/kernel/fold.h"

namespace hlofuse::emit {

void EmitReduction(Block& block, const native::Stage& stage) {
  const Body& body = block.body();
  Evaluator& evaluator = block.evaluator();
  const auto read = [&](Offsets offsets) {
    block.Fetch(offsets);
    std::vector<State> states(offsets.size());
    for (const OpId reduce : stage.reduces) {
      size_t position = 0;
      for (const OpId leaf : body.Leaves(reduce)) {
        const Values elements = evaluator.Evaluate(body.operand(reduce, position++), offsets);
        for (size_t lane = 0; lane < offsets.size(); ++lane)
          states[lane].push_back(evaluator.ToState(leaf, elements[lane]));
      }
    }
    block.Write(stage.writes, offsets);
    return states;
  };
  const auto write = [&](Offsets positions, std::span<const State> states) {
    size_t at = 0;
    for (const OpId reduce : stage.reduces) {
      Indices offsets;
      for (const Index each : positions) offsets.push_back(ReducedOffset(block.code(), body, reduce, each));
      for (const OpId leaf : body.Leaves(reduce)) {
        Values values;
        for (const State& each : states) values.push_back(evaluator.FromState(leaf, each[at]));
        ++at;
        evaluator.Provide(leaf, offsets, values);
        absl::InlinedVector<BufferId, 2> buffers;
        for (const BufferId each : stage.reduced_writes) {
          if (block.buffer(each).op == leaf) buffers.push_back(each);
        }
        block.WriteAsTeam(buffers, offsets, stage.fold.ends_in_whole_team ? stage.fold.lanes : 1);
      }
    }
  };
  const native::Range& results = stage.box.front();
  EmitFold(block, {stage.fold, stage.reduces, block.StartOf(results), results.extent, read, write});
}

}  // namespace hlofuse::emit
