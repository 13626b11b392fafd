#include "hlofuse/fusion/native/blueprint_text.h"

#include <utility>

#include "absl/strings/str_join.h"

#include "hlofuse/fusion/native/blueprint_verifier.h"
#include "hlofuse/fusion/native/kernel_matcher.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::native {
namespace {

class BlueprintPrinter {
 public:
  explicit BlueprintPrinter(const KernelPlan& plan)
      : plan_(plan), body_(plan.lowering->body), blueprint_(plan.lowering->blueprint) {}

  std::string Run() && {
    text_ = Concat(plan_.threads_per_block, " threads, ", plan_.shared_memory_bytes, " bytes shared, ",
                   plan_.scratch_bytes, " bytes scratch\n");
    for (const Part& each : blueprint_.parts) {
      text_ += Concat("part: blocks=", each.block_count, " tiles=", absl::StrJoin(each.grid, "x"),
                      each.epilogue == Part::kNoEpilogue ? "" : Concat(" then=epilogue", each.epilogue), "\n");
      each.stages.empty() ? AddThreadsOfLoop(*blueprint_.recurrence) : AddStages(each);
    }
    if (const std::optional<TopK>& top = blueprint_.top_k) {
      text_ += Concat(
          "top-k: ", top->keeps_end ? "last=" : "first=", top->count, " rows=", top->rows, "x", top->length,
          top->team_size > 0 ? Concat(" team=", top->team_size) : Concat(" blocks_per_row=", top->blocks_per_row),
          " vector=", top->vector_width, "\n");
    }
    if (const std::optional<Segments>& segments = blueprint_.segments) {
      text_ += Concat("segments: blocks=", segments->blocks(), " [", segments->of_block, "/", segments->count,
                      "] updates=", segments->updates, " unroll=", segments->unroll, "\n");
      for (const Segments::Total& each : segments->totals)
        text_ += Concat("    reduce ", NameOf(each.scatter), " (shared at ", each.shared_at, ")\n");
    }
    if (const std::optional<LongScan>& scan = blueprint_.long_scan) {
      text_ +=
          Concat("scan across blocks: ", NameOf(scan->totals), " rows=", scan->rows, "x", scan->kept,
                 " tiles_of_row=", scan->tiles_of_row, " vector=", scan->vector_width, " unroll=", scan->turns, "\n");
    }
    if (const std::optional<Pairs>& pairs = blueprint_.pairs) {
      text_ += Concat("all pairs: threads along ", pairs->thread_axis, ", [", pairs->turns, "/", pairs->loop_axis,
                      "] in a loop\n");
      for (const Pairs::Sum& each : pairs->sums)
        text_ += Concat("    reduce ", NameOf(each.reduce), " from ", NameOf(each.source), " partials=", each.partials,
                        "\n");
      AddBuffers("write", pairs->results);
    }
    for (size_t number = 0; number < blueprint_.epilogues.size(); ++number) {
      text_ += Concat("epilogue", number, ": in the last block to arrive\n");
      AddStages(blueprint_.epilogues[number]);
    }
    return std::move(text_);
  }

 private:
  std::string NameOf(OpId id) const {
    const Op& op = body_[id];
    return Concat(op.instruction->name(), op.opcode == Opcode::kGetTupleElement ? Concat("#", op.number) : "");
  }

  std::string PlaceOf(const Buffer& buffer) const {
    switch (buffer.place) {
      case Place::kResult:
      case Place::kWindow: {
        const OpId old = blueprint_.overwritten[static_cast<size_t>(buffer.at)];
        return Concat(buffer.place == Place::kWindow ? "window of " : "", "result ", buffer.at,
                      old ? Concat(", over ", NameOf(old)) : "");
      }
      case Place::kScratch:
        return Concat("scratch at ", buffer.at);
      case Place::kShared:
        return Concat("shared at ", buffer.at);
      case Place::kAccumulator:
        return Concat("accumulator of ", NameOf(buffer.owner), " at ", buffer.at);
      case Place::kRegisters:
        break;
    }
    return "registers";
  }

