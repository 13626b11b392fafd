#include "hlofuse/fusion/step/sharding/resharder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::sharding {

Adders AddAdders(Module& module) {
  Adders adders;
  for (const ComputationId id : module.computations()) {
    for (const Instruction& each : module[id].instructions) {
      if (each.shape().is_array()) adders[each.shape().type];
      for (const Shape* element : each.shape().elements) {
        if (element->is_array()) adders[element->type];
      }
    }
  }
  ComputationWriter writer(module);
  for (auto& [type, adder] : adders) {
    const Shape& scalar = **module.ArrayShape({.type = type});
    std::vector<InstructionId> terms;
    for (const size_t number : {0, 1}) {
      Instruction term(Opcode::kParameter, scalar, module.FreshName("term"));
      term.set_parameter_number(number);
      terms.push_back(writer.Add(term));
    }
    const InstructionId sum = writer.Add({Opcode::kAdd, scalar, module.FreshName("sum")}, terms);
    adder = module.Add(writer.Finish(module.FreshName("add"), sum));
  }
  return adders;
}

const Shape& Resharder::WithSizes(const Shape& shape, std::span<const int64_t> sizes) const {
  return **out_.module().ArrayShape(
      {shape.type, sizes, shape.minor_to_major, shape.dynamic_dimensions, shape.layout_details});
}

const Shape& Resharder::LocalShape(const Shape& whole, const Split& split) const {
  if (AllAxesOf(split) == 0) return whole;
  DimensionList sizes(whole.dimensions.begin(), whole.dimensions.end());
  for (size_t d = 0; d < sizes.size(); ++d) sizes[d] /= mesh_.SizeOf(split[d]);
  return WithSizes(whole, sizes);
}

// The first device's part stands for each one's.
InstructionId Resharder::Slice(InstructionId value, const Shape& shape) {
  std::vector<int64_t> ranges;
  for (const int64_t each : shape.dimensions) ranges.insert(ranges.end(), {0, each, 1});
  return out_.Add(Opcode::kSlice, shape, {&value, 1}, {out_.Typed(AttributeKey::kSlice, ranges)});
}

InstructionId Resharder::Collective(Opcode opcode, InstructionId value, const Shape& shape, int64_t group_size) {
  const int64_t groups = std::max<int64_t>(1, mesh_.device_count() / group_size);
  const std::string_view text =
      out_.module().arena().Copy(Concat("replica_groups=[", groups, ",", group_size, "]<=[", groups * group_size, "]"));
  std::vector<Attribute> attributes = {{AttributeKey::kOther, text}};
  if (opcode == Opcode::kAllReduce || opcode == Opcode::kReduceScatter)
    attributes.push_back(MakeAttribute(AttributeKey::kToApply, adders_.at(shape.type), out_.module().arena()));
  return out_.Add(opcode, shape, {&value, 1}, std::move(attributes));
}

InstructionId Resharder::Reshard(InstructionId value, const Shape& whole, Split have, const Split& want, Axes partial) {
  // Puts these axes where they are wanted, or nowhere.
  const auto settle = [&](Opcode opcode, Axes axes) {
    if (axes == 0) return;
    for (size_t d = 0; d < have.size(); ++d) have[d] = (have[d] & ~axes) | (want[d] & axes);
    const Shape& shape = LocalShape(whole, have);
    value = opcode == Opcode::kSlice ? Slice(value, shape) : Collective(opcode, value, shape, mesh_.SizeOf(axes));
  };
  const Axes had = AllAxesOf(have);
  const Axes wanted = AllAxesOf(want);
  Axes moved = 0;
  for (size_t d = 0; d < have.size(); ++d) moved |= have[d] & wanted & ~want[d];
  // What shrinks the array goes first.
  settle(Opcode::kSlice, wanted & ~had & ~partial);
  settle(Opcode::kReduceScatter, wanted & partial);
  settle(Opcode::kAllReduce, partial & ~wanted);
  settle(Opcode::kAllToAll, moved);
  settle(Opcode::kAllGather, had & ~wanted);
  return value;
}

InstructionId Resharder::Resize(InstructionId value, const Shape& wanted) {
  const Shape& shape = out_.ShapeOf(value);
  if (shape.rank() != wanted.rank() || shape.element_count == 0 || wanted.element_count == 0) return value;
  DimensionList sizes;
  for (size_t d = 0; d < shape.rank(); ++d) sizes.push_back(std::min(shape.dimensions[d], wanted.dimensions[d]));
  const Shape& common = WithSizes(shape, sizes);
  if (&common != &shape) value = Slice(value, common);
  if (common.element_count == wanted.element_count) return value;
  return Collective(Opcode::kAllGather, value, wanted, wanted.element_count / common.element_count);
}

}  // namespace hlofuse::sharding
