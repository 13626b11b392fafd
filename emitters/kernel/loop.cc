// Adjacent threads take adjacent vectors of a box.

#include <algorithm>

#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {
namespace {

Condition TileIsNeeded(Block& block, const native::Stage& stage) {
  IndexAlgebra& algebra = block.algebra();
  Condition condition;
  for (const native::Range& each : stage.unit_ranges) {
    const Index place_of_zero = algebra.Times(block.StartOf(each), -1);
    algebra.RequireBelow(each.wraps ? algebra.Remainder(place_of_zero, each.size) : place_of_zero, each.extent,
                         condition);
  }
  return condition;
}

class BoxWalker {
 public:
  BoxWalker(Block& block, const native::Stage& stage, absl::FunctionRef<void(Offsets)> visit)
      : block_(block), code_(block.code()), algebra_(block.algebra()), stage_(stage), visit_(visit) {
    for (const native::Range& each : stage.box) {
      extents_.push_back(each.extent);
      sizes_.push_back(each.size);
    }
    extents_.back() += stage.row_padding;
  }

  void Run() {
    const int64_t width = stage_.vector_width;
    if (stage_.team_size == 0) return Walk({}, block_.thread(), block_.thread_count(), ProductOf(extents_) / width);
    // A team's run is wholly inside the array or wholly outside it.
    const Index first = algebra_.Times(algebra_.Quotient(block_.thread(), stage_.team_size), stage_.team_run / width);
    Condition has_run = code_.Below(first, extents_.front() / width);
    const Indices coordinates = CoordinatesOf(first, has_run);
    code_.If(has_run, [&] {
      if (stage_.team_run == 1) return visit_(coordinates);
      Walk(first, algebra_.Remainder(block_.thread(), stage_.team_size), stage_.team_size, stage_.team_run / width);
    });
  }

 private:
  // A vector never straddles the end of a row, so its first element speaks for it.
  Indices CoordinatesOf(Index vector, Condition& is_inside) {
    Indices coordinates = algebra_.Delinearize(algebra_.Times(vector, stage_.vector_width), extents_);
    if (stage_.row_padding > 0) algebra_.RequireBelow(coordinates.back(), stage_.box.back().extent, is_inside);
    for (size_t d = 0; d < sizes_.size(); ++d) {
      coordinates[d] = algebra_.Add(coordinates[d], block_.StartOf(stage_.box[d]));
      if (stage_.box[d].wraps) coordinates[d] = algebra_.Remainder(coordinates[d], sizes_[d]);
      algebra_.RequireBelow(coordinates[d], sizes_[d], is_inside);
    }
    return coordinates;
  }

  void Walk(Index first, Index own, int64_t step, int64_t limit) {
    code_.StridedLoop(own, step, limit, stage_.unroll, {}, [&](std::span<const Index> turns, const Values&) {
      Indices vectors;
      for (const Index each : turns) vectors.push_back(algebra_.Add(first, each));
      Take(vectors, step);
      return Values();
    });
  }

  // All at once, so that their loads are in flight together. At a ragged edge they go one by one.
  void Take(const Indices& vectors, int64_t step) {
    std::vector<Indices> starts;
    std::vector<Condition> conditions(vectors.size());
    for (const Index each : vectors) starts.push_back(CoordinatesOf(each, conditions[starts.size()]));
    const auto together = [&] {
      Indices offsets;
      for (Indices& coordinates : starts) {
        for (int64_t lane = 0; lane < stage_.vector_width; ++lane, ++coordinates.back().constant)
          offsets.push_back(code_.OffsetOf(coordinates, sizes_));
      }
      visit_(offsets);
    };
    if (stage_.team_size > 0) return together();
    if (std::ranges::count(conditions, conditions.front()) == std::ssize(conditions))
      return code_.If(conditions.front(), together);
    code_.IfElse(Conjunction(conditions), together, [&] {
      code_.Loop(std::ssize(vectors), {}, [&](Index turn, const Values&) {
        Take({algebra_.Add(vectors.front(), turn, step)}, step);
        return Values();
      });
    });
  }

  Block& block_;
  Code& code_;
  IndexAlgebra& algebra_;
  const native::Stage& stage_;
  absl::FunctionRef<void(Offsets)> visit_;
  DimensionList extents_;
  DimensionList sizes_;
};

}  // namespace

void ForEachVector(Block& block, const native::Stage& stage, absl::FunctionRef<void(Offsets)> visit) {
  block.code().If(TileIsNeeded(block, stage), [&] { BoxWalker(block, stage, visit).Run(); });
}

void EmitLoop(Block& block, const native::Stage& stage) {
  ForEachVector(block, stage, [&](Offsets offsets) {
    block.Fetch(offsets);
    if (stage.team_run == 1) return block.WriteAsTeam(stage.writes, offsets, stage.team_size);
    block.Write(stage.writes, offsets);
  });
}

}  // namespace hlofuse::emit
