#include "hlofuse/fusion/planner/seed.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/planner/elementwise_trees.h"
#include "hlofuse/hlo/aliasing.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse {
namespace {

class Seeder {
 public:
  Seeder(ComputationId id, PlanShard& plan, Moves& moves, const SeedOptions& options)
      : id_(id),
        computation_(plan.graph.module()[id]),
        plan_(plan),
        graph_(plan.graph),
        groups_(moves.groups()),
        models_(moves.models()),
        constraints_(moves.constraints()),
        claims_(options.claims),
        nodes_(computation_.size()),
        has_control_edge_(computation_.size()) {
    for (const InstructionId each : computation_.ids()) {
      for (const InstructionId earlier : computation_[each].control_predecessors())
        has_control_edge_[earlier] = has_control_edge_[each] = 1;
    }
    // Settled buffers can forbid any merge, which only a trial finds out.
    if (options.joins_trees && plan.constraints.stored.empty() && plan.constraints.overwrites.empty())
      trees_.emplace(groups_, computation_,
                     [&](InstructionId each) { return has_control_edge_[each] == 0 && !IsClaimed(each); });
  }

  Seeded Run() {
    groups_.StartComputation(computation_.size());
    for (const InstructionId id : computation_.ids()) Add({graph_.module(), {id_, id}});
    const NodeId root = NodeOf(computation_.root);
    Materialize(root);
    groups_.Pin(root);
    for (const InstructionId each : plan_.constraints.stored) groups_.Pin(nodes_[each]);
    for (const auto& [old, writer] : plan_.constraints.overwrites) groups_.AddOverwrite(nodes_[old], nodes_[writer]);
    Seeded seeded{.root = root};
    for (const Donation& each : FindDonations(graph_.module(), id_))
      seeded.donations.emplace_back(nodes_[each.input], NodeOf(each.output));
    if (graph_.module().has_built_ids())
      seeded.nodes = plan_.arena.Copy<NodeId>({&nodes_[InstructionId(0)], nodes_.size()});
    return seeded;
  }

 private:
  bool IsClaimed(InstructionId id) const { return claims_.size() > 0 && claims_[id]; }

  void Add(InstructionView instruction) {
    const bool controlled = has_control_edge_[instruction.id()] != 0;
    if (instruction->opcode() == Opcode::kGetTupleElement && !controlled && !tuple_results_.empty()) {
      if (const auto found = tuple_results_.find(instruction->operand(0)); found != tuple_results_.end()) {
        nodes_[instruction.id()] = found->second[instruction->tuple_index()];
        return;
      }
    }
    operands_.clear();
    for (const InstructionId each : instruction->operands()) operands_.push_back(NodeOf(each));
    first_own_ = NodeId(graph_.size());
    if (instruction.is_fusion() && !controlled && AddFusion(instruction)) return;

    const NodeId node =
        graph_.Add(instruction, operands_, controlled ? Graph::Placement::kControlEdge : Graph::Placement::kFree);
    nodes_[instruction.id()] = node;
    groups_.Grow();
    if (graph_[node].role == Role::kView) return;
    if (IsClaimed(instruction.id())) return AddClaimed(instruction.id(), node);
    if (trees_ && Category(instruction->opcode()) == OpCategory::kElementwise) {
      AddToTree(instruction.id(), node);
    } else {
      AddAlone(node);
    }
    for (const InstructionId each : instruction->control_predecessors()) {
      groups_.AddControlEdge(nodes_[each], node);
      plan_.control_predecessors[node].push_back(nodes_[each]);
    }
  }

  void AddAlone(NodeId node) {
    if (graph_[node].role == Role::kOpaque || !AddGroup({{&node, 1}, {&node, 1}})) AddOpaque(node);
  }

  void AddToTree(InstructionId id, NodeId node) {
    const bool is_plain = graph_[node].role == Role::kOp && !graph_[node].needs_whole_body;
    const std::span<const NodeId> tree = trees_->Add(id, node, is_plain && constraints_.Of(graph_, {&node, 1}) == 0);
    if (tree.size() > 1 && is_plain && Offer({tree, {&node, 1}}, models_.first(1))) return;
    for (const NodeId each : tree) AddAlone(each);
  }

  // Nothing else reads a pattern's inner values, so they can wait for its last.
  void AddClaimed(InstructionId id, NodeId node) {
    claimed_[claims_[id]].push_back(node);
    if (claims_[id] != id) return;
    const std::vector<NodeId> members = std::move(claimed_.extract(id).mapped());
    const bool is_backends = graph_.backend() != nullptr;
    for (const NodeId each : members) graph_.SetClaimed(each, is_backends);
    const auto is_op = [&](NodeId each) { return graph_[each].role == Role::kOp; };
    if (std::ranges::all_of(members, is_op) &&
        Offer({members, {&node, 1}}, is_backends ? models_.first(1) : models_.last(1)))
      return;
    for (const NodeId each : members) {
      graph_.SetClaimed(each, false);
      AddAlone(each);
    }
  }

