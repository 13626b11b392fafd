// Tuples, their elements, bitcasts and constants are written when something first needs them, so none is left unused.
#include "hlofuse/fusion/scheduled/schedule_writer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"

#include "hlofuse/fusion/scheduled/ptx_call.h"
#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::scheduled {
namespace {

// An array as the nth leaf of an instruction.
struct Leaf {
  InstructionId instruction;
  size_t number = 0;
};

bool IsInFlight(Opcode opcode) {
  return Name(opcode).ends_with("-start") || opcode == Opcode::kAsyncUpdate || opcode == Opcode::kSend ||
         opcode == Opcode::kRecv;
}

class ScheduleWriter {
 public:
  ScheduleWriter(Module& module, const Buffers& buffers, ComputationId id, const XlaKernels& kernels)
      : module_(module),
        buffers_(buffers),
        id_(id),
        old_(module[id]),
        kernels_(kernels),
        writer_(module),
        new_ids_(old_.size()) {}

  std::vector<NamedLaunch> Run(std::span<const SegmentPlan* const> plans) && {
    for (const InstructionId each : old_.ids()) {
      sources_.Add(LookThroughTuple(each));
      if (old_[each].opcode() == Opcode::kParameter) Keep(each);
      if (old_[each].opcode() == Opcode::kConstant) NoteHolder(each);
    }
    uint32_t next = 0;
    for (const SegmentPlan* plan : plans) {
      KeepAll({id_, next, plan->segment.begin});
      ours_.assign(plan->arrays.size());
      for (const SegmentStep& each : plan->steps) each.launch ? AddCall(*plan, *each.launch) : Keep(each.kept);
      next = plan->segment.end;
    }
    KeepAll({id_, next, static_cast<uint32_t>(old_.size())});
    const InstructionId root = Demand(old_.root);
    module_.Replace(id_, writer_.Finish(old_.name, root, old_.attributes));
    return std::move(calls_);
  }

 private:
  // A tuple is built only for what takes it whole. Built late, it could hold an array that is gone by then.
  InstructionId LookThroughTuple(InstructionId id) const {
    if (old_[id].opcode() != Opcode::kGetTupleElement) return id;
    const Instruction& tuple = old_[sources_[old_[id].operand(0)]];
    return tuple.opcode() == Opcode::kTuple ? sources_[tuple.operand(old_[id].tuple_index())] : id;
  }

  void KeepAll(const Segment& segment) {
    for (const InstructionId each : segment.ids()) {
      if (!IsRenaming(old_[each])) Keep(each);
    }
  }

  void Keep(InstructionId id) {
    for (const InstructionId each : old_[id].operands()) Demand(each);
    Copy(id);
    if (!IsInFlight(old_[id].opcode())) NoteHolder(id);
  }

  // What passes through a barrier or a transfer is read from there on.
  void NoteHolder(InstructionId id) {
    size_t number = 0;
    for (const ValueId each : buffers_.Of({id_, id})) holders_[each] = {id, number++};
  }

  // The schedule is the order, so an edge from what has not been written is dropped.
  void Copy(InstructionId id) {
    std::vector<InstructionId> operands;
    std::vector<InstructionId> controls;
    for (const InstructionId each : old_[id].operands()) operands.push_back(new_ids_[sources_[each]]);
    for (const InstructionId each : old_[id].control_predecessors()) {
      if (new_ids_[each] && !kernels_[each].is_candidate() && !IsRenaming(old_[each]))
        controls.push_back(new_ids_[each]);
    }
    if (old_[id].opcode() != Opcode::kGetTupleElement) {
      new_ids_[id] = writer_.Add(old_[id], operands, controls);
      return;
    }
    InstructionId& element = elements_[{operands.front(), old_[id].tuple_index()}];
    new_ids_[id] = element = element ? element : writer_.Add(old_[id], operands);
  }

  bool IsReplaced(InstructionId id) const {
    while (old_[id].opcode() == Opcode::kGetTupleElement) id = sources_[old_[id].operand(0)];
    return kernels_[id].is_candidate();
  }

  InstructionId Demand(InstructionId wanted) {
    for (std::vector<InstructionId> stack = {sources_[wanted]}; !stack.empty();) {
      const InstructionId id = stack.back();
      const size_t depth = stack.size();
      if (!new_ids_[id] && IsReplaced(id)) {
        std::span<const ValueId> values = buffers_.Of({id_, id});
        new_ids_[id] = Assemble(old_[id].shape(), values);
      }
      for (const InstructionId each : new_ids_[id] ? std::span<const InstructionId>() : old_[id].operands()) {
        if (!new_ids_[sources_[each]]) stack.push_back(sources_[each]);
      }
      if (stack.size() > depth) continue;
      if (!new_ids_[id]) Copy(id);
      stack.pop_back();
    }
    return new_ids_[sources_[wanted]];
  }

