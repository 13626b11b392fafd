// Every value that shares a buffer, or that something other than our kernels reads, gets a node of its own. So the new
// schedule has the buffers of the old one, and the planner only has to keep each writer after the readers.
#include "hlofuse/fusion/scheduled/defuse.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/fusion/native/fingerprint.h"
#include "hlofuse/fusion/xla/predicates/in_place.h"
#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::scheduled {
namespace {

using Kind = Defused::Kind;
using Nodes = absl::InlinedVector<InstructionId, 4>;

class Defuser {
 public:
  Defuser(Module& module, const Buffers& buffers, const Segment& segment, const XlaKernels& kernels)
      : module_(module),
        buffers_(buffers),
        segment_(segment),
        kernels_(kernels),
        writer_(module),
        nothing_(module.TupleShape({})) {}

  Defused Run() && {
    AddInputs();
    for (const InstructionId id : segment_.ids()) {
      if (kernels_[id].is_candidate()) {
        AddKernel(ViewOf(id));
      } else if (!IsRenaming(*ViewOf(id))) {
        AddStandIn(ViewOf(id));
      }
    }
    const InstructionId end = AddNode({Opcode::kTuple, nothing_, "end"}, outliving_, {Kind::kEnd});
    result_.computation = writer_.Finish("defused", end);
    return std::move(result_);
  }

 private:
  struct Facts {
    InstructionId viewed;       // The node behind its bitcasts and broadcasts.
    InstructionId last_reader;  // Through any views.
    bool gives_value = false;   // Some result of a kernel is this node, or a view of it.
    bool is_overwritten = false;
  };

  InstructionView ViewOf(InstructionId id) const { return {module_, {segment_.computation, id}}; }
  const Site& SiteOf(uint32_t index) const { return buffers_.site({segment_.computation, InstructionId(index)}); }

  bool IsImmediate(ValueId value) const {
    const Instruction& definer = module_[buffers_.values[value].definer];
    return definer.opcode() == Opcode::kConstant && definer.shape().is_array() && definer.shape().element_count == 1 &&
           !definer.is_elided_constant();
  }

  bool IsView(InstructionId node) const {
    const Opcode opcode = writer_[node].opcode();
    return opcode == Opcode::kBitcast || opcode == Opcode::kBroadcast || opcode == Opcode::kIota ||
           opcode == Opcode::kConstant;
  }

  InstructionId AddNode(const Instruction& instruction, std::span<const InstructionId> operands,
                        Defused::Origin origin) {
    const InstructionId node = writer_.Add(instruction, operands);
    result_.origins.Add(origin);
    facts_.Add({IsView(node) && !operands.empty() ? facts_[operands.front()].viewed : node, {}});
    for (const InstructionId each : IsView(node) ? operands.first(0) : operands)
      facts_[facts_[each].viewed].last_reader = node;
    return node;
  }

  void AddGiven(ValueId value, Opcode opcode, std::span<const InstructionId> operands) {
    if (IsImmediate(value) || nodes_.contains(value)) return;
    nodes_[value] = AddNode({opcode, *buffers_.values[value].shape, "given"}, operands, {Kind::kGiven, {}, value});
  }

  void AddInputs() {
    for (const InstructionId id : segment_.ids()) {
      const InstructionView each = ViewOf(id);
      if (IsRenaming(*each)) continue;
      for (const InstructionId operand : each->operands()) {
        for (const ValueId value : buffers_.Of(ViewOf(operand).ref())) {
          if (!kernels_[id].is_candidate()) needed_.insert(value);
          if (buffers_.values[value].written < SiteOf(segment_.begin).begin) AddGiven(value, Opcode::kParameter, {});
        }
      }
    }
  }

