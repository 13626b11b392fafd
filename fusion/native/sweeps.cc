// Shares out a part's sinks among as few sweeps as their order allows.

#include <algorithm>
#include <tuple>
#include <utility>

#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::native {
namespace {

constexpr size_t kUsualSweeps = 3;
constexpr size_t kMaxHeroOperands = 4;  // A thread holds an element of each.

// The one concatenate that an op's elements are in step with, or none.
OpId OnlyConcatenate(const Body& body, OpId root) {
  if (!body.has_concatenates()) return {};
  IdVector<OpId, uint8_t> in_step(root.index() + 1);
  in_step[root] = 1;
  OpId found;
  for (const OpId id : in_step.ids() | std::views::reverse) {
    if (in_step[id] == 0) continue;
    if (body[id].opcode == Opcode::kConcatenate && std::exchange(found, id)) return {};
    for (const Link& each : body.links(id)) in_step[each.operand] |= each.in_step ? 1 : 0;
  }
  return found && body[found].link_count <= kMaxHeroOperands ? found : OpId();
}

class SweepFormer {
 public:
  SweepFormer(Draft& draft, PartDraft& part) : draft_(draft), body_(draft.body), part_(part) {}

  void Run(std::span<const Sink*> sinks) {
    // Reductions and kept values fix the sweeps. The rest join those where they can, the latest first.
    std::ranges::sort(sinks, {}, [](const Sink* each) {
      const int rank = each->kind == Sink::Kind::kReduce ? 0 : each->read_in_part ? 1 : 2;
      return std::tuple(rank, -each->level, each->op);
    });
    part_.part.sweeps.reserve(std::min(sinks.size(), kUsualSweeps));
    part_.work.reserve(part_.part.sweeps.capacity());
    for (const Sink* each : sinks) Add(*each, SweepFor(*each));
    const Sink& only = *sinks.front();
    if (sinks.size() == 1 && only.kind == Sink::Kind::kElements && only.level == 0) {
      if (const OpId hero = OnlyConcatenate(body_, only.op)) {
        part_.part.sweeps.front().emitter = Emitter::kConcatenate;
        part_.part.sweeps.front().hero = hero;
      }
    }
  }

 private:
  bool CanJoin(const Sink& sink, const Sweep& sweep, const Work& work) const {
    if (work.elements != draft_.LoopSize(sink)) return false;
    if (sink.kind == Sink::Kind::kReduce)
      return work.level == sink.level && sweep.fold.shape == body_[sink.op].reduction;
    const bool uses_shared_memory = sink.level > 0 || sink.read_in_part || sink.kind == Sink::Kind::kSpread;
    return (sink.read_in_part ? work.level == sink.level : work.level >= sink.level) &&
           (work.is_contiguous || !uses_shared_memory);
  }

  // Keeps the sweeps in order of level.
  Sweep& SweepFor(const Sink& sink) {
    std::vector<Sweep>& sweeps = part_.part.sweeps;
    for (size_t at = 0; at < sweeps.size(); ++at) {
      if (CanJoin(sink, sweeps[at], part_.work[at])) return sweeps[at];
    }
    Sweep sweep{.emitter = sink.kind == Sink::Kind::kScatter ? Emitter::kScatter : Emitter::kLoop, .hero = sink.op};
    Work work{.level = sink.level, .elements = draft_.LoopSize(sink)};
    if (sink.kind == Sink::Kind::kReduce) {
      sweep.emitter = Emitter::kReduction;
      sweep.fold.shape = *body_[sink.op].reduction;
      const ReductionDimensions& shape = sweep.fold.shape;
      const int64_t runs = !shape.is_row ? shape.major : shape.major == 1 ? shape.middle : 1;
      work.is_contiguous = runs % part_.granules == 0;
    }
    const auto at = std::ranges::upper_bound(part_.work, sink.level, {}, &Work::level) - part_.work.begin();
    part_.work.insert(part_.work.begin() + at, work);
    return *sweeps.insert(sweeps.begin() + at, std::move(sweep));
  }

  void Add(const Sink& sink, Sweep& sweep) {
    switch (sink.kind) {
      case Sink::Kind::kWindow:
      case Sink::Kind::kScatter:
        sweep.writes.push_back(draft_.homes.Add(
            {.op = sink.looped, .place = Place::kWindow, .at = sink.results.front(), .owner = sink.op}));
        return;
      case Sink::Kind::kSpread: {
        const HomeId accumulator = AddSharedHome(draft_, part_,
                                                 {.op = sink.looped,
                                                  .place = Place::kAccumulator,
                                                  .owner = sink.op,
                                                  .slot_bits = SlotBits(AccumulatorType(body_, sink.op))});
        sweep.writes.push_back(accumulator);
        const ReductionDimensions& shape = *body_[sink.op].reduction;
        part_.part.spreads.push_back({.accumulator = accumulator, .width = shape.is_row ? 1 : shape.minor});
        return AddHomes(sink, part_.part.spreads.back().writes);
      }
      case Sink::Kind::kReduce:
        sweep.reduces.push_back(sink.op);
        return AddHomes(sink, sweep.reduced_writes);
      case Sink::Kind::kElements:
        return AddHomes(sink, sweep.writes);
    }
  }

  void AddHomes(const Sink& sink, absl::InlinedVector<HomeId, 2>& writes) {
    for (const int64_t number : sink.results) writes.push_back(draft_.homes.Add({.op = sink.op, .at = number}));
    if (!sink.read_in_part && !sink.read_by_tail) return;
    for (const OpId leaf : body_.Leaves(sink.op)) {
      Home home{.op = leaf, .place = Place::kShared, .any_index = true, .slot_bits = SlotBits(body_[leaf].type())};
      if (sink.read_in_part) writes.push_back(AddSharedHome(draft_, part_, home));
      home.place = Place::kScratch;
      if (sink.read_by_tail) writes.push_back(draft_.homes.Add(home));
    }
  }

  Draft& draft_;
  const Body& body_;
  PartDraft& part_;
};

}  // namespace

ElementType AccumulatorType(const Body& body, OpId leaf) {
  const Op& op = body[leaf];
  return IsNarrowFloat(op.type()) && SimpleCombiner(body.module(), *op.instruction) ? ElementType::kF32 : op.type();
}

HomeId AddSharedHome(Draft& draft, PartDraft& part, Home home) {
  return part.shared.emplace_back(draft.homes.Add(std::move(home)));
}

void FormSweeps(Draft& draft, PartDraft& part, std::span<const Sink*> sinks) { SweepFormer(draft, part).Run(sinks); }

}  // namespace hlofuse::native