  // From the results of our calls. Takes the values that it uses off the list.
  InstructionId Assemble(const Shape& shape, std::span<const ValueId>& values) {
    if (shape.is_array()) return As(ArrayAt(computed_.at(std::exchange(values, values.subspan(1)).front())), shape);
    std::vector<InstructionId> elements;
    for (const Shape* each : shape.elements) elements.push_back(Assemble(*each, values));
    return Add(Opcode::kTuple, shape, elements);
  }

  InstructionId Add(Opcode opcode, const Shape& shape, std::span<const InstructionId> operands,
                    std::span<const Attribute> attributes = {}) {
    return writer_.Add({opcode, shape, module_.FreshName(Name(opcode)), module_.arena().Copy(attributes)}, operands);
  }

  InstructionId As(InstructionId array, const Shape& shape) {
    return &writer_[array].shape() == &shape ? array : Add(Opcode::kBitcast, shape, {&array, 1});
  }

  InstructionId ArrayAt(Leaf leaf) {
    while (writer_[leaf.instruction].shape().is_tuple()) {
      const Shape& tuple = writer_[leaf.instruction].shape();
      size_t index = 0;
      for (size_t count = 0; leaf.number >= (count = ArrayShapes(*tuple.elements[index]).size()); ++index)
        leaf.number -= count;
      InstructionId& element = elements_[{leaf.instruction, index}];
      const Attribute position = MakeAttribute(AttributeKey::kIndex, static_cast<int64_t>(index), module_.arena());
      if (!element)
        element = Add(Opcode::kGetTupleElement, *tuple.elements[index], {&leaf.instruction, 1}, {&position, 1});
      leaf.instruction = element;
    }
    return leaf.instruction;
  }

  InstructionId Input(const SegmentPlan& plan, ArrayId array) {
    if (ours_[array].instruction) return ArrayAt(ours_[array]);
    const ValueId value = plan.arrays[array].value;
    const auto holder = holders_.find(value);
    if (holder == holders_.end()) return ArrayAt(computed_.at(value));
    return ArrayAt({Demand(holder->second.instruction), holder->second.number});
  }

  // That of the first of XLA's kernels that says where it came from.
  std::string_view MetadataOf(const Launch& launch) const {
    for (const InstructionId each : launch.replaced) {
      const std::string_view metadata = old_[each].attributes().Text(AttributeKey::kMetadata);
      if (metadata.find("op_name=") != std::string_view::npos) return metadata;
    }
    return {};
  }

  void AddCall(const SegmentPlan& plan, const Launch& launch) {
    const native::Body& body = launch.lowering->body;
    std::vector<InstructionId> operands;
    for (const ArrayId each : launch.inputs) operands.push_back(Input(plan, each));
    if (launch.counter_sets > 1) operands.push_back(CounterSet(launch.counter_set));
    for (size_t result = 0; result < launch.results.size(); ++result) {
      if (const native::OpId input = launch.lowering->blueprint.overwritten[result])
        operands[body[input].number] = As(operands[body[input].number], *body[body.results()[result]].shape);
    }
    const InstructionId call = writer_.Add(MakePtxCall(module_, launch, MetadataOf(launch)), operands);
    calls_.push_back({writer_[call].name(), &launch});
    for (size_t result = 0; result < launch.results.size(); ++result) {
      ours_[launch.results[result]] = {call, result};
      if (const ValueId value = plan.arrays[launch.results[result]].value) computed_[value] = {call, result};
    }
  }

  // XLA makes a symbol of a constant's name, which may not hold a dot.
  InstructionId CounterSet(int64_t number) {
    const std::string name = absl::StrReplaceAll(std::string(module_.FreshName("hlofuse_counter_set")), {{".", "_"}});
    const Attribute literal(AttributeKey::kConstantValue, module_.arena().Copy(Concat(number)));
    return writer_.Add({Opcode::kConstant, **module_.ArrayShape({.type = ElementType::kS32}),
                        module_.arena().Copy(name), module_.arena().Copy<Attribute>({&literal, 1})});
  }

  Module& module_;
  const Buffers& buffers_;
  ComputationId id_;
  const Computation old_;
  const XlaKernels& kernels_;
  ComputationWriter writer_;
  IdVector<InstructionId, InstructionId> sources_;  // What each old instruction is, behind any tuple.
  IdVector<InstructionId, InstructionId> new_ids_;
  absl::flat_hash_map<std::pair<InstructionId, size_t>, InstructionId> elements_;
  absl::flat_hash_map<ValueId, Leaf> holders_;   // In the old schedule.
  absl::flat_hash_map<ValueId, Leaf> computed_;  // By our calls.
  IdVector<ArrayId, Leaf> ours_;                 // Of the segment at hand.
  std::vector<NamedLaunch> calls_;
};

}  // namespace

std::vector<NamedLaunch> WriteSchedule(Module& module, const Buffers& buffers,
                                       std::span<const SegmentPlan* const> plans, const XlaKernels& kernels) {
  return ScheduleWriter(module, buffers, plans.front()->segment.computation, kernels).Run(plans);
}

}  // namespace hlofuse::scheduled
