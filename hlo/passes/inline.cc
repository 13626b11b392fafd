// Inlining of calls and of fusions. Each computation that is still called afterwards is expanded once, from the top
// down, so the time follows the size of the result however deep the nesting is.
#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr std::string_view kOpNameField = "op_name=\"";
constexpr size_t kMaxOpNameBytes = 1024;  // XLA parity.

// The computation to put in an instruction's place, or none.
using CalleeToInline = absl::FunctionRef<ComputationId(const Instruction&)>;

std::string_view OpName(const Instruction& instruction) {
  const std::string_view metadata = instruction.attributes().Text(AttributeKey::kMetadata);
  const size_t field = metadata.find(kOpNameField);
  if (field == std::string_view::npos) return {};
  const std::string_view rest = metadata.substr(field + kOpNameField.size());
  size_t end = 0;
  while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
  return rest.substr(0, end);
}

// A function's ops are named from the function down, so a call's own name goes in front.
void PrefixOpName(std::string_view prefix, Instruction& instruction, Arena& arena) {
  const std::string_view name = prefix.empty() ? "" : OpName(instruction);
  if (name.empty() || name.starts_with(prefix) || name.size() + prefix.size() >= kMaxOpNameBytes) return;
  std::vector<Attribute> attributes(instruction.attributes().begin(), instruction.attributes().end());
  Attribute& metadata = *std::ranges::find(attributes, AttributeKey::kMetadata, &Attribute::key);
  std::string text(metadata.text());
  text.insert(static_cast<size_t>(name.data() - metadata.text().data()), Concat(prefix, "/"));
  metadata = {AttributeKey::kMetadata, arena.Copy(text)};
  instruction.set_attributes(arena.Copy<Attribute>(attributes));
}

class Inliner {
 public:
  Inliner(Module& module, CalleeToInline callee_of) : module_(module), callee_of_(callee_of), writer_(module) {}

  absl::Status Run() {
    const std::vector<ComputationId> kept = KeptComputations();
    if (SizeAfterInlining(kept) > static_cast<double>(kMaxInlinedInstructions)) {
      return InvalidInput("inlining would make more instructions than the limit of ", kMaxInlinedInstructions);
    }
    // None is replaced before all are expanded, since one can be both kept and inlined.
    std::vector<Computation> expanded;
    for (const ComputationId id : kept) expanded.push_back(Expand(id));
    for (size_t i = 0; i < kept.size(); ++i) module_.Replace(kept[i], expanded[i]);
    module_.set_order({kept.rbegin(), kept.rend()});
    return absl::OkStatus();
  }

 private:
  // A computation that is part of the way through being copied.
  struct Frame {
    const Computation* computation;
    std::vector<InstructionId> arguments;
    std::vector<InstructionId> waits_for;
    std::string_view op_name;
    IdVector<InstructionId, InstructionId> new_ids;
    CallSiteId site;  // None for the top, and for a fusion's body, whose instructions keep the sites they have.
    uint32_t next = 0;
  };

  // Callers come first.
  std::vector<ComputationId> KeptComputations() const {
    enum Fate : uint8_t { kUnused, kInlined, kKept };
    IdVector<ComputationId, Fate> uses(module_.computation_id_count(), kUnused);
    uses[module_.entry()] = kKept;
    std::vector<ComputationId> kept;
    for (const ComputationId id : module_.computations() | std::views::reverse) {
      if (uses[id] == kUnused) continue;
      if (uses[id] == kKept) kept.push_back(id);
      for (const Instruction& each : module_[id].instructions) {
        const Fate use = callee_of_(each) ? kInlined : kKept;
        each.ForEachCallee([&](ComputationId callee) { uses[callee] = std::max(uses[callee], use); });
      }
    }
    return kept;
  }

  double SizeAfterInlining(std::span<const ComputationId> kept) const {
    IdVector<ComputationId, double> sizes(module_.computation_id_count());
    for (const ComputationId id : module_.computations()) {
      for (const Instruction& each : module_[id].instructions) {
        const ComputationId callee = each.opcode() == Opcode::kFusion ? each.fused_computation() : callee_of_(each);
        sizes[id] += 1 + (callee ? sizes[callee] : 0);
      }
    }
    double total = 0;
    for (const ComputationId id : kept) total += sizes[id];
    return total;
  }

  Computation Expand(ComputationId id) {
    const Computation& top = module_[id];
    if (std::ranges::none_of(top.instructions,
                             [&](const Instruction& each) { return static_cast<bool>(callee_of_(each)); }))
      return top;
    stack_.push_back({.computation = &top, .new_ids = IdVector<InstructionId, InstructionId>(top.size())});
    for (;;) {
      Frame& frame = stack_.back();
      if (frame.next < frame.computation->size()) {
        Step(frame, InstructionId(frame.next++));
        continue;
      }
      const InstructionId result = frame.new_ids[frame.computation->root];
      if (frame.site) module_.mutable_call_sites().Close(frame.site, writer_[result].name());
      if (stack_.size() == 1) module_.Renumber(id, frame.new_ids);
      stack_.pop_back();
      if (stack_.empty()) return writer_.Finish(top.name, result, top.attributes);
      stack_.back().new_ids[InstructionId(stack_.back().next - 1)] = result;
    }
  }

