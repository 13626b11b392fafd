// Writes each inlined call's instructions as a function again. The functions that are under way form a stack, and a
// value is handed down through parameters, or up through results, only as far as it is needed.
#include <algorithm>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/frontend_attributes.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/call_order.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/attribute_text.h"

namespace hlofuse {
namespace {

// The call's own, less those that describe a signature which it no longer has.
Attributes RestoredAttributes(const CallSite& site, ComputationId callee, bool same_arguments, bool same_result,
                              Arena& arena) {
  const bool same_signature = same_arguments && same_result;
  std::vector<Attribute> attributes;
  for (const Attribute& each : site.attributes) {
    const bool describes_result = each.key() == AttributeKey::kSharding || each.key() == AttributeKey::kOrigin;
    if ((describes_result && !same_result) || (each.name() == "is_composite" && !same_signature)) continue;
    attributes.push_back(each.key() == AttributeKey::kToApply ? MakeAttribute(each.key(), callee, arena) : each);
  }
  EraseFrontendAttributes(attributes, arena, [&](std::string_view key) {
    return (key.starts_with("composite.") && !same_signature) || (key.starts_with("xla.sdy.") && !same_result);
  });
  return arena.Copy<Attribute>(attributes);
}

class Outliner {
 public:
  Outliner(Module& module, ComputationId id, absl::flat_hash_set<std::string_view>& function_names)
      : module_(module),
        tree_(module.call_sites()),
        old_(module[id]),
        placement_(PlaceInCalls(module, id)),
        function_names_(function_names),
        values_(old_.size()),
        finishers_(old_.size()) {}

  Computation Run(CallOrderer& orderer) {
    NoteUsers();
    // The first step enters the computation itself, and the last leaves it.
    const std::vector<CallStep> steps = orderer.Order(old_, placement_);
    for (const CallStep step : std::span(steps).first(steps.size() - 1)) {
      if (step.kind == CallStep::kEnter) scopes_.push_back({CallSiteId(step.index), ComputationWriter(module_)});
      if (step.kind == CallStep::kInstruction) Write(InstructionId(step.index));
      if (step.kind == CallStep::kLeave) Leave();
    }
    return scopes_.front().writer.Finish(old_.name, values_[old_.root].id, old_.attributes);
  }

 private:
  // What stands for an old instruction in the innermost scope that has it, and which sites still want it.
  struct Binding {
    InstructionId id;
    uint32_t depth = 0;
    CallSiteId first_user;
    CallSiteId last_user = kOutsideCalls;

    void NoteUser(CallSiteId site) {
      first_user = std::min(first_user, site);
      last_user = std::max(last_user, site);
    }
  };
  struct Scope {
    CallSiteId site;
    ComputationWriter writer;
    std::vector<InstructionId> made;       // Old ids: its own instructions, and what its calls hand up.
    std::vector<InstructionId> arguments;  // Old ids.
    std::vector<InstructionId> operands;   // The arguments' ids in the caller.
    std::vector<InstructionId> waits_for;  // Ids in the caller.
  };
  struct Result {
    InstructionId root;
    bool is_former = false;  // Whether it is what the function returned before it was inlined.
  };

  void NoteUsers() {
    values_[old_.root].NoteUser(kOutsideCalls);
    for (const InstructionId id : old_.ids()) {
      for (const InstructionId each : old_[id].operands()) values_[each].NoteUser(placement_[id]);
      for (const InstructionId each : old_[id].control_predecessors()) finishers_[each].NoteUser(placement_[id]);
    }
  }

  uint32_t depth() const { return static_cast<uint32_t>(scopes_.size() - 1); }

  void Bind(Binding& binding, InstructionId id) const {
    binding.id = id;
    binding.depth = depth();
  }

  bool IsWantedOutside(const Binding& binding, CallSiteId site) const {
    return binding.first_user && !(tree_.Contains(site, binding.first_user) && tree_.Contains(site, binding.last_user));
  }

  // An instruction that only carries values into or out of a call, and so is described as the call is.
  Instruction Carrier(Opcode opcode, const Shape& shape, CallSiteId site, std::vector<Attribute> attributes = {}) {
    if (const Attribute* metadata = tree_[site].attributes.Find(AttributeKey::kMetadata))
      attributes.push_back(*metadata);
    return {opcode, shape, module_.FreshName(Name(opcode)), module_.arena().Copy<Attribute>(attributes)};
  }

  InstructionId HandDown(InstructionId old) {
    Binding& value = values_[old];
    while (value.depth < depth()) {
      Scope& callee = scopes_[++value.depth];
      Instruction parameter = Carrier(Opcode::kParameter, old_[old].shape(), callee.site);
      parameter.set_parameter_number(callee.arguments.size());
      callee.arguments.push_back(old);
      callee.operands.push_back(std::exchange(value.id, callee.writer.Add(parameter)));
    }
    return value.id;
  }

  static std::vector<InstructionId> WithoutRepeats(std::vector<InstructionId> ids) {
    SortDistinct(ids);
    return ids;
  }