  // Library calls and loops keep their order. A kernel that is kept may move as ours do.
  void AddStandIn(InstructionView kept) {
    for (const Overwrite& each : buffers_.OverwritesIn(kept.ref())) AddIfLeftByCallee(each.old);
    Nodes operands;
    for (const InstructionId operand : kept->operands()) {
      for (const ValueId each : buffers_.Of(ViewOf(operand).ref())) {
        if (!IsImmediate(each)) operands.push_back(nodes_.at(each));
      }
    }
    const bool keeps_order = !kernels_[kept.id()].is_kernel;
    if (keeps_order && last_call_) operands.push_back(last_call_);
    const InstructionId node =
        AddNode({Opcode::kCustomCall, nothing_, kept->name()}, operands, {Kind::kStandIn, kept.id()});
    if (keeps_order) last_call_ = node;
    stand_ins_.emplace(SiteOf(kept.id().index()).end, node);
    for (const Overwrite& each : buffers_.OverwritesIn(kept.ref())) NoteOverwrite(each.old, node);
    for (const ValueId each : buffers_.Of(kept.ref())) {
      AddGiven(each, Opcode::kCustomCall, {&node, 1});
      if (Outlives(each) && !IsImmediate(each) && buffers_.values[each].definer == kept.ref())
        outliving_.push_back(nodes_.at(each));
    }
  }

  // A callee may have used the buffer for an array that it does not return. The next writer must still wait for it.
  void AddIfLeftByCallee(ValueId old) {
    const Time written = buffers_.values[old].written;
    const auto caller = stand_ins_.lower_bound(written);
    if (written >= SiteOf(segment_.begin).begin && caller != stand_ins_.end())
      AddGiven(old, Opcode::kCustomCall, {&caller->second, 1});
  }

  void NoteOverwrite(ValueId old, InstructionId writer) {
    const auto found = nodes_.find(old);
    if (found == nodes_.end() || std::exchange(facts_[found->second].is_overwritten, true)) return;
    result_.constraints.overwrites.push_back({found->second, writer});
  }

  bool Outlives(ValueId value) const { return buffers_.values[value].last_read > SiteOf(segment_.end - 1).end; }

  // An op that another kernel also computed becomes one node.
  InstructionId AddOp(const Instruction& op, std::span<const InstructionId> operands) {
    if (IsUpdate(op.opcode())) return AddNode(op, operands, {Kind::kOp, kernel_});
    std::string key = Concat(Name(op.opcode()), op.shape().text);
    for (const InstructionId each : operands) key += Concat(",", each.index());
    native::AppendAttributes(op, key);
    if (native::AppliesComputation(op.opcode())) {
      const std::optional<Opcode> combiner = native::SimpleCombiner(module_, op);
      key += combiner ? std::string(Name(*combiner)) : Concat(" ", op.to_apply().index());
    }
    InstructionId& node = known_[key];
    if (!node || facts_[node].is_overwritten) return node = AddNode(op, operands, {Kind::kOp, kernel_});
    if (!IsView(node)) result_.overlapping.emplace_back(result_.origins[node].instruction, kernel_);
    return node;
  }

  InstructionId AddCopy(InstructionId node) {
    return AddNode({Opcode::kCopy, writer_[node].shape(), "copy"}, {&node, 1}, {Kind::kOp, kernel_});
  }

  void Absorb(InstructionId view_kernel) {
    std::vector<InstructionId> views = result_.absorbed[view_kernel];
    views.push_back(view_kernel);
    std::vector<InstructionId>& own = result_.absorbed[kernel_];
    own.insert(own.end(), views.begin(), views.end());
    SortDistinct(own);
  }

  InstructionId Read(InstructionView operand) {
    const ValueId value = buffers_.Of(operand.ref()).front();
    const InstructionId node =
        IsImmediate(value) ? AddOp(module_[buffers_.values[value].definer], {}) : nodes_.at(value);
    if (!IsImmediate(value) && IsView(node)) Absorb(buffers_.values[value].definer.instruction);
    if (&writer_[node].shape() == &operand->shape()) return node;
    return AddOp({Opcode::kBitcast, operand->shape(), "bitcast"}, {&node, 1});
  }

  // An update that XLA did not make in place must not come to be, so it gets an array of its own to update.
  InstructionId AddKernelOp(const Instruction& op, Nodes operands, bool is_in_place) {
    if (op.opcode() == Opcode::kDynamicUpdateSlice && !is_in_place) operands.front() = AddCopy(operands.front());
    return AddOp(op, operands);
  }