  void Step(Frame& frame, InstructionId id) {
    const bool is_copy = stack_.size() > 1;
    Instruction instruction = (*frame.computation)[id];
    if (is_copy && instruction.opcode() == Opcode::kParameter) {
      frame.new_ids[id] = frame.arguments[instruction.parameter_number()];
      return;
    }
    operands_.clear();
    for (const InstructionId each : instruction.operands()) operands_.push_back(frame.new_ids[each]);
    waits_for_ = frame.waits_for;
    for (const InstructionId each : instruction.control_predecessors()) waits_for_.push_back(frame.new_ids[each]);
    SortDistinct(waits_for_);

    // A callee's results come back in a tuple, which would stand between them and their users.
    if (instruction.opcode() == Opcode::kGetTupleElement && writer_[operands_.front()].opcode() == Opcode::kTuple &&
        instruction.control_predecessors().empty()) {
      frame.new_ids[id] = writer_[operands_.front()].operand(instruction.tuple_index());
      return;
    }
    PrefixOpName(frame.op_name, instruction, module_.arena());
    if (const ComputationId callee = callee_of_(instruction)) {
      const bool is_call = instruction.opcode() == Opcode::kCall;
      const std::string_view own_name = is_call ? OpName(instruction) : "";
      stack_.push_back({&module_[callee], operands_, waits_for_, own_name.empty() ? frame.op_name : own_name,
                        IdVector<InstructionId, InstructionId>(module_[callee].size()),
                        is_call ? OpenSite(instruction, frame.site) : CallSiteId()});
      return;
    }
    if (is_copy) instruction.set_name(module_.FreshName(instruction.name()));
    if (frame.site) instruction.set_call_site(frame.site);
    frame.new_ids[id] = writer_.Add(instruction, operands_, waits_for_);
  }

  CallSiteId OpenSite(const Instruction& call, CallSiteId parent) {
    std::vector<std::string_view> arguments;
    for (const InstructionId each : operands_) arguments.push_back(writer_[each].name());
    return module_.mutable_call_sites().Open({.parent = parent ? parent : kOutsideCalls,
                                              .name = call.name(),
                                              .function = module_[call.to_apply()].name,
                                              .attributes = call.attributes(),
                                              .arguments = module_.arena().Copy<std::string_view>(arguments)});
  }

  Module& module_;
  CalleeToInline callee_of_;
  ComputationWriter writer_;
  std::vector<Frame> stack_;
  std::vector<InstructionId> operands_;
  std::vector<InstructionId> waits_for_;
};

// XLA wants a body for each fusion, so those that came through a site from `first_site` on get copies.
void CopyInlinedFusionBodies(CallSiteId first_site, Module& module) {
  const auto was_inlined = [&](const Instruction& each) {
    return each.opcode() == Opcode::kFusion && each.call_site() >= first_site;
  };
  const size_t count_before = module.computations().size();
  // The copies join the list, since they may hold fusions too.
  for (size_t at = 0; at < module.computations().size(); ++at) {
    const ComputationId id = module.computations()[at];
    if (std::ranges::none_of(module[id].instructions, was_inlined)) continue;
    EditInstructions(module, id, [&](Instruction& fusion) {
      if (!was_inlined(fusion)) return;
      Computation body = module[fusion.fused_computation()];
      body.name = module.FreshName(body.name);
      const ComputationId copy = module.Add(body);
      EditInstructions(module, copy, [&](Instruction& each) {
        each.set_name(module.FreshName(each.name()));
        each.set_call_site(fusion.call_site());
      });
      fusion.set_attributes(WithCallee(fusion.attributes(), AttributeKey::kCalls, copy, module.arena()));
    });
  }
  if (module.computations().size() > count_before) module.RemoveUnreachableComputations();
}

}  // namespace

absl::Status InlineCalls(Module& module) {
  // The body of an async op must stay one instruction.
  std::vector<const Instruction*> wrapped;
  for (const ComputationId id : module.computations()) {
    for (const Instruction& each : module[id].instructions) {
      if (each.wrapped_opcode() == Opcode::kAsyncStart)
        each.ForEachCallee([&](ComputationId body) { wrapped.push_back(&module[body][module[body].root]); });
    }
  }
  const auto by_name = [](const Instruction* each) { return each->name().data(); };
  std::ranges::sort(wrapped, {}, by_name);
  const auto callee_of = [&](const Instruction& each) {
    const bool inlines = each.opcode() == Opcode::kCall && IsInlineableCall(each) &&
                         !IsManualComputationCall(module, each) &&
                         !std::ranges::binary_search(wrapped, each.name().data(), {}, by_name);
    return inlines ? each.to_apply() : ComputationId();
  };
  const CallSiteId first_site(module.call_sites().size());
  absl::Status status = Inliner(module, callee_of).Run();
  if (status.ok()) CopyInlinedFusionBodies(first_site, module);
  return status;
}

absl::Status Defuse(Module& module) {
  const auto callee_of = [](const Instruction& each) {
    return IsPlainFusion(each) ? each.fused_computation() : ComputationId();
  };
  absl::Status status = Inliner(module, callee_of).Run();
  if (!status.ok()) return status;
  // A producer that was copied into several fusions becomes one again.
  EliminateDeadCode(module);
  EliminateCommonSubexpressions(module);
  return status;
}

}  // namespace hlofuse
