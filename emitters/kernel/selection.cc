#include "hlofuse/emitters/kernel/selection.h"

#include <algorithm>

namespace hlofuse::emit {

Selection::Selection(Block& block, const native::TopK& top) : block_(block), code_(block.code()), top_(top) {
  for (const native::TopK::Array& each : top.arrays) {
    const ElementType type = block.body()[each.leaf].type();
    slots_.push_back(block.Shared(each.shared_at, type, native::SlotBits(type)));
  }
}

Index Selection::Mirrored(Index position) {
  return top_.keeps_end ? block_.algebra().Times(position, -1) + (top_.length - 1) : position;
}

Values Selection::Read(size_t array, Index row, Offsets positions) {
  Indices offsets;
  for (const Index each : positions)
    offsets.push_back(code_.OffsetOf(Indices{row, Mirrored(each)}, DimensionList{top_.rows, top_.length}));
  // Only rising offsets become one load.
  if (top_.keeps_end) std::ranges::reverse(offsets);
  Values values = block_.evaluator().Evaluate(block_.body().operand(top_.sort, array), offsets);
  if (top_.keeps_end) std::ranges::reverse(values);
  return values;
}

Value* Selection::Precedes(const Values& a, const Values& b) {
  const Values& left = top_.keeps_end ? b : a;
  const Values& right = top_.keeps_end ? a : b;
  Values arguments;
  for (size_t at = 0; at < top_.arrays.size(); ++at) arguments.insert(arguments.end(), {left[at], right[at]});
  return block_.evaluator().Call(top_.sort, arguments).front();
}

void Selection::WriteResults(Index row, Index first_slot, Index lane, int64_t team_size) {
  const Body& body = block_.body();
  IndexAlgebra& algebra = block_.algebra();
  const auto kept_or_given = [&](OpId id, Offsets offsets) {
    const auto array = std::ranges::find(top_.arrays, id, &native::TopK::Array::leaf);
    if (array == top_.arrays.end()) return body[id].is_input() ? block_.evaluator().Evaluate(id, offsets) : Values();
    Indices slots;
    for (const Index each : offsets)
      slots.push_back(algebra.Add(first_slot, Mirrored(algebra.Remainder(each, top_.length))));
    return Load(code_, slots_[static_cast<size_t>(array - top_.arrays.begin())], slots);
  };
  Evaluator evaluator(code_, block_.lowering(), body, kept_or_given);
  for (size_t number = 0; number < body.results().size(); ++number) {
    const OpId result = body.results()[number];
    const int64_t of_row = body[result].size / top_.rows;
    code_.StridedLoop(lane, team_size, of_row, 1, {}, [&](Offsets place, const Values&) {
      const Indices offset{algebra.Add(place.front(), row, of_row)};
      Store(code_, block_.Result(static_cast<int64_t>(number)), offset, evaluator.Evaluate(result, offset));
      return Values();
    });
  }
}

}  // namespace hlofuse::emit
