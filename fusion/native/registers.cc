#include "hlofuse/fusion/native/registers.h"

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {
namespace {

struct LiveVisit {
  OpId user;  // The one that reached it first.
  uint32_t next_link = 0;
  uint32_t uses_left = 0;  // Those in step.
  bool is_reached = false;
};

int WalkDepthFirst(const Body& body, std::span<const OpId> results, const OpTable<LiveVisit>& visits) {
  int live = 0;
  int most = 0;
  for (const OpId result : results) {
    if (std::exchange(visits[result].is_reached, true)) continue;
    for (OpId id = result; id;) {
      LiveVisit& visit = visits[id];
      const std::span<const Link> links = body.links(id);
      while (visit.next_link < links.size() && visits[links[visit.next_link].operand].is_reached) ++visit.next_link;
      if (visit.next_link < links.size()) {
        const OpId operand = links[visit.next_link++].operand;
        visits[operand].user = std::exchange(id, operand);
        visits[operand].is_reached = true;
        continue;
      }
      for (const Link& each : links) {
        if (each.in_step && --visits[each.operand].uses_left == 0) live -= body[each.operand].words;
      }
      most = std::max(most, live + body[id].words);
      live += visit.uses_left > 0 ? body[id].words : 0;
      id = visit.user;
    }
  }
  return most;
}

void ListOutputs(const Draft& draft, const Part& part, std::pmr::vector<OpId>& outputs) {
  outputs.clear();
  for (const Stage& stage : part.stages) {
    outputs.insert(outputs.end(), stage.reduces.begin(), stage.reduces.end());
    for (const BufferId id : stage.writes) {
      const Buffer& buffer = draft.buffers[id];
      outputs.push_back(buffer.owner && draft.body[buffer.owner].opcode != Opcode::kConcatenate ? buffer.owner
                                                                                                : buffer.op);
    }
  }
  std::ranges::sort(outputs);
}

}  // namespace

int CountLiveWords(const Body& body, WorkingMemory& memory) {
  const OpTable<LiveVisit> visits(body, memory);
  for (const OpId id : body.ids()) visits[id].uses_left = body[id].users_in_step;
  return WalkDepthFirst(body, body.results(), visits);
}

int CountLiveWordsByPart(const Draft& draft) {
  const OpTable<LiveVisit> visits(draft.body, draft.memory);
  const OpTable<const PartDraft*> needed_by(draft.body, draft.memory);
  std::pmr::vector<OpId> outputs(&draft.memory);
  std::pmr::vector<OpId> stack(&draft.memory);
  int most = 0;
  for (const PartDraft& part : draft.parts) {
    const auto need = [&](OpId id) {
      if (std::exchange(needed_by[id], &part) == &part) return;
      visits[id] = {};
      stack.push_back(id);
    };
    ListOutputs(draft, part.part, outputs);
    std::ranges::for_each(outputs, need);
    while (!stack.empty()) {
      const OpId id = stack.back();
      stack.pop_back();
      for (const Link& each : draft.body.links(id)) {
        need(each.operand);
        visits[each.operand].uses_left += each.in_step ? 1 : 0;
      }
    }
    most = std::max(most, WalkDepthFirst(draft.body, outputs, visits));
  }
  return most;
}

}  // namespace hlofuse::native
