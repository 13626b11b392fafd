#include "hlofuse/fusion/native/rows.h"

#include <algorithm>

namespace hlofuse::native {
namespace {

using RowRole = ResidentRows::Role;

int64_t ReducedRowLength(const Sweep& sweep, int64_t rows) {
  const ReductionDimensions& shape = sweep.fold.shape;
  const bool reduces_rows = sweep.emitter == Emitter::kReduction && shape.is_row && shape.major == 1;
  return reduces_rows && shape.middle == rows ? shape.minor : 0;
}

RowRole RoleOf(const Draft& draft, const PartDraft& part, size_t at, int64_t length) {
  const Sweep& sweep = part.part.sweeps[at];
  if (sweep.emitter != Emitter::kLoop)
    return ReducedRowLength(sweep, part.granules) == length ? RowRole::kAlongRow : RowRole::kOther;
  if (part.work[at].elements == part.granules * length) return RowRole::kAlongRow;
  // A whole team reads what one of its threads writes, so that must not be an update in place.
  const auto is_window = [&](HomeId id) { return draft.homes[id].place == Place::kWindow; };
  return part.work[at].elements == part.granules && std::ranges::none_of(sweep.writes, is_window) ? RowRole::kOncePerRow
                                                                                                  : RowRole::kOther;
}

bool Touches(const Sweep& sweep, HomeId id) {
  return std::ranges::count(sweep.reads, id) + std::ranges::count(sweep.writes, id) +
             std::ranges::count(sweep.reduced_writes, id) >
         0;
}

}  // namespace

std::optional<ResidentRows> FindResidentRows(const Draft& draft, const PartDraft& part) {
  const std::vector<Sweep>& sweeps = part.part.sweeps;
  if (part.has_boxes || part.shared.empty()) return std::nullopt;
  ResidentRows rows;
  for (const Sweep& each : sweeps) rows.length = std::max(rows.length, ReducedRowLength(each, part.granules));
  if (rows.length <= 1) return std::nullopt;
  absl::InlinedVector<RowRole, 8> roles;
  for (size_t at = 0; at < sweeps.size(); ++at) roles.push_back(RoleOf(draft, part, at, rows.length));
  rows.roles.resize(sweeps.size(), RowRole::kOther);

  absl::InlinedVector<int, 8> words(sweeps.size());
  absl::InlinedVector<size_t, 8> users;
  for (const HomeId id : part.shared) {
    const Home& home = draft.homes[id];
    const Op& op = draft.body[home.op];
    const bool is_along_row = op.size == part.granules * rows.length && !home.any_index;
    if (home.place != Place::kShared || !(is_along_row || op.size == part.granules)) continue;
    users.clear();
    for (size_t at = 0; at < sweeps.size(); ++at) {
      if (Touches(sweeps[at], id)) users.push_back(at);
    }
    if (std::ranges::any_of(users, [&](size_t at) { return roles[at] == RowRole::kOther; })) continue;
    rows.homes.push_back(id);
    for (const size_t at : users) rows.roles[at] = roles[at];
    for (size_t at = users.front(); is_along_row && at < users.back(); ++at)
      rows.words = std::max(rows.words, words[at] += static_cast<int>(CeilDiv(home.slot_bits, 32)));
  }
  return rows.homes.empty() ? std::nullopt : std::optional(std::move(rows));
}

}  // namespace hlofuse::native
