// Decides whether an update can be written into its operand's buffer.

#include <algorithm>

#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {
namespace {

bool ReadsOwnWindow(const Body& body, OpId reader, OpId update) {
  return ClassifyWindowRead(
             {*body[reader].instruction, [&](size_t at) { return body[body.operand(reader, at)].instruction; },
              [&](size_t at) { return body[body.operand(reader, at)].shape; }},
             {*body[update].instruction, [&](size_t at) { return body[body.operand(update, at)].instruction; },
              [&](size_t at) { return body[body.operand(update, at)].shape; }}) != WindowRead::kElsewhere;
}

}  // namespace

OpId BufferToOverwrite(const Body& body, OpId update) {
  const OpId buffer = body.UpdatedInput(update);
  const auto is_update = [&](OpId result) { return body.BehindBitcasts(result) == update; };
  if (!buffer || std::ranges::count_if(body.results(), is_update) != 1 ||
      body[body.operand(update, 0)].shape != body[update].shape) {
    return {};
  }
  // The usual case needs no walk, which a body with many updates would take for each.
  if (body.operand(update, 0) == buffer && body[buffer].user_count == 1 && body[update].user_count == 1 &&
      std::ranges::count(body.results(), update) == 1) {
    return buffer;
  }
  const bool is_one_thread = body[body.operand(update, 1)].size == 1;
  enum Holds : uint8_t { kNothing, kBuffer, kOldWindow, kNewBuffer };
  IdVector<OpId, Holds> holds(body.size(), kNothing);
  holds[buffer] = kBuffer;
  for (const OpId id : body.ids() | std::views::drop(buffer.index() + 1)) {
    const std::span<const Link> links = body.links(id);
    for (size_t position = 0; position < links.size(); ++position) {
      const Holds operand = holds[links[position].operand];
      if (operand == kNothing || (id == update && position == (operand == kBuffer ? 0 : 1))) continue;
      if (operand != kOldWindow && body.BehindBitcasts(id) != id) {
        holds[id] = operand;
      } else if (operand == kOldWindow ? id != update && (links[position].in_step || is_one_thread)
                                       : operand == kBuffer && position == 0 && ReadsOwnWindow(body, id, update)) {
        holds[id] = kOldWindow;
      } else {
        return {};
      }
    }
    if (id == update) holds[id] = kNewBuffer;
  }
  const auto is_safe = [&](OpId result) { return holds[result] == kNothing || holds[result] == kNewBuffer; };
  return std::ranges::all_of(body.results(), is_safe) ? buffer : OpId();
}

}  // namespace hlofuse::native
