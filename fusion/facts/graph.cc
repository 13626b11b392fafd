#include "hlofuse/fusion/facts/graph.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "hlofuse/fusion/backend/rules.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse {
namespace {

// Every user copies the whole chain, so a longer one is cut.
constexpr uint8_t kMaxViewDepth = 16;
// XLA parity: a reduce is large if it shrinks its input this many times.
constexpr int64_t kLargeReduceRatio = 16;

bool IsViewOp(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  return opcode == Opcode::kBitcast || opcode == Opcode::kBroadcast || opcode == Opcode::kIota ||
         (opcode == Opcode::kConstant && instruction.shape().element_count <= 1);
}

bool HasNoControlEdges(const Computation& body) {
  return std::ranges::all_of(body.instructions,
                             [](const Instruction& each) { return each.control_predecessors().empty(); });
}

}  // namespace

NodeId Graph::UserOf(EdgeId id) const {
  const auto all = nodes_.ids();
  const auto after =
      std::ranges::upper_bound(all, id.index(), {}, [&](NodeId each) { return nodes_[each].first_edge; });
  return *(after - 1);
}

void Graph::Reserve(size_t node_count) {
  nodes_.reserve(node_count);
  edges_.reserve(2 * node_count);
}

NodeId Graph::AddOpaque(InstructionView instruction, std::span<const NodeId> operands) {
  const Shape& shape = instruction->shape();
  const NodeId id = nodes_.Add({.instruction = &*instruction,
                                .result = &shape,
                                .ref = instruction.ref(),
                                .first_edge = static_cast<uint32_t>(edges_.size()),
                                .operand_count = static_cast<uint32_t>(operands.size()),
                                .elements = static_cast<float>(shape.first_array().element_count),
                                .bytes = static_cast<float>(shape.padded_byte_size),
                                .opcode = instruction->opcode(),
                                .element_bits = static_cast<uint8_t>(BitWidth(shape.first_array().type))});
  for (const NodeId each : operands) edges_.push_back({each, each, {}});
  return id;
}

bool Graph::NeedsWholeBody(InstructionView instruction, std::span<const NodeId> operands) const {
  if (target_.emitters() == Emitters::kXla) return false;
  const Opcode opcode = instruction->opcode();
  if (opcode == Opcode::kGetTupleElement) return nodes_[operands.front()].role == Role::kOp;
  return (opcode == Opcode::kBitcast || opcode == Opcode::kBitcastConvert) && !IsEmittable(instruction) &&
         IsNativelyEmittable(instruction);
}

NodeId Graph::Add(InstructionView instruction, std::span<const NodeId> operands, Placement placement) {
  const NodeId id = AddOpaque(instruction, operands);
  Node& node = nodes_[id];
  node.has_control_edge = placement == Placement::kControlEdge;
  if (backend() != nullptr && backend()->unfusible_ops && backend()->unfusible_ops(instruction)) return id;
  const bool is_dot = node.opcode == Opcode::kDot;
  const std::optional<float> flops = is_dot && !takes_dots_ ? std::nullopt : costs_.Flops(instruction);
  node.needs_whole_body = is_dot && flops;
  if (NeedsWholeBody(instruction, operands)) {
    // It may end up outside all kernels, so its operand must be in memory and its edge looks through nothing.
    node.role = node.has_control_edge ? Role::kOpaque : Role::kOp;
    node.needs_whole_body = true;
    node.flops = flops.value_or(0);
    return id;
  }
  if (!flops) {
    if (backend() != nullptr) AdmitIfExtraOp(instruction, id);
    return id;
  }

  const uint8_t depth = operands.empty() ? 0 : nodes_[operands.front()].view_depth;
  if (IsViewOp(*instruction) && placement == Placement::kFree && depth < kMaxViewDepth) {
    node.role = Role::kView;
    node.view_depth = depth + 1;
  } else if (node.opcode == Opcode::kBitcast || node.opcode == Opcode::kConstant) {
    return id;  // On their own these need no kernel.
  } else {
    node.role = Role::kOp;
    node.flops = *flops;
    Describe(instruction, node);
  }
  LookThroughViews(instruction, id);
  return id;
}

void Graph::AdmitIfExtraOp(InstructionView instruction, NodeId id) {
  const std::optional<float> flops = ExtraOpFlops(*backend(), instruction);
  if (!flops) return;
  Node& node = nodes_[id];
  node.role = Role::kOp;
  node.flops = *flops;
  node.is_extra_op = true;
  LookThroughViews(instruction, id);
}

void Graph::Describe(InstructionView instruction, Node& node) {
  node.intermediate = IsIntermediate(instruction);
  node.keeps_index = node.intermediate || Category(node.opcode) == OpCategory::kElementwise;
  node.breaks_coalescing = BreaksCoalescing(instruction);
  if (node.keeps_index) return;
  node.prevents_unrolling = PreventsUnrolling(instruction);
  node.large_reduce = node.opcode == Opcode::kReduce && node.shape().is_array() &&
                      instruction.operand_shape(0).element_count / kLargeReduceRatio >= node.shape().element_count;
  if (std::optional<Hero> hero = AsHero(instruction, device())) node.hero = &heroes_.emplace_back(*std::move(hero));
}

