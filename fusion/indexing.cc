#include "hlofuse/fusion/indexing.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/operand_index.h"
#include "hlofuse/fusion/native/lower_group.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// Puts the algebra's indices into the public form, numbering the variables as it meets them.
class MapWriter {
 public:
  MapWriter(const algebra::OperandIndexer& indexer, IndexMap& map) : indexer_(indexer), map_(map) {}

  size_t NumberOf(algebra::AtomId atom, IndexMap::Variable::Kind kind) {
    const auto [found, is_new] = numbers_.try_emplace(atom, map_.variables.size());
    if (is_new) map_.variables.push_back({kind, indexer_.algebra()[atom].highest + 1});
    return found->second;
  }

  IndexExpression Write(algebra::Index index) {
    using Kind = IndexExpression::Term::Kind;
    IndexExpression expression{.constant = index.constant};
    for (const auto& [id, factor] : indexer_.algebra().terms(index.sum)) {
      const algebra::Atom& atom = indexer_.algebra()[id];
      IndexExpression::Term term{.factor = factor, .divisor = atom.divisor};
      if (atom.kind == algebra::Atom::Kind::kVariable) {
        using enum IndexMap::Variable::Kind;
        term.variable = NumberOf(id, indexer_.DependsOnData(id) ? kAtRuntime : kRange);
      } else {
        term.kind = atom.kind == algebra::Atom::Kind::kQuotient ? Kind::kQuotient : Kind::kRemainder;
        if (!dividends_.contains(id)) {
          auto dividend = std::make_shared<const IndexExpression>(Write(atom.argument));
          dividends_[id] = std::move(dividend);
        }
        term.dividend = dividends_[id];
      }
      expression.terms.push_back(std::move(term));
    }
    return expression;
  }

 private:
  const algebra::OperandIndexer& indexer_;
  IndexMap& map_;
  absl::flat_hash_map<algebra::AtomId, size_t> numbers_;
  absl::flat_hash_map<algebra::AtomId, std::shared_ptr<const IndexExpression>> dividends_;
};

absl::Status AddMapsOfRoot(const native::PlannedGroup& group, size_t root, std::vector<IndexMap>& maps) {
  const auto& [graph, nodes] = group;
  algebra::OperandIndexer indexer;
  std::vector<algebra::AtomId> own;
  algebra::Access start;
  for (const int64_t size : graph[nodes.roots[root]].shape().first_array().dimensions) {
    if (size == 0) return absl::OkStatus();
    start.index.push_back(indexer.algebra().Of(own.emplace_back(indexer.algebra().NewVariable(size - 1))));
  }
  std::map<NodeId, std::vector<algebra::Access>> reached = {{nodes.roots[root], {start}}};
  for (const NodeId member : nodes.members | std::views::reverse) {
    for (const algebra::Access& access : reached[member]) {
      for (size_t position = 0; position < graph.edges(member).size(); ++position) {
        const NodeId operand = graph.edges(member)[position].operand;
        algebra::Access read = indexer.Through(graph.view(member), position, access);
        std::vector<algebra::Access>& known = reached[operand];
        if (!read.condition.is_never && std::ranges::count(known, read) == 0) known.push_back(std::move(read));
        if (known.size() > kMaxIndexMapsOfOp || indexer.is_too_deep()) {
          return InvalidInput("'", graph.view(operand)->name(), "' is read in over ", kMaxIndexMapsOfOp,
                              " ways, or through over ", algebra::kMaxIndexDepth, " nested divisions");
        }
      }
    }
  }
  for (size_t input = 0; input < nodes.inputs.size(); ++input) {
    for (const algebra::Access& access : reached[nodes.inputs[input]]) {
      IndexMap& map = maps.emplace_back(IndexMap{.root = root, .input = input});
      MapWriter writer(indexer, map);
      for (const algebra::AtomId each : own) writer.NumberOf(each, IndexMap::Variable::Kind::kOfRoot);
      for (const algebra::Index each : access.index) map.index.push_back(writer.Write(each));
      for (const auto& [sum, interval] : access.condition.bounds)
        map.constraints.push_back({writer.Write({sum}), interval.low, interval.high});
    }
  }
  return absl::OkStatus();
}

