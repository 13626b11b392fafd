// The dataflow graph that kernels are made from: a node for each instruction, with what fusion needs to know of it.
//
// Two things set it apart from the IR. The body of an existing fusion is laid out in line, so that more can join it.
// And views (bitcasts, broadcasts, iotas and one-element constants) cost nothing to repeat, so they are never
// candidates for fusion: an edge looks through them to the value behind, and every kernel gets its own copy.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "hlofuse/fusion/backend.h"
#include "hlofuse/fusion/facts/hero.h"
#include "hlofuse/fusion/facts/op_cost.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// Operands have smaller ids than their users.
using NodeId = Id<struct NodeTag>;
using EdgeId = Id<struct EdgeTag>;

enum class Role : uint8_t {
  kOpaque,  // Stays outside every kernel.
  kView,
  kOp,
};

struct Edge {
  NodeId operand;
  NodeId source;     // The operand behind its views. None if those start from a constant or an iota.
  NodeId broadcast;  // Of those views, the broadcast nearest to the user.
  float utilization = 1;
};

struct Node {
  const Instruction* instruction = nullptr;
  const Shape* result = nullptr;  // The instruction's shape, without a trip to the instruction.
  const Hero* hero = nullptr;
  InstructionRef ref = {};
  uint32_t first_edge = 0;
  uint32_t operand_count = 0;
  float flops = 0;
  float elements = 0;
  float bytes = 0;
  Role role = Role::kOpaque;
  Opcode opcode = Opcode::kParameter;
  uint8_t element_bits = 0;
  uint8_t view_depth = 0;
  bool keeps_index : 1 = false;  // Reads its operands at the index of its result.
  bool intermediate : 1 = false;
  bool large_reduce : 1 = false;
  bool breaks_coalescing : 1 = false;
  bool prevents_unrolling : 1 = false;
  bool has_control_edge : 1 = false;
  bool from_fusion : 1 = false;
  bool is_extra_op : 1 = false;  // Only the backend's own emitters compute it.
  bool is_claimed : 1 = false;   // Likewise, since it is part of a pattern of theirs.
  // No summary describes it: it is a dot, changes the width of its elements, or takes one result of a variadic op.
  bool needs_whole_body : 1 = false;

  const Shape& shape() const { return *result; }
};

// The nodes of one kernel. Each list is sorted.
struct Subgraph {
  std::span<const NodeId> members;  // With their views.
  std::span<const NodeId> inputs;
  std::span<const NodeId> roots;
};

// An existing fusion's body, once it is in the graph.
struct InlinedBody {
  std::vector<NodeId> members;  // Without views.
  std::vector<NodeId> roots;    // Distinct members.
  std::vector<NodeId> results;  // The fusion's result, or each element of it. A root, or a bitcast of one.
};

class Graph {
 public:
  Graph(const Module& module, const Target& target)
      : module_(&module), target_(target), costs_(module, target.device(), target.emitters()) {}

  const Module& module() const { return *module_; }
  const Device& device() const { return target_.device(); }
  const Target& target() const { return target_; }
  const Backend* backend() const { return target_.backend(); }
  bool has_backend_times() const { return backend() != nullptr && backend()->time_us; }
  size_t size() const { return nodes_.size(); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const Edge& operator[](EdgeId id) const { return edges_[id.index()]; }
  std::span<const Edge> edges(NodeId id) const {
    return {edges_.data() + nodes_[id].first_edge, nodes_[id].operand_count};
  }
  EdgeId edge_id(NodeId id, size_t position) const { return EdgeId(nodes_[id].first_edge + position); }
  // The node that has this edge.
  NodeId UserOf(EdgeId id) const;
  InstructionView view(NodeId id) const { return {*module_, nodes_[id].ref}; }

  bool AnyNeedsWholeBody(std::span<const NodeId> ids) const {
    return std::ranges::any_of(ids, [&](NodeId each) { return nodes_[each].needs_whole_body; });
  }

  void Reserve(size_t node_count);
  // A dot outside a fusion otherwise stands for a library call.
  void TakeBareDots() { takes_dots_ = true; }

  enum class Placement : uint8_t {
    kFree,
    kOutput,       // Is never a view, since a kernel must write it.
    kControlEdge,  // Is never copied.
  };
  // The role follows from the instruction.
  NodeId Add(InstructionView instruction, std::span<const NodeId> operands, Placement placement = Placement::kFree);
  NodeId AddOpaque(InstructionView instruction, std::span<const NodeId> operands);
  void MakeOpaque(NodeId id) { nodes_[id].role = Role::kOpaque; }
  void SetClaimed(NodeId id, bool claimed) { nodes_[id].is_claimed = claimed; }

  // Adds nothing unless the fusion is for these emitters, and its body has only ops that could have been fused here.
  std::optional<InlinedBody> AddBody(InstructionView fusion, std::span<const NodeId> operands);
  // The root tuple of a body that has been added.
  NodeId AddFusionTuple(InstructionView fusion, std::span<const NodeId> results);
  // Removes the nodes that were added since the graph had this size.
  void Truncate(size_t size);

 private:
  void AdmitIfExtraOp(InstructionView instruction, NodeId id);
  bool NeedsWholeBody(InstructionView instruction, std::span<const NodeId> operands) const;
  bool CanOpen(const Instruction& fusion) const;
  void Describe(InstructionView instruction, Node& node);
  void LookThroughViews(InstructionView instruction, NodeId id);

  const Module* module_;
  Target target_;
  OpCosts costs_;
  IdVector<NodeId, Node> nodes_;
  std::vector<Edge> edges_;
  std::deque<Hero> heroes_;
  bool takes_dots_ = false;
};

}  // namespace hlofuse
