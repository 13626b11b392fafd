#include "hlofuse/emitters/kernel/fold.h"

#include <algorithm>
#include <utility>

#include "hlofuse/emitters/ir/gpu.h"

namespace hlofuse::emit {
namespace {

// A thread that works on several results has their states end to end.
class Folder {
 public:
  Folder(Block& block, const FoldJob& job)
      : block_(block),
        code_(block.code()),
        algebra_(block.algebra()),
        job_(job),
        fold_(job.fold),
        sizes_{fold_.shape.major, fold_.shape.middle, fold_.shape.minor},
        lane_(algebra_.Remainder(block.thread(), fold_.lanes)),
        team_(algebra_.Quotient(block.thread(), fold_.lanes)) {
    int64_t at = fold_.exchange_at;
    for (const OpId reduce : job.reduces) {
      for (Value* each : block.evaluator().InitialState(reduce)) initial_.push_back(each);
      for (const OpId leaf : block.body().Leaves(reduce)) {
        const ElementType type = native::AccumulatorType(block.body(), leaf);
        if (fold_.exchange_slots > 0) exchanges_.push_back(block.Shared(at, type, native::SlotBits(type)));
        at += native::SharedArrayBytes(fold_.exchange_slots, native::SlotBits(type));
      }
    }
  }

  void Run() {
    const int64_t passes = CeilDiv(job_.count, fold_.results_per_pass);
    code_.Loop(passes, {}, [&](Index pass, const Values&) {
      const Index first = algebra_.Times(pass, fold_.results_per_pass);
      fold_.shape.is_row ? FoldRows(first) : FoldColumns(first);
      if (passes > 1 && fold_.exchange_slots > 0) Barrier(block_.builder());
      return Values();
    });
  }

 private:
  Values Combine(std::span<Value* const> states, std::span<Value* const> others) {
    Values combined;
    while (combined.size() < states.size()) {
      for (const OpId reduce : job_.reduces) {
        const size_t leaves = block_.body().Leaves(reduce).size();
        for (Value* each : block_.evaluator().Combine(reduce, states.subspan(combined.size(), leaves),
                                                      others.subspan(combined.size(), leaves)))
          combined.push_back(each);
      }
    }
    return combined;
  }

  // Among the threads of a warp whose numbers differ only in the bits from `least` up to but not including `limit`.
  Values CombineInWarp(Values states, int64_t least, int64_t limit) {
    for (int64_t distance = std::min(limit, kWarpSize) / 2; distance >= least; distance /= 2) {
      Values others;
      for (Value* each : states) others.push_back(Shuffle(block_.builder(), each, distance));
      states = Combine(states, others);
    }
    return states;
  }

  // A state is `stride` slots after the one before.
  void Publish(const Values& states, Index slot, int64_t stride) {
    for (size_t at = 0; at < states.size(); ++at) {
      const Index own = slot + stride * static_cast<int64_t>(at / initial_.size());
      Store(code_, exchanges_[at % initial_.size()], {&own, 1}, {&states[at], 1});
    }
  }

  Values Collect(size_t values, Index slot, int64_t stride) {
    Values states;
    for (size_t at = 0; at < values; ++at) {
      const Index own = slot + stride * static_cast<int64_t>(at / initial_.size());
      states.push_back(Load(code_, exchanges_[at % initial_.size()], {&own, 1}).front());
    }
    return states;
  }

  // The vectors that start at these coordinates, end to end.
  std::vector<State> ReadVectors(std::span<const Index> turns, absl::FunctionRef<Indices(Index)> coordinates_of) {
    Indices offsets;
    for (const Index turn : turns) {
      Indices coordinates = coordinates_of(turn);
      for (int64_t lane = 0; lane < fold_.vector_width; ++lane, ++coordinates.back().constant)
        offsets.push_back(code_.OffsetOf(coordinates, sizes_));
    }
    return job_.read(offsets);
  }

  Condition Owns(Index local, int64_t results) {
    Condition condition = code_.Below(local, job_.count);
    algebra_.RequireBelow(algebra_.Add(job_.first, local), results, condition);
    return condition;
  }

