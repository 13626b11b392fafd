#include "hlofuse/hlo/passes/rewriter.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/data_movement.h"
#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/text/attribute_text.h"

namespace hlofuse {

const Shape& Rewriter::Array(ElementType type, std::span<const int64_t> sizes) const {
  return **module().ArrayShape({type, sizes});
}

Attribute Rewriter::Typed(AttributeKey key, std::span<const int64_t> values) const {
  return MakeAttribute(key, values, module().arena());
}

InstructionId Rewriter::Keep(const Shape& shape, std::span<const InstructionId> operands) {
  Instruction copy = old_;
  copy.set_shape(shape);
  return writer_.Add(copy, operands, control_predecessors_);
}

InstructionId Rewriter::Add(Opcode opcode, const Shape& shape, std::span<const InstructionId> operands,
                            std::vector<Attribute> attributes) {
  if (const Attribute* metadata = old_.attributes().Find(AttributeKey::kMetadata)) attributes.push_back(*metadata);
  Instruction added(opcode, shape, module().FreshName(old_.name()), module().arena().Copy<Attribute>(attributes));
  added.set_origin(old_.origin());
  added.set_call_site(old_.call_site());
  return writer_.Add(added, operands, control_predecessors_);
}

InstructionId Rewriter::Bitcast(InstructionId operand, const Shape& shape) {
  const Instruction& source = writer_[operand];
  if (source.opcode() == Opcode::kBitcast && source.control_predecessors().empty()) operand = source.operand(0);
  return &ShapeOf(operand) == &shape && control_predecessors_.empty() ? operand
                                                                      : Add(Opcode::kBitcast, shape, {&operand, 1});
}

InstructionId Rewriter::Reshape(InstructionId operand, std::span<const int64_t> sizes) {
  const Shape& from = ShapeOf(operand);
  return Bitcast(
      operand, **module().ArrayShape({.type = from.type, .dimensions = sizes, .layout_details = from.layout_details}));
}

InstructionId Rewriter::Transpose(InstructionId operand, std::span<const int64_t> permutation) {
  const Shape& from = ShapeOf(operand);
  DimensionList sizes;
  for (const int64_t each : permutation) sizes.push_back(from.size_of(each));
  if (MovesOnlyUnitDimensions(from, permutation)) return Reshape(operand, sizes);
  return Add(Opcode::kTranspose,
             **module().ArrayShape({.type = from.type, .dimensions = sizes, .layout_details = from.layout_details}),
             {&operand, 1}, {Typed(AttributeKey::kDimensions, permutation)});
}

InstructionId Rewriter::Element(InstructionId tuple, size_t index) {
  if (writer_[tuple].opcode() == Opcode::kTuple && writer_[tuple].control_predecessors().empty())
    return writer_[tuple].operand(index);
  return Add(Opcode::kGetTupleElement, *ShapeOf(tuple).elements[index], {&tuple, 1},
             {Typed(AttributeKey::kIndex, static_cast<int64_t>(index))});
}

InstructionId Rewriter::Tuple(std::span<const InstructionId> elements) {
  std::vector<const Shape*> shapes;
  for (const InstructionId each : elements) shapes.push_back(&ShapeOf(each));
  return Add(Opcode::kTuple, module().TupleShape(shapes), elements);
}

void RewriteInstructions(Module& module, absl::FunctionRef<bool(InstructionView)> wanted,
                         absl::FunctionRef<InstructionId(InstructionView, Rewriter&)> rewrite) {
  ComputationWriter writer(module);
  IdVector<InstructionId, InstructionId> new_ids;
  std::vector<InstructionId> edges;
  for (const ComputationId id : ComputationsOutsideFusions(module)) {
    const Computation& computation = module[id];
    const auto is_wanted = [&](InstructionId each) { return wanted({module, {id, each}}); };
    if (std::ranges::none_of(computation.ids(), is_wanted)) continue;
    new_ids.assign(computation.size());
    for (const InstructionId each : computation.ids()) {
      const Instruction& old = computation[each];
      if (!is_wanted(each)) {
        new_ids[each] = writer.AddMapped(old, new_ids);
        continue;
      }
      edges.clear();
      for (const InstructionId edge : old.predecessors()) edges.push_back(new_ids[edge]);
      Rewriter rewriter(writer, old, std::span(edges).first(old.operands().size()),
                        std::span(edges).subspan(old.operands().size()));
      new_ids[each] = rewrite({module, {id, each}}, rewriter);
    }
    module.Renumber(id, new_ids);
    module.Replace(id, writer.Finish(computation.name, new_ids[computation.root], computation.attributes));
  }
}

void EditInstructions(Module& module, ComputationId id, absl::FunctionRef<void(Instruction&)> edit) {
  Computation computation = module[id];
  auto* const copies = module.arena().Allocate<Instruction>(computation.size());
  std::uninitialized_copy(computation.instructions.begin(), computation.instructions.end(), copies);
  for (Instruction& each : std::span(copies, computation.size())) edit(each);
  computation.instructions = {copies, computation.size()};
  module.Replace(id, computation);
}

void ForgetCallSites(Module& module) {
  if (module.call_sites().empty()) return;
  for (const ComputationId id : module.computations())
    EditInstructions(module, id, [](Instruction& each) { each.set_call_site(kOutsideCalls); });
  module.mutable_call_sites() = {};
}

bool HasPlainShapes(InstructionView instruction) {
  const auto is_plain = [](const Shape& shape) {
    return shape.is_array() && shape.has_default_layout && shape.dynamic_dimensions == 0 && shape.element_count > 0;
  };
  return is_plain(instruction->shape().first_array()) &&
         std::ranges::all_of(instruction->operands(),
                             [&](InstructionId id) { return is_plain(instruction.sibling(id)->shape()); });
}

}  // namespace hlofuse