  // A fusion that no matcher accepts is left as it is. So is one that would be another kernel once written anew, with
  // its operands' layouts.
  bool AddFusion(InstructionView fusion) {
    if (!KeepsOperandLayouts(fusion)) return false;
    const size_t size_before = graph_.size();
    std::optional<InlinedBody> body = graph_.AddBody(fusion, operands_);
    if (!body || !AddGroup({body->members, body->roots, &*fusion})) {
      graph_.Truncate(size_before);
      groups_.Grow();
      return false;
    }
    for (const NodeId each : body->roots) plan_.former_fusions[each] = &*fusion;
    if (fusion.fused_root()->opcode() == Opcode::kTuple) {
      tuple_results_[fusion.id()] = std::move(body->results);
    } else {
      nodes_[fusion.id()] = body->results.front();
    }
    return true;
  }

  // The first model to accept has it. `stored_views` are inputs that must then be given a place in memory.
  bool Offer(const Seedling& seedling, std::span<KernelModel* const> models,
             std::span<const NodeId> stored_views = {}) {
    for (KernelModel* model : models) {
      OpenGroup group;
      if (!model->Seed(seedling, group)) continue;
      for (const NodeId each : stored_views) Materialize(each);
      groups_.AddGroup(std::move(group));
      return true;
    }
    return false;
  }

  // Such an op does not look through a view. One from outside must be in memory, and one in the same body is a member.
  bool OfferWholeBody(Seedling seedling) {
    std::vector<NodeId> held(seedling.members.begin(), seedling.members.end());
    std::vector<NodeId> outside;
    for (const NodeId each : seedling.members) {
      const NodeId operand = graph_[each].needs_whole_body && graph_[each].opcode != Opcode::kDot
                                 ? graph_.edges(each).front().operand
                                 : NodeId();
      if (operand && graph_[operand].role == Role::kView) (operand < first_own_ ? outside : held).push_back(operand);
    }
    SortDistinct(held);
    seedling.members = held;
    return Offer(seedling, models_, outside);
  }

  bool AddGroup(const Seedling& seedling) {
    if (!(graph_.AnyNeedsWholeBody(seedling.members) ? OfferWholeBody(seedling) : Offer(seedling, models_)))
      return false;
    for (const NodeId each : seedling.members) {
      if (graph_[each].opcode != Opcode::kScatter) continue;
      const NodeId array = graph_.edges(each).front().operand;
      if (std::ranges::binary_search(seedling.members, array)) continue;
      Materialize(array);
      groups_.PinScatteredArray(array);
    }
    return true;
  }

  void AddOpaque(NodeId node) {
    graph_.MakeOpaque(node);
    for (const Edge& each : graph_.edges(node)) Materialize(each.operand);
    groups_.AddInstruction(node);
  }

  // Gives a view a place in memory. Chains of views are short, so this may recurse.
  void Materialize(NodeId node) {
    const Node& view = graph_[node];
    if (view.role != Role::kView || groups_.is_unit(node)) return;
    const bool needs_kernel = view.opcode == Opcode::kBroadcast || view.opcode == Opcode::kIota;
    if (needs_kernel && Offer({{&node, 1}, {&node, 1}}, models_.first(1))) return;
    for (const Edge& each : graph_.edges(node)) Materialize(each.operand);
    groups_.AddInstruction(node);
  }

  // The tuple of an inlined fusion is built only if something needs it whole.
  NodeId NodeOf(InstructionId id) {
    if (!nodes_[id]) {
      nodes_[id] = graph_.AddFusionTuple(InstructionView(graph_.module(), {id_, id}), tuple_results_[id]);
      groups_.Grow();
      AddOpaque(nodes_[id]);
    }
    return nodes_[id];
  }

  ComputationId id_;
  const Computation& computation_;
  PlanShard& plan_;
  Graph& graph_;
  GroupGraph& groups_;
  std::span<KernelModel* const> models_;
  const Constraints& constraints_;
  const Claims& claims_;
  absl::flat_hash_map<InstructionId, std::vector<NodeId>> claimed_;  // Until the last of each pattern comes.
  IdVector<InstructionId, NodeId> nodes_;
  IdVector<InstructionId, uint8_t> has_control_edge_;
  absl::flat_hash_map<InstructionId, std::vector<NodeId>> tuple_results_;
  std::optional<ElementwiseTrees> trees_;
  std::vector<NodeId> operands_;
  NodeId first_own_;  // Of the nodes that the instruction at hand adds.
};

}  // namespace

Seeded SeedGroups(ComputationId computation, PlanShard& plan, Moves& moves, const SeedOptions& options) {
  return Seeder(computation, plan, moves, options).Run();
}

}  // namespace hlofuse
