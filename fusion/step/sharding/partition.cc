#include "hlofuse/fusion/step/sharding/partition.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/functional/function_ref.h"

#include "hlofuse/fusion/step/sharding/factors.h"
#include "hlofuse/fusion/step/sharding/propagation.h"
#include "hlofuse/fusion/step/sharding/resharder.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/verifier.h"

namespace hlofuse::sharding {
namespace {

// How an op is run: the split of each operand and result, and the axes along which its results are partial sums.
struct Assignment {
  std::vector<Split> splits;
  Axes partial = 0;
};

// These two call `next` for each array, depth first.
const Shape& MapArrayShapes(const Shape& shape, Module& module, absl::FunctionRef<const Shape&()> next) {
  if (shape.is_array()) return next();
  if (shape.elements.empty()) return shape;
  std::vector<const Shape*> elements;
  for (const Shape* each : shape.elements) elements.push_back(&MapArrayShapes(*each, module, next));
  return module.NestedShape(shape.type, elements);
}

InstructionId MapArrays(InstructionId value, Rewriter& out, absl::FunctionRef<InstructionId(InstructionId)> next) {
  const Shape& shape = out.ShapeOf(value);
  if (!shape.is_tuple()) return shape.is_array() ? next(value) : value;
  std::vector<InstructionId> elements;
  for (size_t at = 0; at < shape.elements.size(); ++at)
    elements.push_back(MapArrays(out.Element(value, at), out, next));
  return out.Tuple(elements);
}

class Partitioner {
 public:
  explicit Partitioner(Module& module)
      : module_(module), mesh_(module), adders_(AddAdders(module)), shardings_(Propagate(module, mesh_)) {}

  Partitioning Run() && {
    RewriteInstructions(
        module_, [&](InstructionView each) { return shardings_.computations[each.ref().computation].is_reached; },
        [&](InstructionView each, Rewriter& out) {
          const InstructionId value = Rewrite(each, out);
          if (each.id() != each.computation().root) return value;
          return Convey(value, SplitsOf(shardings_.Of(each.ref())),
                        shardings_.computations[each.ref().computation].result, 0, out);
        });
    return {mesh_.device_count(), std::move(gathering_ops_)};
  }

 private:
  const ShardedArray& operator[](ArrayId id) const { return shardings_.arrays[id]; }

  std::vector<Split> SplitsOf(const Arrays& arrays) const {
    std::vector<Split> splits;
    for (const ArrayId each : arrays) splits.push_back((*this)[each].split);
    return splits;
  }

  const Shape& LocalShapeOf(InstructionView op, std::span<const Split> splits, Rewriter& out) const {
    const Arrays& arrays = shardings_.Of(op.ref());
    size_t at = 0;
    return MapArrayShapes(op->shape(), module_, [&]() -> const Shape& {
      ++at;
      return Resharder(mesh_, adders_, out).LocalShape(*(*this)[arrays[at - 1]].shape, splits[at - 1]);
    });
  }

  // The value, split as the arrays `to` are.
  InstructionId Convey(InstructionId value, std::span<const Split> have, const Arrays& to, Axes partial,
                       Rewriter& out) const {
    if (partial == 0 && std::ranges::equal(have, SplitsOf(to))) return value;
    size_t at = 0;
    return MapArrays(value, out, [&](InstructionId array) {
      const ShardedArray& wanted = (*this)[to[at]];
      return Resharder(mesh_, adders_, out).Reshard(array, *wanted.shape, have[at++], wanted.split, partial);
    });
  }

