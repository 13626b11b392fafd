// Row and column reductions. Side outputs are written as the operands' elements go by.

#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/emitters/kernel/fold.h"

namespace hlofuse::emit {

void EmitReduction(Block& block, const native::Sweep& sweep) {
  const Body& body = block.body();
  Evaluator& evaluator = block.evaluator();
  const auto read = [&](Offsets offsets) {
    block.Fetch(offsets);
    std::vector<State> states(offsets.size());
    for (const OpId reduce : sweep.reduces) {
      size_t position = 0;
      for (const OpId leaf : body.Leaves(reduce)) {
        const Values elements = evaluator.Evaluate(body.operand(reduce, position++), offsets);
        for (size_t lane = 0; lane < offsets.size(); ++lane)
          states[lane].push_back(evaluator.ToState(leaf, elements[lane]));
      }
    }
    block.Write(sweep.writes, offsets);
    return states;
  };
  const auto write = [&](Offsets positions, std::span<const State> states) {
    size_t at = 0;
    for (const OpId reduce : sweep.reduces) {
      Indices offsets;
      for (const Index each : positions) offsets.push_back(ReducedOffset(block.code(), body, reduce, each));
      for (const OpId leaf : body.Leaves(reduce)) {
        Values values;
        for (const State& each : states) values.push_back(evaluator.FromState(leaf, each[at]));
        ++at;
        evaluator.Provide(leaf, offsets, values);
        absl::InlinedVector<HomeId, 2> homes;
        for (const HomeId each : sweep.reduced_writes) {
          if (block.home(each).op == leaf) homes.push_back(each);
        }
        block.WriteAsTeam(homes, offsets, sweep.fold.ends_in_whole_team ? sweep.fold.lanes : 1);
      }
    }
  };
  const native::Range& results = sweep.box.front();
  EmitFold(block, {sweep.fold, sweep.reduces, block.StartOf(results), results.extent, read, write});
}

}  // namespace hlofuse::emit
