// Adjacent threads take adjacent vectors of a box.

#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {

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
  code.StridedLoop(block.thread(), block.thread_count(), ProductOf(extents) / sweep.vector_width, {}, turn);
}

void EmitLoop(Block& block, const native::Sweep& sweep) {
  ForEachVector(block, sweep, [&](Offsets offsets) {
    block.Fetch(offsets);
    block.Write(sweep.writes, offsets);
  });
}

}  // namespace hlofuse::emit