  InstructionId Rewrite(InstructionView op, Rewriter& out) {
    std::vector<InstructionId> operands(out.operands().begin(), out.operands().end());
    const Arrays& own = shardings_.Of(op.ref());
    if (IsAnnotation(*op) && !own.empty() && shardings_.ReadBy(op).size() == own.size())
      return RewriteAnnotation(op, out);
    size_t at = op->opcode() == Opcode::kConditional ? 1 : 0;
    const std::vector<ComputationId> callees = ControlledCallees(*op);
    for (const ComputationId callee : callees) {
      for (const Arrays& each : shardings_.computations[callee].parameters) {
        operands[at] = Convey(operands[at], SplitsOf(shardings_.Of(op.operand(at).ref())), each, 0, out);
        ++at;
      }
    }
    if (!callees.empty() || Category(op->opcode()) == OpCategory::kPlumbing || IsAnnotation(*op)) {
      if (op->opcode() != Opcode::kConstant) return out.Keep(LocalShapeOf(op, SplitsOf(own), out), operands);
    }
    return RewriteOp(op, out);
  }

  InstructionId RewriteAnnotation(InstructionView op, Rewriter& out) const {
    const Arrays& own = shardings_.Of(op.ref());
    const bool is_one = out.operands().size() == 1 && op.operand_shape(0).is_tuple() == op->shape().is_tuple();
    const InstructionId value = is_one ? out.operands().front() : out.Tuple(out.operands());
    if (Compatible(op->shape(), op.operand_shape(0)))
      return Convey(value, SplitsOf(shardings_.ReadBy(op)), own, 0, out);
    size_t at = 0;
    return MapArrays(value, out, [&](InstructionId array) {
      const ShardedArray& wanted = (*this)[own[at++]];
      Resharder resharder(mesh_, adders_, out);
      return resharder.Resize(array, resharder.LocalShape(*wanted.shape, wanted.split));
    });
  }

  // A sum that all of its operands have split stays so. Then the results decide, and then the other sums.
  Assignment Assign(InstructionView op, const Arrays& arrays, size_t read_count) {
    Assignment assignment;
    for (const ArrayId each : arrays) assignment.splits.emplace_back((*this)[each].split.size());
    std::vector<Split> covered = assignment.splits;
    const std::vector<Factor> factors = FactorsOf(op);
    const auto axes_at = [&](Slot slot) { return (*this)[arrays[slot.array]].split[slot.dimension]; };
    Axes used = 0;
    for (const int turn : {0, 1, 2}) {
      for (const Factor& factor : factors) {
        const auto* result = std::ranges::find_if(factor, [&](Slot each) { return each.array >= read_count; });
        const bool is_summed = result == factor.end();
        Axes in_all = ~Axes{0};
        Axes in_any = 0;
        for (const Slot each : factor) {
          in_all &= axes_at(each);
          in_any |= axes_at(each);
          covered[each.array][each.dimension] = ~Axes{0};
        }
        if (is_summed == (turn == 1) || (turn == 0 && factor.size() == 1 && op->opcode() == Opcode::kGather)) continue;
        const Axes added = (turn == 0 ? in_all : turn == 1 ? axes_at(*result) : in_any) & ~used;
        const auto divides = [&](Slot each) {
          const int64_t parts = mesh_.SizeOf(assignment.splits[each.array][each.dimension] | added);
          return (*this)[arrays[each.array]].shape->dimensions[each.dimension] % parts == 0;
        };
        if (!std::ranges::all_of(factor, divides)) continue;
        for (const Slot each : factor) assignment.splits[each.array][each.dimension] |= added;
        used |= added;
        if (is_summed) assignment.partial |= added;
      }
    }
    const auto is_gathered = [&](size_t at) {
      return std::ranges::any_of(std::views::iota(size_t{0}, covered[at].size()),
                                 [&](size_t d) { return (axes_at({at, d}) & ~covered[at][d]) != 0; });
    };
    if (std::ranges::any_of(std::views::iota(size_t{0}, read_count), is_gathered)) gathering_ops_.push_back(op->name());
    return assignment;
  }