  // Returns the nodes of the root, or of its operands if it is a tuple.
  Nodes Inline(InstructionView fusion, const Nodes& arguments) {
    const InstructionView root = fusion.fused_root();
    const bool has_tuple = root->opcode() == Opcode::kTuple;
    IdVector<InstructionId, uint8_t> in_place(fusion.body().size());
    for (const Alias& each : InPlaceAliases(fusion))
      in_place[BehindBitcasts(has_tuple ? root.operand(each.in_result.front()) : root).id()] = 1;
    IdVector<InstructionId, InstructionId> nodes(fusion.body().size());
    for (const InstructionId id : fusion.body().ids()) {
      const Instruction& op = *root.sibling(id);
      Nodes operands;
      for (const InstructionId each : op.operands()) operands.push_back(nodes[each]);
      if (op.opcode() == Opcode::kTuple) return operands;
      nodes[id] = op.opcode() == Opcode::kParameter ? arguments[op.parameter_number()]
                                                    : AddKernelOp(op, operands, in_place[id] != 0);
    }
    return {nodes[root.id()]};
  }

  Nodes InlineProduct(InstructionView product, const Computation& body) {
    Nodes operands;
    for (const InstructionId each : product->operands()) {
      if (std::ranges::count(operands, each) == 0) operands.push_back(each);
    }
    IdVector<InstructionId, InstructionId> nodes(body.size());
    for (const InstructionId id : body.ids()) {
      const Instruction& op = body[id];
      if (op.opcode() == Opcode::kTuple || op.opcode() == Opcode::kCustomCall) continue;  // For the workspace.
      Nodes own;
      for (const InstructionId each : op.operands()) own.push_back(nodes[each]);
      nodes[id] = op.opcode() == Opcode::kParameter ? Read(ViewOf(operands[op.parameter_number()])) : AddOp(op, own);
    }
    return {nodes[body.root]};
  }

  Nodes AddOps(InstructionView kernel) {
    if (const ComputationId product = kernels_[kernel.id()].product) return InlineProduct(kernel, module_[product]);
    Nodes operands;
    for (const InstructionId each : kernel->operands()) operands.push_back(Read(ViewOf(each)));
    return TakeApart(kernel.is_fusion() ? Inline(kernel, operands) : Nodes{AddKernelOp(*kernel, operands, true)});
  }

  // Each variadic op gives way to its results.
  Nodes TakeApart(const Nodes& results) {
    Nodes arrays;
    for (const InstructionId node : results) {
      const Shape& shape = writer_[node].shape();
      if (!shape.is_tuple()) arrays.push_back(node);
      for (size_t at = 0; at < shape.elements.size(); ++at) {
        const Attribute index = MakeAttribute(AttributeKey::kIndex, static_cast<int64_t>(at), module_.arena());
        const Attributes attributes = module_.arena().Copy<Attribute>({&index, 1});
        arrays.push_back(AddOp({Opcode::kGetTupleElement, *shape.elements[at], "element", attributes}, {&node, 1}));
      }
    }
    return arrays;
  }

  void AddKernel(InstructionView kernel) {
    kernel_ = kernel.id();
    const std::span<const Overwrite> overwrites = buffers_.OverwritesIn(kernel.ref());
    for (const Overwrite& each : overwrites) AddIfLeftByCallee(each.old);
    Nodes results = AddOps(kernel);
    const std::span<const ValueId> values = buffers_.Of(kernel.ref()).first(results.size());
    // The copies that save results come first, since a result may be the very array that another overwrites.
    for (size_t at = 0; at < values.size(); ++at) results[at] = Detach(values[at], results[at]);
    for (size_t at = 0; at < values.size(); ++at) {
      const auto overwrite = std::ranges::find(overwrites, values[at], &Overwrite::written);
      const bool overwrites_node =
          overwrite != overwrites.end() && nodes_.contains(overwrite->old) && !IsFilledAndScattered(values[at]);
      if (overwrites_node && !CanOverwrite(results[at], nodes_.at(overwrite->old))) results[at] = AddCopy(results[at]);
      Define(values[at], results[at]);
      if (overwrites_node) NoteOverwrite(overwrite->old, results[at]);
    }
  }