  // A team of threads for each row.
  void FoldRows(Index first) {
    const Index local = algebra_.Add(first, team_);
    const Index row = algebra_.Add(job_.first, local);
    Condition is_mine = Owns(local, fold_.shape.middle);
    State state = code_.If(is_mine, initial_, [&] {
      return code_.Loop(fold_.shape.major, initial_, [&](Index batch, const State& before) {
        const auto start = [&](Index vector) {
          return Indices{batch, row, algebra_.Times(vector, fold_.vector_width)};
        };
        const auto turn = [&](std::span<const Index> vectors, State so_far) {
          for (const State& each : ReadVectors(vectors, start)) so_far = Combine(so_far, each);
          return so_far;
        };
        return code_.StridedLoop(lane_, fold_.lanes, fold_.shape.minor / fold_.vector_width, fold_.unroll, before,
                                 turn);
      });
    });
    state = CombineInWarp(state, 1, fold_.lanes);
    if (const int64_t warps = fold_.lanes / kWarpSize; warps > 1) {
      code_.If(code_.Below(algebra_.Remainder(block_.thread(), kWarpSize), 1),
               [&] { Publish(state, algebra_.Quotient(block_.thread(), kWarpSize), 0); });
      Barrier(block_.builder());
      state = CombineInWarp(Collect(state.size(), algebra_.Add(algebra_.Remainder(lane_, warps), team_, warps), 0), 1,
                            warps);
    }
    if (!fold_.ends_in_whole_team) algebra_.RequireBelow(lane_, 1, is_mine);
    code_.If(is_mine, [&] { job_.write({&row, 1}, {&state, 1}); });
  }

  // A thread has a vector of columns, and the teams take turns at the rows.
  void FoldColumns(Index first) {
    const Index across = algebra_.Times(lane_, fold_.vector_width);
    const Index local = algebra_.Add(first, across);
    const Index column = algebra_.Add(job_.first, local);
    Condition is_mine = Owns(local, fold_.shape.major * fold_.shape.minor);
    algebra_.RequireBelow(across, fold_.results_per_pass, is_mine);
    Values initial;
    for (int64_t lane = 0; lane < fold_.vector_width; ++lane)
      initial.insert(initial.end(), initial_.begin(), initial_.end());

    Values states = code_.If(is_mine, initial, [&] {
      const Indices kept = algebra_.Delinearize(column, DimensionList{fold_.shape.major, fold_.shape.minor});
      const auto turn = [&](std::span<const Index> rows, Values so_far) {
        Values read;
        for (const State& each : ReadVectors(rows, [&](Index row) { return Indices{kept[0], row, kept[1]}; })) {
          read.insert(read.end(), each.begin(), each.end());
          if (read.size() == so_far.size()) so_far = Combine(so_far, std::exchange(read, {}));
        }
        return so_far;
      };
      return code_.StridedLoop(team_, block_.thread_count() / fold_.lanes, fold_.shape.middle, fold_.unroll, initial,
                               turn);
    });
    states = CombineInWarp(states, fold_.lanes, kWarpSize);

    const int64_t group_size = std::max(kWarpSize, fold_.lanes);
    const int64_t groups = block_.thread_count() / group_size;
    const auto slot_of = [&](Index group) { return algebra_.Add(lane_, group, fold_.lanes * fold_.vector_width); };
    if (groups > 1) {
      code_.If(code_.Below(algebra_.Remainder(block_.thread(), group_size), fold_.lanes),
               [&] { Publish(states, slot_of(algebra_.Quotient(block_.thread(), group_size)), fold_.lanes); });
      Barrier(block_.builder());
    }
    algebra_.RequireBelow(team_, 1, is_mine);
    code_.If(is_mine, [&] {
      const Values totals = code_.Loop(groups - 1, states, [&](Index group, const Values& so_far) {
        return Combine(so_far, Collect(so_far.size(), slot_of(group + 1), fold_.lanes));
      });
      Indices columns;
      std::vector<State> results;
      for (const auto* at = totals.begin(); at != totals.end(); at += initial_.size()) {
        columns.push_back(column + std::ssize(results));
        results.emplace_back(at, at + initial_.size());
      }
      job_.write(columns, results);
    });
  }

  Block& block_;
  Code& code_;
  IndexAlgebra& algebra_;
  const FoldJob& job_;
  const native::Fold& fold_;
  DimensionList sizes_;
  Index lane_;
  Index team_;
  State initial_;
  std::vector<MemRef> exchanges_;
};

}  // namespace

void EmitFold(Block& block, const FoldJob& job) { Folder(block, job).Run(); }

}  // namespace hlofuse::emit
