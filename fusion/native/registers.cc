#include "hlofuse/fusion/native/registers.h"

#include <algorithm>
#include <utility>

namespace hlofuse::native {

int CountLiveWords(const Body& body) {
  const auto words = [&](OpId id) { return (BitWidth(body[id].shape->first_array().type) + 31) / 32; };
  // Constants are immediates.
  const auto is_held = [&](OpId id) {
    return body[body[id].opcode == Opcode::kBroadcast ? body.operand(id, 0) : id].opcode != Opcode::kConstant;
  };
  IdVector<OpId, uint32_t> uses_left(body.size());
  for (const OpId id : body.ids()) {
    for (const Link& each : body.links(id)) uses_left[each.operand] += each.in_step ? 1 : 0;
  }
  IdVector<OpId, uint8_t> visited(body.size());
  std::vector<std::pair<OpId, size_t>> stack;
  int live = 0;
  int most = 0;
  for (const OpId result : body.results()) {
    if (std::exchange(visited[result], 1) == 0) stack.emplace_back(result, 0);
    while (!stack.empty()) {
      const OpId id = stack.back().first;
      const std::span<const Link> links = body.links(id);
      if (const size_t next = stack.back().second++; next < links.size()) {
        if (std::exchange(visited[links[next].operand], 1) == 0) stack.emplace_back(links[next].operand, 0);
        continue;
      }
      stack.pop_back();
      for (const Link& each : links) {
        if (each.in_step && --uses_left[each.operand] == 0 && is_held(each.operand)) live -= words(each.operand);
      }
      if (!is_held(id)) continue;
      most = std::max(most, live + words(id));
      if (uses_left[id] > 0) live += words(id);
    }
  }
  return most;
}

}  // namespace hlofuse::native
