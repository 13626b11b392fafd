// Counts how often each op of a kernel is computed, by walking from the results towards the inputs.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/container/inlined_vector.h"

#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// The computing of an op at one index expression. Two demands with the same sweep and origin are the same work.
struct Demand {
  static constexpr uint32_t kInStep = 0;

  uint32_t sweep = 0;
  uint32_t origin = kInStep;  // Or else it names the link that changed the index.
  float evaluations = 0;
  float copies = 1;  // Of its code.
  bool strided = false;
  bool shared_by_lanes = false;  // The elements of a vector all need the same one.
};

class Demands {
 public:
  using List = absl::InlinedVector<Demand, 2>;

  explicit Demands(const Body& body) : body_(body), lists_(body.size()) {}

  List& operator[](OpId id) { return lists_[id]; }

  void Add(OpId id, const Demand& demand) {
    Demand* last_other = nullptr;
    int others = 0;
    for (Demand& each : lists_[id]) {
      if (each.sweep != demand.sweep) continue;
      if (each.origin == demand.origin) return;
      if (each.origin == Demand::kInStep) continue;
      last_other = &each;
      ++others;
    }
    if (others < kMaxOrigins || demand.origin == Demand::kInStep) return lists_[id].push_back(demand);
    last_other->origin = 2 * id.index() + 2;
    last_other->evaluations = std::min(last_other->evaluations + demand.evaluations, kCeiling);
    last_other->copies = std::min(last_other->copies + demand.copies, kCeiling);
  }

  // Makes the op's demands on its operands.
  void PassOn(OpId id) {
    uint32_t origin = 2 * body_[id].first_link + 1;
    for (const Link& link : body_.links(id)) {
      origin += 2;
      for (const Demand& each : lists_[id]) {
        if (link.in_step) {
          Add(link.operand, each);
        } else {
          AddThrough(id, link, origin, each);
        }
      }
    }
  }

 private:
  // Further origins of one sweep are counted as one, which keeps the walk linear.
  static constexpr int kMaxOrigins = 8;
  static constexpr float kCeiling = 1e18F;

  void AddThrough(OpId user, const Link& link, uint32_t origin, const Demand& demand) {
    const Op& operand = body_[link.operand];
    const bool spreads_along_lanes = body_[user].opcode == Opcode::kBroadcast && link.granules == operand.size;
    const Demand through{.sweep = demand.sweep,
                         // A scalar has only one index.
                         .origin = operand.size == 1 ? 1 : origin,
                         .evaluations = std::min(demand.evaluations * link.reads, kCeiling),
                         .copies = demand.copies,
                         .strided = demand.strided || link.strided,
                         .shared_by_lanes = demand.shared_by_lanes || spreads_along_lanes};
    List& list = lists_[link.operand];
    auto* const same = std::ranges::find_if(
        list, [&](const Demand& each) { return each.sweep == through.sweep && each.origin == through.origin; });
    if (same == list.end()) return Add(link.operand, through);
    if (operand.size == 1) return;
    same->evaluations = std::min(same->evaluations + through.evaluations, kCeiling);
    same->copies = std::min(same->copies + through.copies, kCeiling);
  }

  const Body& body_;
  IdVector<OpId, List> lists_;
};

}  // namespace hlofuse::native