  // Whether its buffer holds only a fill and a scatter into that, both of which are ours to compute as we like.
  bool IsFilledAndScattered(ValueId value) const {
    const Buffer& buffer = buffers_.BufferOf(value);
    const auto is_ours = [&](ValueId each) {
      const InstructionRef definer = buffers_.values[each].definer;
      return definer.computation == segment_.computation && definer.instruction.index() >= segment_.begin &&
             definer.instruction.index() < segment_.end && kernels_[definer.instruction].is_candidate();
    };
    if (buffer.values.size() != 2 || !std::ranges::all_of(buffer.values, is_ours)) return false;
    const InstructionView fill(module_, buffers_.values[buffer.values[0]].definer);
    const InstructionView update(module_, buffers_.values[buffer.values[1]].definer);
    return fill->operands().empty() && !needed_.contains(buffer.values[0]) &&
           buffers_.values[buffer.values[0]].last_read == buffers_.values[buffer.values[1]].written &&
           (update.is_fusion() ? update.fused_root() : update)->opcode() == Opcode::kScatter;
  }

  bool NeedsMemory(ValueId value) const {
    return (buffers_.SharesBuffer(value) && !IsFilledAndScattered(value)) || needed_.contains(value) || Outlives(value);
  }

  InstructionId BehindRenamings(InstructionId node) const {
    while (writer_[node].opcode() == Opcode::kBitcast) {
      const Shape& viewed = writer_[writer_[node].operand(0)].shape();
      if (viewed.stored_bits != writer_[node].shape().stored_bits) break;
      node = writer_[node].operand(0);
    }
    return node;
  }

  // A node that is the value and nothing else, where that matters.
  InstructionId Detach(ValueId value, InstructionId node) {
    const ValueId viewed = result_.origins[facts_[node].viewed].value;
    bool is_own = (!viewed || !buffers_.SharesBuffer(viewed)) &&
                  !(IsFilledAndScattered(value) && writer_[node].opcode() != Opcode::kScatter);
    if (NeedsMemory(value)) {
      node = BehindRenamings(node);
      const bool is_unfit = facts_[node].gives_value || writer_[node].opcode() == Opcode::kGetTupleElement;
      is_own = !IsView(node) && !result_.origins[node].value && !(buffers_.SharesBuffer(value) && is_unfit);
    }
    if (!is_own) node = AddCopy(node);
    if (NeedsMemory(value)) result_.origins[node].value = value;
    facts_[facts_[node].viewed].gives_value = true;
    return node;
  }

  // Whether the node comes after all else that reads `old`, and is not bound for another array's memory.
  bool CanOverwrite(InstructionId node, InstructionId old) const {
    const InstructionId last_reader = facts_[old].last_reader;
    const bool updates_another =
        writer_[node].opcode() == Opcode::kDynamicUpdateSlice && facts_[writer_[node].operand(0)].viewed != old;
    return old < node && (!last_reader || last_reader <= node) && !updates_another;
  }

  void Define(ValueId value, InstructionId node) {
    nodes_[value] = node;
    if (!NeedsMemory(value)) return;
    // A copy has taken the place of the node that Detach chose.
    if (!result_.origins[node].value)
      std::swap(result_.origins[node].value, result_.origins[writer_[node].operand(0)].value);
    result_.constraints.stored.push_back(node);
    if (Outlives(value)) outliving_.push_back(node);
  }

  Module& module_;
  const Buffers& buffers_;
  const Segment& segment_;
  const XlaKernels& kernels_;
  ComputationWriter writer_;
  const Shape& nothing_;
  Defused result_;
  IdVector<InstructionId, Facts> facts_;
  absl::flat_hash_map<ValueId, InstructionId> nodes_;
  absl::flat_hash_map<std::string, InstructionId> known_;
  absl::flat_hash_set<ValueId> needed_;      // By what is not taken apart.
  std::map<Time, InstructionId> stand_ins_;  // By when each ends.
  Nodes outliving_;
  InstructionId last_call_;
  InstructionId kernel_;  // The one at hand.
};

}  // namespace

Defused Defuse(Module& module, const Buffers& buffers, const Segment& segment, const XlaKernels& kernels) {
  return Defuser(module, buffers, segment, kernels).Run();
}

}  // namespace hlofuse::scheduled
