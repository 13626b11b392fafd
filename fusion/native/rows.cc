#include "hlofuse/fusion/native/rows.h"

#include <algorithm>

namespace hlofuse::native {
namespace {

using RowRole = ResidentRows::Role;

int64_t ReducedRowLength(const Stage& stage, int64_t rows) {
  const ReductionDimensions& shape = stage.fold.shape;
  const bool reduces_rows = stage.emitter == Emitter::kReduction && shape.is_row && shape.major == 1;
  return reduces_rows && shape.middle == rows ? shape.minor : 0;
}

RowRole RoleOf(const Draft& draft, const PartDraft& part, size_t at, int64_t length) {
  const Stage& stage = part.part.stages[at];
  if (stage.emitter != Emitter::kLoop)
    return ReducedRowLength(stage, part.partitions) == length ? RowRole::kAlongRow : RowRole::kOther;
  if (part.work[at].elements == part.partitions * length) return RowRole::kAlongRow;
  // A whole team reads what one of its threads writes, so that must not be an update in place.
  const auto is_window = [&](BufferId id) { return draft.buffers[id].place == Place::kWindow; };
  return part.work[at].elements == part.partitions && std::ranges::none_of(stage.writes, is_window)
             ? RowRole::kOncePerRow
             : RowRole::kOther;
}

bool Touches(const Stage& stage, BufferId id) {
  return std::ranges::count(stage.reads, id) + std::ranges::count(stage.writes, id) +
             std::ranges::count(stage.reduced_writes, id) >
         0;
}

}  // namespace

std::optional<ResidentRows> FindResidentRows(const Draft& draft, const PartDraft& part) {
  const std::vector<Stage>& stages = part.part.stages;
  if (part.has_boxes || part.shared.empty()) return std::nullopt;
  ResidentRows rows;
  for (const Stage& each : stages) rows.length = std::max(rows.length, ReducedRowLength(each, part.partitions));
  if (rows.length <= 1) return std::nullopt;
  absl::InlinedVector<RowRole, 8> roles;
  for (size_t at = 0; at < stages.size(); ++at) roles.push_back(RoleOf(draft, part, at, rows.length));
  rows.roles.resize(stages.size(), RowRole::kOther);

  absl::InlinedVector<int, 8> words(stages.size());
  absl::InlinedVector<size_t, 8> users;
  for (const BufferId id : part.shared) {
    const Buffer& buffer = draft.buffers[id];
    const Op& op = draft.body[buffer.op];
    const bool is_along_row = op.size == part.partitions * rows.length && !buffer.any_index;
    if (buffer.place != Place::kShared || !(is_along_row || op.size == part.partitions)) continue;
    users.clear();
    for (size_t at = 0; at < stages.size(); ++at) {
      if (Touches(stages[at], id)) users.push_back(at);
    }
    if (std::ranges::any_of(users, [&](size_t at) { return roles[at] == RowRole::kOther; })) continue;
    rows.buffers.push_back(id);
    for (const size_t at : users) rows.roles[at] = roles[at];
    for (size_t at = users.front(); is_along_row && at < users.back(); ++at)
      rows.words = std::max(rows.words, words[at] += static_cast<int>(CeilDiv(buffer.slot_bits, 32)));
  }
  return rows.buffers.empty() ? std::nullopt : std::optional(std::move(rows));
}

}  // namespace hlofuse::native