  InstructionId RewriteOp(InstructionView op, Rewriter& out) {
    Arrays arrays = shardings_.ReadBy(op);
    const size_t read_count = arrays.size();
    const Arrays& own = shardings_.Of(op.ref());
    arrays.insert(arrays.end(), own.begin(), own.end());
    const Assignment assignment = Assign(op, arrays, read_count);
    std::vector<InstructionId> operands;
    size_t at = 0;
    for (const InstructionId each : out.operands()) {
      operands.push_back(MapArrays(each, out, [&](InstructionId array) {
        const ShardedArray& read = (*this)[arrays[at]];
        const Split& want = assignment.splits[at++];
        if (want == read.split) return array;
        InstructionId& made = resharded_[{op.ref().computation, array, want}];
        if (!made) made = Resharder(mesh_, adders_, out).Reshard(array, *read.shape, read.split, want);
        return made;
      }));
    }
    const std::span<const Split> written = std::span(assignment.splits).subspan(read_count);
    return Convey(WriteLocally(op, LocalShapeOf(op, written, out), operands, out), written, own, assignment.partial,
                  out);
  }

  // A slice that takes all of a dimension names its size, which has changed.
  static InstructionId WriteLocally(InstructionView op, const Shape& shape, std::span<const InstructionId> operands,
                                    Rewriter& out) {
    using enum AttributeKey;
    const auto names_sizes = [](const Attribute& each) {
      return each.key() == kSlice || each.key() == kSliceSizes || each.key() == kDynamicSliceSizes;
    };
    if (std::ranges::none_of(op->attributes(), names_sizes) || &out.ShapeOf(operands[0]) == &op.operand_shape(0))
      return out.Keep(shape, operands);
    const std::span<const int64_t> local = out.ShapeOf(operands[0]).dimensions;
    std::vector<Attribute> attributes;
    for (const Attribute& each : op->attributes()) {
      if (!names_sizes(each)) {
        if (each.key() != kMetadata) attributes.push_back(each);
        continue;
      }
      std::vector<int64_t> values(each.values().begin(), each.values().end());
      for (size_t d = 0; d < local.size(); ++d) {
        int64_t& size = values[each.key() == kSlice ? 3 * d + 1 : d];
        size = std::min(size, local[d]);
      }
      attributes.push_back(out.Typed(each.key(), values));
    }
    return out.Add(op->opcode(), shape, operands, std::move(attributes));
  }

  Module& module_;
  Mesh mesh_;
  Adders adders_;
  Shardings shardings_;
  std::map<std::tuple<ComputationId, InstructionId, Split>, InstructionId> resharded_;
  std::vector<std::string_view> gathering_ops_;
};

}  // namespace

bool AwaitsPartitioning(const Module& module) {
  // XLA renames the entry, and leaves the shardings on its parameters.
  if (module[module.entry()].name.find("_spmd") != std::string_view::npos) return false;
  if (module.header().attributes.Integer(AttributeKey::kIsScheduled) != 0) return false;
  bool states_any = false;
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const Instruction& each : module[launcher.computation].instructions) {
      if (each.opcode() == Opcode::kBitcast || each.opcode() == Opcode::kFusion) return false;
      states_any |= IsAnnotation(each) ||
                    each.attributes().Text(AttributeKey::kSharding).find("devices=") != std::string_view::npos;
    }
  }
  return states_any;
}

absl::StatusOr<Partitioning> PartitionForOneDevice(Module& module) {
  Module local = module;
  EliminateDeadCode(local);  // JAX leaves a dead op for each result's sharding, and a collective is never removed.
  Partitioning outcome = Partitioner(local).Run();
  std::vector<Attribute> header(local.header().attributes.begin(), local.header().attributes.end());
  std::erase_if(header, [](const Attribute& each) { return each.key() == AttributeKey::kEntryComputationLayout; });
  local.mutable_header().attributes = local.arena().Copy<Attribute>(header);
  local.RemoveUnreachableComputations();
  if (absl::Status status = Verify(local); !status.ok()) return status;
  EliminateDeadCode(local);
  module = std::move(local);
  return outcome;
}

}  // namespace hlofuse::sharding
