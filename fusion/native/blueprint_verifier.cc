#include "hlofuse/fusion/native/blueprint_verifier.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/native/folds.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::native {
namespace {

class BlueprintVerifier {
 public:
  explicit BlueprintVerifier(const KernelPlan& plan)
      : plan_(plan),
        body_(plan.lowering->body),
        blueprint_(plan.lowering->blueprint),
        result_is_written_(body_.results().size()),
        in_scratch_(blueprint_.buffers.size()) {}

  absl::Status Run() && {
    int64_t blocks = 0;
    for (const Part& each : blueprint_.parts) {
      blocks += each.block_count;
      each.stages.empty() ? CheckThreadsOfLoop(each) : CheckPart(each, /*is_epilogue=*/false);
    }
    for (const Part& each : blueprint_.epilogues) CheckPart(each, /*is_epilogue=*/true);
    const OpId first = body_.results().front();
    Require(blocks == 0 || blocks == plan_.block_count(), first, "is launched with other blocks than its parts have");
    if (blueprint_.top_k || blueprint_.segments || blueprint_.long_scan || blueprint_.pairs)
      result_is_written_.assign(result_is_written_.size(), true);
    for (size_t at = 0; at < result_is_written_.size(); ++at) {
      const OpId result = body_.results()[at];
      Require(result_is_written_[at] || body_[result].size == 0 || blueprint_.overwritten[at], result,
              "is a result that no stage writes");
    }
    return std::move(status_);
  }

 private:
  // Shared memory, between two counts of barriers.
  struct Use {
    OpId op;
    int64_t at;
    int64_t bytes;
    int first;
    int last;
  };
  struct Written {
    const Stage* stage;
    size_t use;
  };

  void Require(bool holds, OpId op, std::string_view fault) {
    if (!holds && status_.ok())
      status_ = absl::InternalError(Concat("the blueprint is wrong: '", body_[op].instruction->name(), "' ", fault));
  }

  void CheckThreadsOfLoop(const Part& part) {
    const Recurrence& loop = *blueprint_.recurrence;
    Require(part.block_count * plan_.threads_per_block >= loop.rows, loop.states.front().carried.state,
            "has rows that no thread takes");
    for (const Recurrence::Window& each : loop.stacks)
      result_is_written_[static_cast<size_t>(blueprint_.buffers[each.buffer].at)] = true;
    for (const Recurrence::State& each : loop.states) {
      Require(!each.row.is_split || body_[each.carried.state].size % loop.rows == 0, each.carried.state,
              "is not whole rows");
      for (size_t at = 0; at < result_is_written_.size(); ++at)
        result_is_written_[at] = result_is_written_[at] || body_.results()[at] == each.carried.state;
    }
  }

  void CheckPart(const Part& part, bool is_epilogue) {
    written_.clear();
    uses_.clear();
    barriers_ = 0;
    const OpId hero = part.stages.front().hero;
    Require(part.block_count == CeilDiv(part.tile_count(), part.tiles_per_block), hero,
            "has tiles that no block takes");
    Require(part.epilogue == Part::kNoEpilogue || part.epilogue < blueprint_.epilogues.size(), hero,
            "has an epilogue that does not exist");
    for (const Bins& each : part.bins)
      Claim(hero, each.at, SharedBytesOf(each, body_[blueprint_.buffers[each.window].owner]));
    for (const Stage& stage : part.stages) {
      barriers_ += stage.waits ? 1 : 0;
      CheckShape(part, stage);
      for (const BufferId each : stage.reads) Read(each, stage, is_epilogue);
      for (const BufferId each : stage.writes) Write(each, stage);
      for (const BufferId each : stage.reduced_writes) Write(each, stage);
      if (stage.fold.exchange_slots > 0)
        Claim(stage.hero, stage.fold.exchange_at, ExchangeBytes(body_, stage.fold, stage.folded()));
    }
    for (const Spread& spread : part.spreads) {
      const auto found = written_.find(spread.accumulator);
      Require(found != written_.end(), blueprint_.buffers[spread.accumulator].owner, "has nothing to add up");
      if (found != written_.end())
        std::tie(uses_[found->second.use].first, uses_[found->second.use].last) = std::pair(0, barriers_);
      for (const BufferId each : spread.writes) Write(each, part.stages.back());
    }
    CheckOverlaps();
  }