  void AddBuffers(std::string_view verb, std::span<const BufferId> buffers) {
    for (const BufferId id : buffers) {
      const Buffer& each = blueprint_.buffers[id];
      text_ += Concat("    ", verb, " ", NameOf(each.op), " (", PlaceOf(each), ")\n");
    }
  }

  static void AppendRange(std::string* out, const Range& range) {
    *out += Concat(range.extent, "/", range.size, range.offset == 0 ? "" : Concat(" from ", range.offset),
                   range.wraps ? " wrapping" : "");
  }

  static std::string Describe(const Fold& fold) {
    const ReductionDimensions& shape = fold.shape;
    return Concat(shape.is_row ? "rows=" : "columns=", shape.major, "x", shape.middle, "x", shape.minor,
                  " team=", fold.lanes);
  }

  std::string DescribeTrips(const Recurrence& loop) const {
    return Concat("rows=", loop.rows,
                  loop.test ? Concat(" while=", NameOf(loop.test)) : Concat(" trips=", *body_.loop()->trips));
  }

  void AddThreadsOfLoop(const Recurrence& loop) {
    text_ += Concat("  each trip, a thread to a row: ", DescribeTrips(loop), " unroll=", loop.unroll, "\n");
    for (const Recurrence::State& each : loop.states)
      text_ +=
          Concat("    write ", NameOf(each.carried.next), " (registers", each.row.is_split ? "" : " of every thread",
                 each.row.is_split && each.row.run * loop.rows < body_[each.carried.state].size
                     ? Concat(", runs of ", each.row.run)
                     : "",
                 ")\n");
    for (const Recurrence::Window& each : loop.stacks) AddBuffers("write", {&each.buffer, 1});
  }

  void AddStages(const Part& part) {
    for (const Bins& each : part.bins) text_ += Concat("  bins at ", each.at, " copies=", each.copies, "\n");
    for (const Stage& stage : part.stages) {
      if (const std::optional<Recurrence>& loop = blueprint_.recurrence) {
        const auto at = static_cast<size_t>(&stage - part.stages.data());
        if (at == loop->first_test_stage) text_ += Concat(" each trip: ", DescribeTrips(*loop), "\n");
        if (at == loop->first_end_stage) text_ += " after the trips\n";
      }
      text_ += Concat(stage.waits ? "  barrier\n  " : "  ", Name(stage.emitter), " [",
                      absl::StrJoin(stage.box, ", ", AppendRange), "] vector=", stage.vector_width,
                      stage.unroll > 1 ? Concat(" unroll=", stage.unroll) : "",
                      stage.team_size > 0 ? Concat(" team=", stage.team_size) : "",
                      stage.folded().empty() ? "" : " " + Describe(stage.fold), "\n");
      AddBuffers("read", stage.reads);
      AddBuffers("write", stage.writes);
      AddBuffers("reduce", stage.reduced_writes);
    }
    for (const Spread& spread : part.spreads) {
      text_ += Concat("  across blocks width=", spread.width, " levels=", spread.levels.size(), "\n");
      AddBuffers("reduce", spread.writes);
    }
  }

  const KernelPlan& plan_;
  const Body& body_;
  const Blueprint& blueprint_;
  std::string text_;
};

}  // namespace

std::string PrintBlueprint(const KernelPlan& plan) { return BlueprintPrinter(plan).Run(); }

absl::StatusOr<std::string> PrintBlueprints(const Module& module, const Device& device) {
  std::string text;
  KernelMatcher matcher(module, device);
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const InstructionId id : module[launcher.computation].ids()) {
      const InstructionView instruction(module, {launcher.computation, id});
      if (!matcher.NeedsKernel(instruction)) continue;
      Matched matched;
      absl::Status status = matcher.Lower(instruction, matched);
      if (status.ok()) status = VerifyBlueprint(matched.plan);
      if (!status.ok()) return status;
      text += Concat(instruction->name(), ": ", PrintBlueprint(matched.plan));
    }
  }
  return text;
}

}  // namespace hlofuse::native
