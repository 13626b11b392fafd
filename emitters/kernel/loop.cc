// Adjacent threads take adjacent vectors of a box.

#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {
namespace {

Condition TileIsNeeded(Block& block, const native::Sweep& sweep) {
  IndexAlgebra& algebra = block.algebra();
  Condition condition;
  for (const native::Range& each : sweep.unit_ranges) {
    const Index place_of_zero = algebra.Times(block.StartOf(each), -1);
    algebra.RequireBelow(each.wraps ? algebra.Remainder(place_of_zero, each.size) : place_of_zero, each.extent,
                         condition);
  }
  return condition;
}

}  // namespace

void ForEachVector(Block& block, const native::Sweep& sweep, absl::FunctionRef<void(Offsets)> visit) {
  Code& code = block.code();
  IndexAlgebra& algebra = block.algebra();
  DimensionList extents;
  DimensionList sizes;
  for (const native::Range& each : sweep.box) {
    extents.push_back(each.extent);
    sizes.push_back(each.size);
  }
  extents.back() += sweep.row_padding;
  const auto turn = [&](Index vector, const Values&) {
    // A vector never straddles the end of a row, so its first element speaks for it.
    Indices coordinates = algebra.Delinearize(algebra.Times(vector, sweep.vector_width), extents);
    Condition is_inside;
    if (sweep.row_padding > 0) algebra.RequireBelow(coordinates.back(), sweep.box.back().extent, is_inside);
    for (size_t d = 0; d < sizes.size(); ++d) {
      coordinates[d] = algebra.Add(coordinates[d], block.StartOf(sweep.box[d]));
      if (sweep.box[d].wraps) coordinates[d] = algebra.Remainder(coordinates[d], sizes[d]);
      algebra.RequireBelow(coordinates[d], sizes[d], is_inside);
    }
    code.If(is_inside, [&] {
      Indices offsets;
      for (int64_t lane = 0; lane < sweep.vector_width; ++lane, ++coordinates.back().constant)
        offsets.push_back(code.OffsetOf(coordinates, sizes));
      visit(offsets);
    });
    return Values();
  };
  code.If(TileIsNeeded(block, sweep), [&] {
    code.StridedLoop(block.thread(), block.thread_count(), ProductOf(extents) / sweep.vector_width, {}, turn);
  });
}

void EmitLoop(Block& block, const native::Sweep& sweep) {
  ForEachVector(block, sweep, [&](Offsets offsets) {
    block.Fetch(offsets);
    block.Write(sweep.writes, offsets);
  });
}

}  // namespace hlofuse::emit