void Graph::LookThroughViews(InstructionView instruction, NodeId id) {
  const Node& node = nodes_[id];
  for (size_t position = 0; position < node.operand_count; ++position) {
    Edge& edge = edges_[node.first_edge + position];
    if (!node.keeps_index) edge.utilization = OperandUtilization(instruction, position);
    const Node& operand = nodes_[edge.operand];
    // A scatter's array must be in memory, even if it is all zeros.
    if (operand.role != Role::kView || (node.opcode == Opcode::kScatter && position == 0)) continue;
    const Edge behind = operand.operand_count == 0 ? Edge() : edges_[operand.first_edge];
    edge.source = behind.source;
    edge.broadcast = operand.opcode == Opcode::kBroadcast ? edge.operand : behind.broadcast;
  }
}

bool Graph::CanOpen(const Instruction& fusion) const {
  if (IsPlainFusion(fusion)) return true;
  // XLA hands softmax and its like to Triton before it fuses. Our own emitters can take their neighbours in too.
  return target_.emitters() == Emitters::kNative && (IsNativeFusion(fusion) || FusionBackendKind(fusion) == "__triton");
}

std::optional<InlinedBody> Graph::AddBody(InstructionView fusion, std::span<const NodeId> operands) {
  if (!CanOpen(*fusion) || !HasNoControlEdges(fusion.body())) return std::nullopt;
  const Computation& body = fusion.body();
  const InstructionView root = fusion.fused_root();
  const std::span<const InstructionId> results =
      root->opcode() == Opcode::kTuple ? root->operands() : std::span(&body.root, 1);

  enum Need : uint8_t { kDead, kLive, kScattered, kOutput };
  IdVector<InstructionId, Need> needs(body.size(), kDead);
  for (const InstructionId each : results) needs[each] = kOutput;
  for (const InstructionId id : body.ids() | std::views::reverse) {
    if (needs[id] == kDead) continue;
    const bool renames_output =
        needs[id] == kOutput && body[id].opcode() == Opcode::kBitcast && IsEmittable(root.sibling(id));
    for (const InstructionId each : body[id].operands())
      needs[each] = std::max(needs[each], renames_output ? kOutput : kLive);
    if (body[id].opcode() == Opcode::kScatter) {
      // No edge looks through a scatter's array, so one that is computed here must be a member.
      const InstructionView array = root.sibling(body[id].operand(0));
      if (array->opcode() == Opcode::kBitcast && BehindBitcasts(array)->opcode() != Opcode::kParameter)
        return std::nullopt;
      if (array->opcode() != Opcode::kBitcast) needs[array.id()] = std::max(needs[array.id()], kScattered);
    }
    if (renames_output) needs[id] = kLive;
  }

  const size_t size_before = size();
  InlinedBody inlined;
  IdVector<InstructionId, NodeId> nodes(body.size());
  std::vector<NodeId> node_operands;
  bool complete = !results.empty();
  const bool took_dots = std::exchange(takes_dots_, true);
  for (const InstructionId id : body.ids()) {
    if (needs[id] == kDead || !complete) continue;
    if (body[id].opcode() == Opcode::kParameter) {
      nodes[id] = operands[body[id].parameter_number()];
      // The body's ops are judged by its parameters, whose layouts need not be those of the operands.
      const Shape& operand = nodes_[nodes[id]].shape();
      complete = needs[id] != kOutput && (&operand == &body[id].shape() || IsPlainArray(operand));
      continue;
    }
    node_operands.clear();
    for (const InstructionId each : body[id].operands()) node_operands.push_back(nodes[each]);
    nodes[id] = Add(root.sibling(id), node_operands, needs[id] >= kScattered ? Placement::kOutput : Placement::kFree);
    Node& node = nodes_[nodes[id]];
    node.from_fusion = true;
    complete = node.role != Role::kOpaque;
    if (node.role == Role::kOp) inlined.members.push_back(nodes[id]);
    if (needs[id] == kOutput) inlined.roots.push_back(nodes[id]);
  }
  takes_dots_ = took_dots;
  if (!complete) {
    Truncate(size_before);
    return std::nullopt;
  }
  // A bitcast that is returned will stand after the kernel, so its node must come after all the roots. The one that
  // has been added is for the members that use it.
  IdVector<InstructionId, uint8_t> returned(body.size());
  for (const InstructionId each : results) {
    for (InstructionId id = each; needs[id] != kOutput; id = body[id].operand(0)) returned[id] = 1;
  }
  for (const InstructionId id : body.ids()) {
    if (returned[id] == 0) continue;
    nodes[id] = Add(root.sibling(id), {&nodes[body[id].operand(0)], 1});
    nodes_[nodes[id]].from_fusion = true;
  }
  for (const InstructionId each : results) inlined.results.push_back(nodes[each]);
  return inlined;
}

NodeId Graph::AddFusionTuple(InstructionView fusion, std::span<const NodeId> results) {
  const NodeId id = AddOpaque(fusion.fused_root(), results);
  nodes_[id].from_fusion = true;
  return id;
}

void Graph::Truncate(size_t size) {
  if (size == nodes_.size()) return;
  edges_.resize(nodes_[NodeId(size)].first_edge);
  nodes_.resize(size);
}

}  // namespace hlofuse