  void Write(InstructionId old) {
    operands_.clear();
    for (const InstructionId each : old_[old].operands()) operands_.push_back(HandDown(each));
    // A control edge that enters a call holds back all of it.
    std::vector<InstructionId> waits_for;
    for (const InstructionId each : old_[old].control_predecessors()) {
      const Binding& before = finishers_[each];
      (before.depth == depth() ? waits_for : scopes_[before.depth + 1].waits_for).push_back(before.id);
    }
    const InstructionId id = scopes_.back().writer.Add(old_[old], operands_, WithoutRepeats(std::move(waits_for)));
    Bind(values_[old], id);
    Bind(finishers_[old], id);
    scopes_.back().made.push_back(old);
  }

  // `outputs` are ids in the scope. The former root is kept if they can all be had from it.
  Result ChooseResult(Scope& scope, std::span<const InstructionId> outputs) {
    const auto former = std::ranges::find_if(scope.made, [&](InstructionId each) {
      return old_[each].name() == tree_[scope.site].result && values_[each].depth > depth();
    });
    if (former != scope.made.end()) {
      const InstructionId root = values_[*former].id;
      absl::flat_hash_set<InstructionId> within = {root};
      if (scope.writer[root].opcode() == Opcode::kTuple)
        within.insert(scope.writer[root].operands().begin(), scope.writer[root].operands().end());
      if (std::ranges::all_of(outputs, [&](InstructionId each) { return within.contains(each); })) return {root, true};
    }
    if (outputs.size() == 1) return {outputs.front()};
    std::vector<const Shape*> shapes;
    for (const InstructionId each : outputs) shapes.push_back(&scope.writer[each].shape());
    return {scope.writer.Add(Carrier(Opcode::kTuple, module_.TupleShape(shapes), scope.site), outputs)};
  }

  InstructionId AddCall(Scope& scope, Result result) {
    const CallSite& site = tree_[scope.site];
    const std::string_view function =
        function_names_.insert(site.function).second ? site.function : module_.FreshName(site.function);
    const ComputationId callee = module_.Add(scope.writer.Finish(function, result.root, old_.attributes));
    const bool same_arguments =
        std::ranges::equal(scope.arguments, site.arguments, {}, [&](InstructionId each) { return old_[each].name(); });
    // The copies of a nested call have one name, and may end up in one computation.
    const Instruction call(Opcode::kCall, module_[callee].result_shape(),
                           site.parent == kOutsideCalls ? site.name : module_.FreshName(site.name),
                           RestoredAttributes(site, callee, same_arguments, result.is_former, module_.arena()));
    return scopes_.back().writer.Add(call, scope.operands, WithoutRepeats(std::move(scope.waits_for)));
  }

  void Leave() {
    Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    std::vector<InstructionId> outputs;
    for (const InstructionId each : scope.made) {
      if (IsWantedOutside(values_[each], scope.site)) outputs.push_back(values_[each].id);
    }
    const Result result = ChooseResult(scope, outputs);
    absl::flat_hash_map<InstructionId, int64_t> positions;
    for (int64_t at = 0; const InstructionId each : scope.writer[result.root].operands()) positions.emplace(each, at++);
    const InstructionId call = AddCall(scope, result);

    for (size_t i = 0; i < scope.arguments.size(); ++i) Bind(values_[scope.arguments[i]], scope.operands[i]);
    for (const InstructionId each : scope.made) {
      Binding& value = values_[each];
      const bool is_output = IsWantedOutside(value, scope.site);
      if (is_output) Bind(value, value.id == result.root ? call : AddElement(call, positions.at(value.id), scope.site));
      if (!is_output) value.depth = 0;  // Out of reach from now on.
      if (is_output || IsWantedOutside(finishers_[each], scope.site)) scopes_.back().made.push_back(each);
      Bind(finishers_[each], call);
    }
  }

  InstructionId AddElement(InstructionId call, int64_t index, CallSiteId site) {
    ComputationWriter& writer = scopes_.back().writer;
    const Shape& shape = *writer[call].shape().elements[static_cast<size_t>(index)];
    const Attribute position = MakeAttribute(AttributeKey::kIndex, index, module_.arena());
    return writer.Add(Carrier(Opcode::kGetTupleElement, shape, site, {position}), {call});
  }

  Module& module_;
  const CallSiteTree& tree_;
  const Computation old_;
  const CallPlacement placement_;
  absl::flat_hash_set<std::string_view>& function_names_;
  IdVector<InstructionId, Binding> values_;
  IdVector<InstructionId, Binding> finishers_;  // For control edges: the instruction, or a call that holds it.
  std::vector<Scope> scopes_;
  std::vector<InstructionId> operands_;
};

}  // namespace

std::vector<CallLeftInline> OutlineCalls(Module& module) {
  std::vector<CallLeftInline> left_inline;
  if (!module.call_sites().empty()) {
    absl::flat_hash_set<std::string_view> function_names;
    for (const ComputationId id : module.computations()) function_names.insert(module[id].name);
    CallOrderer orderer(module.call_sites());
    // A kernel can hold no call.
    const std::vector<ComputationId> computations = ComputationsOutsideFusions(module);
    for (const ComputationId id : computations | std::views::reverse) {
      module.Replace(id, Outliner(module, id, function_names).Run(orderer));
      module.Renumber(id, {});
    }
    left_inline = orderer.left_inline();
    module.RemoveUnreachableComputations();
  }
  MergeEqualFunctions(module);
  ForgetCallSites(module);
  return left_inline;
}

}  // namespace hlofuse
