#include "hlofuse/hlo/module.h"

#include <algorithm>
#include <charconv>

namespace hlofuse {
namespace {

// A longer number cannot be reached by counting up from the shorter ones.
constexpr size_t kMaxNameDigits = 17;

}  // namespace

size_t Module::instruction_count() const {
  size_t count = 0;
  for (const ComputationId id : order_) count += computations_[id].size();
  return count;
}

ComputationId Module::Add(const Computation& computation) {
  order_.push_back(computations_.Add(computation));
  return order_.back();
}

InstructionRef Module::Find(InstructionRef built) const {
  if (built.computation.index() >= places_.size()) return {};
  const std::vector<InstructionId>& places = places_[built.computation];
  const InstructionId now =
      built.instruction.index() < places.size() ? places[built.instruction.index()] : InstructionId();
  return now ? InstructionRef{built.computation, now} : InstructionRef();
}

InstructionRef Module::BuiltAs(const Instruction& instruction) const {
  const uint32_t number = instruction.origin() - Instruction::kFirstBuiltOrigin;
  return number < built_.size() ? built_[number] : InstructionRef();
}

void Module::RememberBuiltIds() {
  std::vector<InstructionRef> built(instruction_count());
  places_.assign(computations_.size());
  for (const ComputationId id : order_) {
    for (const InstructionId each : computations_[id].ids()) {
      built[computations_[id][each].origin() - Instruction::kFirstBuiltOrigin] = {id, each};
      places_[id].push_back(each);
    }
  }
  built_ = arena().Copy<InstructionRef>(built);
}

void Module::Renumber(ComputationId id, const IdVector<InstructionId, InstructionId>& new_ids) {
  if (id.index() >= places_.size()) return;
  for (InstructionId& each : places_[id]) each = each.index() < new_ids.size() ? new_ids[each] : InstructionId();
}

void Module::RemoveUnreachableComputations() {
  enum State : uint8_t { kUnseen, kOpen, kPlaced };
  IdVector<ComputationId, State> states(computations_.size(), kUnseen);
  std::vector<ComputationId> order;
  std::vector<ComputationId> stack = {entry_};
  while (!stack.empty()) {
    const ComputationId id = stack.back();
    if (states[id] != kUnseen) {
      if (std::exchange(states[id], kPlaced) == kOpen) order.push_back(id);
      stack.pop_back();
      continue;
    }
    states[id] = kOpen;
    const auto first_callee = static_cast<std::ptrdiff_t>(stack.size());
    for (const Instruction& each : computations_[id].instructions) {
      each.ForEachCallee([&](ComputationId callee) {
        if (states[callee] == kUnseen) stack.push_back(callee);
      });
    }
    std::reverse(stack.begin() + first_callee, stack.end());
  }
  order_ = std::move(order);
}

std::string_view Module::FreshName(std::string_view stem) {
  char digits[20];
  char* const digits_end = std::to_chars(std::begin(digits), std::end(digits), next_name_number_++).ptr;
  const size_t size = stem.size() + 1 + static_cast<size_t>(digits_end - digits);
  char* const name = arena().Allocate<char>(size);
  char* const dot = std::ranges::copy(stem, name).out;
  *dot = '.';
  std::copy(digits, digits_end, dot + 1);
  return {name, size};
}

void Module::ReserveName(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || name.size() - dot - 1 > kMaxNameDigits) return;
  uint64_t number = 0;
  std::from_chars(name.data() + dot + 1, name.data() + name.size(), number);
  next_name_number_ = std::max(next_name_number_, number + 1);
}

}  // namespace hlofuse