  void CheckShape(const Part& part, const Stage& stage) {
    const int64_t run = stage.reduces.empty() ? stage.box.back().extent : stage.fold.shape.minor;
    Require(run % stage.vector_width == 0, stage.hero, "has vectors that straddle a row");
    for (const Range& each : stage.box) {
      const int64_t tiles = each.step == 0                 ? 1
                            : each.axis < part.grid.size() ? part.grid[each.axis]
                                                           : part.tile_count();
      const bool may_be_a_halo = std::ranges::none_of(
          stage.writes, [&](BufferId id) { return blueprint_.buffers[id].place != Place::kShared; });
      Require((may_be_a_halo && stage.reduces.empty()) || (tiles - 1) * each.step + each.extent >= each.size,
              stage.hero, "has elements that no tile covers");
    }
  }

  static int64_t TeamOf(const Stage& stage) { return stage.reduces.empty() ? stage.team_size : stage.fold.lanes; }

  void Read(BufferId id, const Stage& stage, bool is_epilogue) {
    const Buffer& buffer = blueprint_.buffers[id];
    if (buffer.place == Place::kScratch)
      return Require(is_epilogue && in_scratch_[id] != 0, buffer.op, "is read from scratch memory before it is there");
    const auto found = written_.find(buffer.same_memory ? buffer.same_memory : id);
    Require(found != written_.end(), buffer.op, "is read before it is written");
    if (found == written_.end()) return;
    const Stage& writer = *found->second.stage;
    if (buffer.place == Place::kRegisters) {
      const bool is_same_vector = buffer.any_index || writer.vector_width == stage.vector_width;
      return Require(TeamOf(writer) == TeamOf(stage) && is_same_vector, buffer.op, "is in another thread's registers");
    }
    Use& use = uses_[found->second.use];
    Require(use.first < barriers_, buffer.op, "is read from shared memory with no barrier since it was written");
    use.last = barriers_;
  }

  void Write(BufferId id, const Stage& stage) {
    const Buffer& buffer = blueprint_.buffers[id];
    if (buffer.place == Place::kResult || buffer.place == Place::kWindow) {
      result_is_written_[static_cast<size_t>(buffer.at)] = true;
    } else if (buffer.place == Place::kScratch) {
      in_scratch_[id] = 1;
      Require(buffer.at + body_[buffer.op].size * buffer.slot_bits / 8 <= plan_.scratch_bytes, buffer.op,
              "lies outside the scratch memory");
    } else {
      written_[id] = {&stage, uses_.size()};
      if (buffer.place != Place::kRegisters) Claim(buffer.op, buffer.at, SharedBytesOf(buffer));
    }
  }

  void Claim(OpId op, int64_t at, int64_t bytes) {
    Require(at % kVectorBytes == 0 && at + bytes <= plan_.shared_memory_bytes, op, "lies outside the shared memory");
    uses_.push_back({op, at, bytes, barriers_, barriers_});
  }

  void CheckOverlaps() {
    std::ranges::sort(uses_, {}, &Use::first);
    std::vector<Use> live;
    for (const Use& use : uses_) {
      std::erase_if(live, [&](const Use& each) { return each.last < use.first; });
      for (const Use& each : live)
        Require(each.at + each.bytes <= use.at || use.at + use.bytes <= each.at, use.op, "overlaps a live buffer");
      live.push_back(use);
    }
  }

  const KernelPlan& plan_;
  const Body& body_;
  const Blueprint& blueprint_;
  std::vector<bool> result_is_written_;
  IdVector<BufferId, uint8_t> in_scratch_;
  absl::flat_hash_map<BufferId, Written> written_;  // In the part at hand, as are the next two.
  std::vector<Use> uses_;
  int barriers_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status VerifyBlueprint(const KernelPlan& plan) { return BlueprintVerifier(plan).Run(); }

}  // namespace hlofuse::native
