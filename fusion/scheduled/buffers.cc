// Runs the schedule, keeping track of which value each buffer holds.
#include "hlofuse/fusion/scheduled/buffers.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "hlofuse/fusion/xla/predicates/in_place.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::scheduled {
namespace {

class BufferChecker {
 public:
  BufferChecker(const Module& module, Buffers& buffers)
      : module_(module), buffers_(buffers), contents_(buffers.buffers.size()) {}

  absl::Status Run() && {
    const ComputationId entry = module_.entry();
    Tick({entry, InstructionId(0)});
    for (const ValueId id : buffers_.values.ids()) {
      const Opcode opcode = module_[buffers_.values[id].definer].opcode();
      if (opcode == Opcode::kParameter || opcode == Opcode::kConstant) Write(id);
    }
    Follow(entry);
    return status_;
  }

 private:
  Time now() const { return static_cast<Time>(buffers_.timeline.size() - 1); }
  void Tick(InstructionRef instruction) { buffers_.timeline.push_back(instruction); }
  std::string_view NameOf(ValueId value) const { return module_[buffers_.values[value].definer].name(); }

  void Read(std::span<const ValueId> values) {
    for (const ValueId id : values) {
      Value& value = buffers_.values[id];
      value.last_read = now();
      const ValueId found = contents_[value.buffer];
      if (found == id || value.shape->byte_size == 0 || !status_.ok()) continue;
      status_ = InvalidInput("'", module_[buffers_.timeline.back()].name(), "' needs the value of '", NameOf(id),
                             "' after '", NameOf(found ? found : id), "' has overwritten it; a copy is missing");
    }
  }

  void Write(ValueId id) {
    Value& value = buffers_.values[id];
    value.written = value.last_read = now();
    const ValueId old = std::exchange(contents_[value.buffer], id);
    undo_.emplace_back(value.buffer, old);
    if (!old || value.shape->byte_size == 0) return;
    buffers_.overwrites.push_back({now(), old, id});
    if (!buffers_.BufferOf(id).is_read_only() || !status_.ok()) return;
    status_ = InvalidInput("'", NameOf(id), "' overwrites '", NameOf(old), "', which is a constant or was not donated");
  }

  // All but those that the instruction only passes on.
  void WriteOwn(InstructionRef instruction, std::span<const ValueId> values) {
    for (const ValueId each : values) {
      if (buffers_.values[each].definer == instruction && contents_[buffers_.values[each].buffer] != each) Write(each);
    }
  }

  void Follow(ComputationId id) {
    const Computation& computation = module_[id];
    for (const InstructionId each : computation.ids()) {
      const InstructionView instruction(module_, {id, each});
      Tick(instruction.ref());
      buffers_.sites[id][each].begin = now();
      if (!IsRenaming(*instruction)) Step(instruction);
      buffers_.sites[id][each].end = now();
    }
    Tick({id, computation.root});
    Read(buffers_.Of({id, computation.root}));
  }

  void Step(InstructionView instruction) {
    const InstructionRef ref = instruction.ref();
    for (const InstructionId each : instruction->operands()) Read(buffers_.Of({ref.computation, each}));
    const auto callees = ScheduledCallees(*instruction);
    if (instruction->opcode() == Opcode::kWhile) {
      FollowLoop(ref, callees[0], callees[1]);
    } else if (instruction->opcode() == Opcode::kConditional) {
      FollowBranches(callees);
    } else if (!callees.empty()) {
      Follow(callees.front());
    }
    if (!callees.empty()) Tick(ref);
    WriteOwn(ref, buffers_.Of(ref));
    if (instruction->attributes().Text(AttributeKey::kCustomCallTarget) == kPtxCallTarget) CheckDeclared(instruction);
  }

  // One trip shows all, since the body's root must leave the state whole for the next.
  void FollowLoop(InstructionRef loop, ComputationId condition, ComputationId body) {
    Tick(loop);
    WriteOwn(loop, buffers_.StateOf(loop));
    Follow(condition);
    Tick(loop);
    Read(buffers_.StateOf(loop));
    Follow(body);
  }

  // Each starts from the same contents. Afterwards, what any of them overwrote is gone.
  void FollowBranches(std::span<const ComputationId> branches) {
    const size_t start = undo_.size();
    std::vector<std::pair<BufferId, ValueId>> written;
    for (const ComputationId each : branches) {
      Follow(each);
      for (const auto& [buffer, old] : std::span(undo_).subspan(start)) written.emplace_back(buffer, contents_[buffer]);
      for (; undo_.size() > start; undo_.pop_back()) contents_[undo_.back().first] = undo_.back().second;
    }
    for (const auto& [buffer, value] : written) undo_.emplace_back(buffer, std::exchange(contents_[buffer], value));
  }

  void CheckDeclared(InstructionView call) {
    const std::vector<Alias> declared = InPlaceAliases(call);
    for (const Overwrite& each : buffers_.overwrites | std::views::reverse) {
      if (each.time != now() || !status_.ok()) return;
      for (size_t at = 0; at < call->operands().size(); ++at) {
        if (std::ranges::count(buffers_.Of(call.operand(at).ref()), each.old) == 0) continue;
        if (std::ranges::count(declared, at, &Alias::operand) > 0) continue;
        status_ = InvalidInput("'", call->name(), "' overwrites its operand '", call.operand(at)->name(),
                               "', and its output_to_operand_aliasing does not say so");
      }
    }
  }

  const Module& module_;
  Buffers& buffers_;
  IdVector<BufferId, ValueId> contents_;
  std::vector<std::pair<BufferId, ValueId>> undo_;
  absl::Status status_;
};

}  // namespace

std::span<const Overwrite> Buffers::OverwritesIn(InstructionRef ref) const {
  return {std::ranges::lower_bound(overwrites, site(ref).begin, {}, &Overwrite::time),
          std::ranges::upper_bound(overwrites, site(ref).end, {}, &Overwrite::time)};
}

absl::StatusOr<Buffers> FollowBuffers(const Module& module) {
  absl::StatusOr<Buffers> buffers = FindValues(module);
  if (buffers.ok()) BufferChecker(module, *buffers).Run().IgnoreError();
  return buffers;
}

absl::StatusOr<Buffers> CheckBuffers(const Module& module) {
  if (module.header().attributes.Integer(AttributeKey::kIsScheduled) == 0) {
    return InvalidInput("the module is not scheduled: its header lacks is_scheduled=true. Give the text of a compiled ",
                        "function, or a dump from after optimizations");
  }
  absl::StatusOr<Buffers> buffers = FindValues(module);
  if (!buffers.ok()) return buffers;
  if (const absl::Status status = BufferChecker(module, *buffers).Run(); !status.ok()) return status;
  return buffers;
}

}  // namespace hlofuse::scheduled
