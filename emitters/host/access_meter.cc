#include "hlofuse/emitters/host/access_meter.h"

#include <algorithm>
#include <span>

#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::emit {
namespace {

// Hardware.
constexpr uintptr_t kBytesPerSector = 32;
constexpr uintptr_t kBytesPerBank = 4;
constexpr uintptr_t kBanks = 32;

// The different units of memory that the addresses lie in.
absl::InlinedVector<uintptr_t, 32> UnitsOf(std::span<const uintptr_t> addresses, uintptr_t unit) {
  absl::InlinedVector<uintptr_t, 32> units;
  for (const uintptr_t each : addresses) {
    if (each != 0) units.push_back(each / unit);
  }
  SortDistinct(units);
  return units;
}

}  // namespace

uint32_t AccessMeter::AddSite(Site site) {
  sites_.push_back(site);
  return static_cast<uint32_t>(sites_.size() - 1);
}

char* AccessMeter::Access(AccessMeter* self, uint32_t number, const char* array, char* address) {
  const Site& site = self->sites_[number];
  const auto at = reinterpret_cast<uintptr_t>(address);
  const uintptr_t offset = at - reinterpret_cast<uintptr_t>(array);
  const bool is_inside = offset < site.array_bytes && offset + site.bytes <= site.array_bytes;
  const auto [thread, block] = self->position_;
  if (!is_inside || at % site.bytes != 0) {
    self->status_.Update(absl::InternalError(
        Concat("thread ", thread, " of block ", block, site.is_store ? " stores " : " loads ", site.bytes, " bytes of ",
               site.is_shared ? "shared" : "global", " memory ", is_inside ? "out of alignment" : "out of bounds")));
    return self->harmless_.data();
  }
  if (!self->is_counting_) return address;
  if (!site.is_shared) (site.is_store ? self->counts_.bytes_stored : self->counts_.bytes_loaded) += site.bytes;
  constexpr uint32_t kLanes = std::tuple_size_v<Request>;
  self->requests_[{number, thread / kLanes, self->visits_[{number, thread}]++}][thread % kLanes] = at;
  return address;
}

void AccessMeter::CountSectors(const Request& request, uint32_t bytes) {
  counts_.sectors += std::ssize(UnitsOf(request, kBytesPerSector));
  counts_.least_sectors +=
      static_cast<int64_t>((UnitsOf(request, bytes).size() * bytes + kBytesPerSector - 1) / kBytesPerSector);
}

// A wide access is served to half or a quarter of the warp at a time.
void AccessMeter::CountBanks(const Request& request, uint32_t bytes) {
  const uintptr_t unit = std::max<uintptr_t>(bytes, kBytesPerBank);
  const size_t lanes = kBanks * kBytesPerBank / unit;
  for (size_t first = 0; first < request.size(); first += lanes) {
    std::array<int64_t, kBanks> turns{};
    for (const uintptr_t each : UnitsOf(std::span(request).subspan(first, lanes), unit)) ++turns[each % lanes];
    const int64_t most = std::ranges::max(turns);
    counts_.shared_turns += most;
    counts_.bank_conflicts += std::max<int64_t>(most - 1, 0);
  }
}

void AccessMeter::EndBlock() {
  for (const auto& [key, request] : requests_) {
    const Site& site = sites_[std::get<0>(key)];
    site.is_shared ? CountBanks(request, site.bytes) : CountSectors(request, site.bytes);
  }
  requests_.clear();
  visits_.clear();
}

}  // namespace hlofuse::emit