void AddTilings(const native::Blueprint& blueprint, const native::Part& part, std::vector<ResultTiling>& tilings) {
  for (const native::Stage& stage : part.stages) {
    for (const auto* writes : {&stage.writes, &stage.reduced_writes}) {
      for (const native::BufferId id : *writes) {
        const native::Buffer& buffer = blueprint.buffers[id];
        if (buffer.place != native::Place::kResult && buffer.place != native::Place::kWindow) continue;
        ResultTiling& tiling = tilings[static_cast<size_t>(buffer.at)] = {};
        for (const native::Range& each : stage.box) {
          tiling.sizes.push_back(each.size);
          tiling.tile.push_back(each.extent);
        }
        const ReductionDimensions& shape = stage.fold.shape;
        tiling.vector_width = writes == &stage.reduced_writes && shape.is_row ? 1 : stage.vector_width;
        if (stage.reduces.empty() || writes == &stage.reduced_writes) continue;
        // A side output of a reduction has its operand's shape.
        const int64_t results = tiling.tile.front();
        tiling.sizes = {shape.major, shape.middle, shape.minor};
        tiling.tile = shape.is_row
                          ? std::vector{shape.major, results, shape.minor}
                          : std::vector{CeilDiv(results, shape.minor), shape.middle, std::min(results, shape.minor)};
      }
    }
  }
}

}  // namespace

int64_t IndexExpression::Evaluate(std::span<const int64_t> variables) const {
  int64_t sum = constant;
  for (const Term& each : terms) {
    const int64_t value =
        each.kind == Term::Kind::kVariable ? variables[each.variable] : each.dividend->Evaluate(variables);
    sum += each.factor * (each.kind == Term::Kind::kRemainder ? value % each.divisor : value / each.divisor);
  }
  return sum;
}

std::string IndexExpression::ToString() const {
  std::string text;
  const auto add = [&](int64_t sign, const std::string& part) {
    text += Concat(text.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + "), part);
  };
  for (const Term& each : terms) {
    std::string part = Concat("v", each.variable);
    if (each.kind != Term::Kind::kVariable) {
      part = each.dividend->ToString();
      if (part.find(' ') != std::string::npos) part = Concat("(", part, ")");
      part += Concat(each.kind == Term::Kind::kQuotient ? " / " : " % ", each.divisor);
    }
    add(each.factor, std::abs(each.factor) == 1 ? part : Concat(part, " * ", std::abs(each.factor)));
  }
  if (constant != 0 || terms.empty()) add(constant, Concat(std::abs(constant)));
  return text;
}

absl::StatusOr<std::vector<IndexMap>> IndexMapsOf(const Plan& plan, const Group& group) {
  const absl::StatusOr<native::PlannedGroup> found = native::FindGroup(plan, group);
  if (!found.ok()) return found.status();
  std::vector<IndexMap> maps;
  for (size_t root = 0; root < group.roots().size(); ++root) {
    if (absl::Status status = AddMapsOfRoot(*found, root, maps); !status.ok()) return status;
  }
  return maps;
}

absl::StatusOr<std::vector<ResultTiling>> TilingOf(const Plan& plan, const Group& group) {
  const absl::StatusOr<native::PlannedGroup> found = native::FindGroup(plan, group);
  const absl::StatusOr<KernelPlan> kernel = found.ok() ? native::LowerGroup(*found) : found.status();
  if (!kernel.ok()) return kernel.status();
  const auto& [body, blueprint, callees] = *kernel->lowering;
  std::vector<ResultTiling> tilings;
  for (const native::OpId each : body.results()) tilings.push_back({{body[each].size}, {body[each].size}});
  for (const auto* parts : {&blueprint.parts, &blueprint.epilogues}) {
    for (const native::Part& each : *parts) AddTilings(blueprint, each, tilings);
  }
  return tilings;
}

}  // namespace hlofuse
