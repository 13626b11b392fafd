// Shares out a part's outputs among as few stages as their order allows.

#include <algorithm>
#include <tuple>
#include <utility>

#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/native/scans.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::native {
namespace {

constexpr size_t kUsualStages = 3;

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
  return found && body[found].link_count <= kTuning.most_concatenated_operands ? found : OpId();
}

class StageFormer {
 public:
  StageFormer(Draft& draft, PartDraft& part) : draft_(draft), body_(draft.body), part_(part) {}

  void Run(std::span<const StageOutput*> outputs) {
    // Reductions and kept values fix the stages. The rest join those where they can, the latest first.
    std::ranges::sort(outputs, {}, [](const StageOutput* each) {
      const int rank = each->kind == StageOutput::Kind::kReduce ? 0 : each->read_in_part ? 1 : 2;
      return std::tuple(rank, -each->level, each->op);
    });
    part_.part.stages.reserve(std::min(outputs.size(), kUsualStages));
    part_.work.reserve(part_.part.stages.capacity());
    for (const StageOutput* each : outputs) Add(*each, StageFor(*each));
    const StageOutput& only = *outputs.front();
    if (outputs.size() == 1 && only.kind == StageOutput::Kind::kElements && only.level == 0 && !only.concatenate) {
      if (const OpId hero = OnlyConcatenate(body_, only.op)) {
        part_.part.stages.front().emitter = Emitter::kConcatenate;
        part_.part.stages.front().hero = hero;
      }
    }
  }

 private:
  bool CanJoin(const StageOutput& output, const Stage& stage, const Work& work) const {
    if (output.kind == StageOutput::Kind::kScan || stage.emitter == Emitter::kScan ||
        work.elements != draft_.LoopSize(output))
      return false;
    if (output.kind == StageOutput::Kind::kScatter || stage.emitter == Emitter::kScatter) {
      return output.kind == StageOutput::Kind::kScatter && stage.emitter == Emitter::kScatter &&
             work.level >= output.level && body_.operand(output.op, 1) == body_.operand(stage.hero, 1);
    }
    if (output.kind == StageOutput::Kind::kReduce)
      return work.level == output.level && stage.fold.shape == body_[output.op].reduction;
    const bool uses_shared_memory =
        output.level > 0 || output.read_in_part || output.kind == StageOutput::Kind::kSpread;
    return (output.read_in_part ? work.level == output.level : work.level >= output.level) &&
           (work.is_contiguous || !uses_shared_memory);
  }

  // Keeps the stages in order of level.
  Stage& StageFor(const StageOutput& output) {
    std::vector<Stage>& stages = part_.part.stages;
    for (size_t at = 0; at < stages.size(); ++at) {
      if (CanJoin(output, stages[at], part_.work[at])) return stages[at];
    }
    Stage stage{.emitter = output.kind == StageOutput::Kind::kScatter ? Emitter::kScatter : Emitter::kLoop,
                .hero = output.op};
    Work work{.level = output.level, .elements = draft_.LoopSize(output)};
    if (output.kind == StageOutput::Kind::kScan) {
      const int64_t length = AsScan(body_, output.op)->length;
      stage.emitter = Emitter::kScan;
      stage.fold.shape = {true, 1, work.elements / length, length};
      work.is_contiguous = false;  // Its threads do not read the operand in step.
    } else if (output.kind == StageOutput::Kind::kReduce) {
      stage.emitter = Emitter::kReduction;
      stage.fold.shape = *body_[output.op].reduction;
      const ReductionDimensions& shape = stage.fold.shape;
      const int64_t runs = !shape.is_row ? shape.major : shape.major == 1 ? shape.middle : 1;
      work.is_contiguous = runs % part_.partitions == 0;
    }
    const auto at = std::ranges::upper_bound(part_.work, output.level, {}, &Work::level) - part_.work.begin();
    part_.work.insert(part_.work.begin() + at, work);
    return *stages.insert(stages.begin() + at, std::move(stage));
  }

  void Add(const StageOutput& output, Stage& stage) {
    switch (output.kind) {
      case StageOutput::Kind::kWindow:
      case StageOutput::Kind::kScatter:
        stage.writes.push_back(draft_.buffers.Add(
            {.op = output.looped, .place = Place::kWindow, .at = output.results.front(), .owner = output.op}));
        return;
      case StageOutput::Kind::kSpread: {
        const BufferId accumulator = AddSharedBuffer(draft_, part_,
                                                     {.op = output.looped,
                                                      .place = Place::kAccumulator,
                                                      .owner = output.op,
                                                      .slot_bits = SlotBits(AccumulatorType(body_, output.op))});
        stage.writes.push_back(accumulator);
        const ReductionDimensions& shape = *body_[output.op].reduction;
        part_.part.spreads.push_back({.accumulator = accumulator, .width = shape.is_row ? 1 : shape.minor});
        return AddBuffers(output, part_.part.spreads.back().writes);
      }
      case StageOutput::Kind::kReduce:
        stage.reduces.push_back(output.op);
        return AddBuffers(output, stage.reduced_writes);
      case StageOutput::Kind::kElements:
      case StageOutput::Kind::kScan:
        return AddBuffers(output, stage.writes);
    }
  }

  void AddBuffers(const StageOutput& output, absl::InlinedVector<BufferId, 2>& writes) {
    for (const int64_t number : output.results) writes.push_back(draft_.buffers.Add({.op = output.op, .at = number}));
    if (output.concatenate) {
      writes.push_back(draft_.buffers.Add(
          {.op = output.op, .place = Place::kWindow, .at = output.concatenated_result, .owner = output.concatenate}));
    }
    if (!output.read_in_part && !output.read_by_epilogue) return;
    for (const OpId leaf : body_.Leaves(output.op)) {
      Buffer buffer{.op = leaf, .place = Place::kShared, .any_index = true, .slot_bits = SlotBits(body_[leaf].type())};
      if (output.read_in_part) writes.push_back(AddSharedBuffer(draft_, part_, buffer));
      buffer.place = Place::kScratch;
      if (output.read_by_epilogue) writes.push_back(draft_.buffers.Add(buffer));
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

BufferId AddSharedBuffer(Draft& draft, PartDraft& part, Buffer buffer) {
  return part.shared.emplace_back(draft.buffers.Add(std::move(buffer)));
}

void FormStages(Draft& draft, PartDraft& part, std::span<const StageOutput*> outputs) {
  StageFormer(draft, part).Run(outputs);
}

}  // namespace hlofuse::native
