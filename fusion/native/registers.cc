#include "hlofuse/fusion/native/registers.h"

#include <algorithm>
#include <utility>

namespace hlofuse::native {

int CountLiveWords(const Body& body, WorkingMemory& memory) {
  struct Visit {
    OpId user;  // The one that reached it first.
    uint32_t next_link = 0;
    uint32_t uses = 0;
    bool is_reached = false;
  };
  const OpTable<Visit> visits(body, memory);
  int live = 0;
  int most = 0;
  for (const OpId result : body.results()) {
    if (visits[result].is_reached) continue;
    visits[result].is_reached = true;
    for (OpId id = result; id;) {
      Visit& visit = visits[id];
      const std::span<const Link> links = body.links(id);
      while (visit.next_link < links.size() && visits[links[visit.next_link].operand].is_reached) ++visit.next_link;
      if (visit.next_link < links.size()) {
        const OpId operand = links[visit.next_link++].operand;
        visits[operand] = {.user = std::exchange(id, operand), .is_reached = true};
        continue;
      }
      for (const Link& each : links) {
        const Op& operand = body[each.operand];
        if (each.in_step && ++visits[each.operand].uses == operand.users_in_step) live -= operand.words;
      }
      most = std::max(most, live + body[id].words);
      live += body[id].users_in_step > 0 ? body[id].words : 0;
      id = visit.user;
    }
  }
  return most;
}

}  // namespace hlofuse::native
