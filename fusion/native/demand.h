// Counts how often each op of a kernel is computed, by walking from the results towards the inputs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "hlofuse/fusion/facts/recomputation.h"
#include "hlofuse/fusion/native/op_table.h"

namespace hlofuse::native {

// The computing of an op at one index expression. Two demands with the same stage and origin are the same work.
struct Demand {
  uint32_t stage = 0;
  Origin origin = Origin::Roots();
  float evaluations = 0;
  float copies = 1;              // Of its code.
  uint8_t stride = 0;            // As in a Link.
  bool shared_by_lanes = false;  // The elements of a vector all need the same one.

  bool is_in_step() const { return origin == Origin::Roots(); }
};

inline constexpr int64_t kShortestRow = 4;  // Of a gather's or a scatter's, for a vector to lie in one.

inline constexpr float kTermsPerTurn = 4;  // Of a dot's loop.

class Demands {
 public:
  enum class Scope : uint8_t { kNoImmediates, kNoGivenOps };

  Demands(const Body& body, WorkingMemory& memory, Scope scope)
      : body_(body), memory_(memory), scope_(scope), lists_(body, memory) {}

  std::span<Demand> operator[](OpId id) const { return {lists_[id].items, lists_[id].size}; }
  void Truncate(OpId id, size_t size) { lists_[id].size = static_cast<uint32_t>(size); }

  void Add(OpId id, const Demand& demand) {
    if (const Scan scan = Look(id, demand); scan.same == nullptr) AddNew(id, demand, scan);
  }

  // Makes the op's demands on its operands, and leaves its own unspecified.
  void PassOn(OpId id) {
    const std::span<const Demand> own = (*this)[id];
    uint32_t number = body_[id].first_link;
    for (const Link& link : body_.links(id)) {
      const Origin origin = Origin::Operand(number++);
      const Op& operand = body_[link.operand];
      if (scope_ == Scope::kNoGivenOps ? operand.is_given : operand.is_immediate) continue;
      if (!link.in_step) {
        for (const Demand& each : own) AddThrough(id, link, origin, each);
      } else if (List& list = lists_[link.operand]; list.size > 0) {
        for (const Demand& each : own) Add(link.operand, each);
      } else if (body_[id].link_count == 1) {
        std::swap(list, lists_[id]);
      } else {
        Reserve(list, own.size());
        for (const Demand& each : own) std::construct_at(list.items + list.size++, each);
      }
    }
  }

 private:
  // Further origins of one stage are counted as one, which keeps the walk linear.
  static constexpr int kMaxOrigins = 8;
  static constexpr size_t kDemandsPerRefill = 128;

  struct List {
    Demand* items = nullptr;
    uint32_t size = 0;
    uint32_t capacity = 0;
  };
  // What a list holds of one stage.
  struct Scan {
    Demand* same = nullptr;
    Demand* last_other = nullptr;
    int others = 0;
  };

  void Reserve(List& list, size_t capacity) {
    if (capacity <= list.capacity) return;
    if (spare_.size() < capacity) {
      const size_t count = std::max(capacity, kDemandsPerRefill);
      spare_ = {AllocateArray<Demand>(memory_, count), count};
    }
    for (uint32_t at = 0; at < list.size; ++at) std::construct_at(&spare_[at], list.items[at]);
    list = {spare_.data(), list.size, static_cast<uint32_t>(capacity)};
    spare_ = spare_.subspan(capacity);
  }

  Scan Look(OpId id, const Demand& demand) const {
    Scan scan;
    for (Demand& each : (*this)[id]) {
      if (each.stage != demand.stage) continue;
      if (each.origin == demand.origin) return {&each};
      if (each.is_in_step()) continue;
      scan.last_other = &each;
      ++scan.others;
    }
    return scan;
  }

  static void Accumulate(Demand& into, const Demand& demand) {
    into.evaluations = Saturated(into.evaluations + demand.evaluations);
    into.copies = Saturated(into.copies + demand.copies);
  }

  void AddNew(OpId id, const Demand& demand, const Scan& scan) {
    if (scan.others >= kMaxOrigins && !demand.is_in_step()) {
      scan.last_other->origin = Origin::SharedAt(id.index());
      return Accumulate(*scan.last_other, demand);
    }
    List& list = lists_[id];
    if (list.size == list.capacity) Reserve(list, 2 * list.size + 2);
    std::construct_at(list.items + list.size++, demand);
  }

  void AddThrough(OpId user, const Link& link, Origin origin, const Demand& demand) {
    const Op& operand = body_[link.operand];
    const bool spreads_along_lanes = body_[user].opcode == Opcode::kGather
                                         ? link.partitions > 1 && body_[user].size >= kShortestRow * link.partitions
                                         : body_[user].opcode == Opcode::kBroadcast && link.partitions == operand.size;
    const Demand through{
        .stage = demand.stage,
        .origin = operand.size == 1 ? Origin::Other() : origin,
        .evaluations = Saturated(demand.evaluations * link.reads),
        .copies =
            Saturated(demand.copies * (body_[user].opcode == Opcode::kDot ? std::min(link.reads, kTermsPerTurn) : 1)),
        .stride = std::max(demand.stride, link.stride),
        .shared_by_lanes = demand.shared_by_lanes || spreads_along_lanes || link.is_shared_by_lanes};
    const Scan scan = Look(link.operand, through);
    if (scan.same == nullptr) return AddNew(link.operand, through, scan);
    if (operand.size != 1) Accumulate(*scan.same, through);
  }

  const Body& body_;
  WorkingMemory& memory_;
  Scope scope_;
  OpTable<List> lists_;
  std::span<Demand> spare_;
};

}  // namespace hlofuse::native
