// Places a barrier wherever a stage reads what another has written, and lets arrays whose lives a barrier divides
// share their memory.

#include <algorithm>
#include <limits>
#include <utility>

#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/native/folds.h"

namespace hlofuse::native {
namespace {

constexpr int kWholePart = std::numeric_limits<int>::max();

// A claim on shared memory, between two counts of barriers.
struct Lease {
  int64_t* at;
  int64_t bytes;
  int first;
  int last;
};

// First fit. Returns the end of the memory that is used.
int64_t Settle(std::span<const Lease> leases, int64_t start) {
  absl::InlinedVector<const Lease*, 16> live;  // By address.
  int64_t end = start;
  for (const Lease& lease : leases) {
    live.erase(std::ranges::remove_if(live, [&](const Lease* each) { return each->last < lease.first; }).begin(),
               live.end());
    *lease.at = start;
    auto* next = live.begin();
    for (; next != live.end() && *(*next)->at < *lease.at + lease.bytes; ++next)
      *lease.at = *(*next)->at + (*next)->bytes;
    live.insert(next, &lease);
    end = std::max(end, *lease.at + lease.bytes);
  }
  return end;
}

class Allocator {
 public:
  explicit Allocator(Draft& draft)
      : draft_(draft), lease_of_(draft.buffers.size(), kNoLease, &draft.memory), leases_(&draft.memory) {}

  void Run() {
    for (PartDraft& each : draft_.parts) {
      leases_.clear();
      for (Spread& spread : each.part.spreads) Claim(spread.accumulator, 0, kWholePart);
      for (Bins& bins : each.part.bins)
        leases_.push_back(
            {&bins.at, SharedBytesOf(bins, draft_.body[draft_.buffers[bins.window].owner]), 0, kWholePart});
      PlaceSpreads(each.part, PlaceStages(each.part));
      if (each.is_epilogue) each.part.counter_at = Scratch(kCounterBytes);
      const bool counts_blocks = each.is_epilogue || !each.part.spreads.empty();
      draft_.shared_memory_bytes =
          std::max(draft_.shared_memory_bytes, Settle(leases_, counts_blocks ? kVectorBytes : 0));
    }
    for (const BufferId id : draft_.buffers.ids()) {
      Buffer& buffer = draft_.buffers[id];
      if (buffer.same_memory) buffer.at = draft_.buffers[buffer.same_memory].at;
      if (buffer.place == Place::kScratch) buffer.at = Scratch(draft_.body[buffer.op].size * buffer.slot_bits / 8);
    }
  }

 private:
  static constexpr size_t kNoLease = ~size_t{0};

  int64_t Scratch(int64_t bytes) {
    return std::exchange(draft_.scratch_bytes, draft_.scratch_bytes + RoundUp(bytes, kVectorBytes));
  }

  void Claim(BufferId id, int first, int last) {
    lease_of_[id.index()] = leases_.size();
    leases_.push_back({&draft_.buffers[id].at, SharedBytesOf(draft_.buffers[id]), first, last});
  }

  void Claim(Fold& fold, std::span<const OpId> reduces, int now) {
    if (fold.exchange_slots > 0)
      leases_.push_back({&fold.exchange_at, ExchangeBytes(draft_.body, fold, reduces), now, now});
  }

  Lease* LeaseOf(BufferId id) {
    const size_t at = lease_of_[(draft_.buffers[id].same_memory ? draft_.buffers[id].same_memory : id).index()];
    return at == kNoLease ? nullptr : &leases_[at];
  }

  // Returns the number of barriers.
  int PlaceStages(Part& part) {
    int now = 0;
    for (Stage& stage : part.stages) {
      stage.waits = std::ranges::any_of(
          stage.reads, [&](BufferId id) { return LeaseOf(id) != nullptr && LeaseOf(id)->first == now; });
      now += stage.waits ? 1 : 0;
      for (const BufferId id : stage.reads) {
        if (Lease* lease = LeaseOf(id)) lease->last = now;
      }
      for (const auto* writes : {&stage.writes, &stage.reduced_writes}) {
        for (const BufferId id : *writes) {
          if (draft_.buffers[id].place == Place::kShared) Claim(id, now, now);
        }
      }
      Claim(stage.fold, stage.folded(), now);
    }
    return now;
  }

  // A barrier comes before each fold.
  void PlaceSpreads(Part& part, int now) {
    for (Spread& spread : part.spreads) {
      const Buffer& accumulator = draft_.buffers[spread.accumulator];
      const int64_t result_rows = draft_.body[accumulator.owner].size / spread.width;
      Claim(spread.fold, {&accumulator.owner, 1}, ++now);
      for (Spread::Level& level : spread.levels) {
        Claim(level.fold, {&accumulator.owner, 1}, ++now);
        level.rows_at = Scratch(result_rows * level.rows * spread.width * accumulator.slot_bits / 8);
        level.counters_at = Scratch(result_rows * CeilDiv(level.rows, level.group_size) * kCounterBytes);
      }
    }
  }

  Draft& draft_;
  std::pmr::vector<size_t> lease_of_;  // By buffer.
  std::pmr::vector<Lease> leases_;     // In order of their beginnings.
};

}  // namespace

int64_t SharedBytesOf(const Buffer& buffer) {
  int64_t last_slot = 0;
  for (size_t d = 0; d < buffer.box.size(); ++d) last_slot += (buffer.box[d].extent - 1) * buffer.strides[d];
  last_slot += buffer.interleaved_run * buffer.slot_bits / (8 * kVectorBytes) * buffer.layer_padding;
  return SharedArrayBytes(last_slot + 1, buffer.slot_bits);
}

void Allocate(Draft& draft) { Allocator(draft).Run(); }

}  // namespace hlofuse::native
