#include <algorithm>
#include <vector>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/shape_reader.h"

namespace hlofuse {
namespace {

bool IsRowMajor(const Shape& shape) {
  return shape.has_default_layout &&
         std::ranges::all_of(shape.elements, [](const Shape* each) { return IsRowMajor(*each); });
}

// `shape` with the dimension order of `model`, or row-major if there is none.
const Shape& InOrderOf(const Shape* model, const Shape& shape, Module& module) {
  if (shape.is_array()) {
    const std::span<const int64_t> order = model != nullptr ? model->minor_to_major : std::span<const int64_t>();
    return **module.ArrayShape({shape.type, shape.dimensions, order, shape.dynamic_dimensions, shape.layout_details});
  }
  if (shape.elements.empty()) return shape;
  std::vector<const Shape*> elements;
  for (size_t i = 0; i < shape.elements.size(); ++i)
    elements.push_back(&InOrderOf(model != nullptr ? model->elements[i] : nullptr, *shape.elements[i], module));
  return module.NestedShape(shape.type, elements);
}

// The value in another layout. One of the two is row-major, so a transpose and a bitcast do it.
InstructionId Relayout(InstructionId value, const Shape& wanted, Rewriter& out) {
  const Shape& shape = out.ShapeOf(value);
  if (&shape == &wanted || (!shape.is_array() && !shape.is_tuple())) return value;
  if (shape.is_tuple()) {
    std::vector<InstructionId> elements;
    for (size_t i = 0; i < shape.elements.size(); ++i)
      elements.push_back(Relayout(out.Element(value, i), *wanted.elements[i], out));
    return out.Tuple(elements);
  }
  if (shape.dynamic_dimensions != 0 || shape.layout_details.starts_with('T'))
    return out.Add(Opcode::kCopy, wanted, {&value, 1});
  const Shape& odd = shape.has_default_layout ? wanted : shape;
  const DimensionList memory_order(odd.minor_to_major.rbegin(), odd.minor_to_major.rend());
  if (shape.has_default_layout) return out.Bitcast(out.Transpose(value, memory_order), wanted);
  DimensionList sizes;
  DimensionList inverse(shape.rank());
  for (const int64_t each : memory_order) {
    inverse[static_cast<size_t>(each)] = std::ssize(sizes);
    sizes.push_back(shape.size_of(each));
  }
  const Shape& stored =
      **out.module().ArrayShape({.type = shape.type, .dimensions = sizes, .layout_details = shape.layout_details});
  return out.Transpose(out.Bitcast(value, stored), inverse);
}

// Reads `{SHAPE, ...}`, or the `{(SHAPE, ...)->SHAPE}` of the header. Empty if the text is something else.
std::vector<const Shape*> ReadShapes(std::string_view text, Module& module) {
  std::vector<const Shape*> shapes;
  Scanner scanner(text);
  if (scanner.Consume('{')) {
    while (!scanner.failed() && !scanner.Consume('}')) {
      shapes.push_back(ReadShape(scanner, module));
      if (!scanner.Consume("->")) scanner.Consume(',');
    }
  }
  return scanner.failed() ? std::vector<const Shape*>() : shapes;
}

// These ops' layouts are part of their meaning, or are agreed with code elsewhere.
bool KeepsLayouts(const Instruction& instruction) {
  return instruction.opcode() == Opcode::kBitcast || instruction.opcode() == Opcode::kFusion ||
         instruction.attributes().Find(AttributeKey::kOperandLayoutConstraints) != nullptr;
}

class LayoutNormalizer {
 public:
  explicit LayoutNormalizer(Module& module) : module_(module) {
    const Computation& entry = module[module.entry()];
    const std::vector<const Shape*> agreed =
        ReadShapes(module.header().attributes.Text(AttributeKey::kEntryComputationLayout), module);
    for (size_t i = 0; i < entry.parameters.size(); ++i) {
      const Shape& own = entry[entry.parameters[i]].shape();
      arguments_.push_back(agreed.size() == 2 ? &InOrderOf(agreed.front()->elements[i], own, module) : &own);
    }
    result_ = agreed.size() == 2 ? &InOrderOf(agreed.back(), entry.result_shape(), module) : &entry.result_shape();
  }

  bool has_row_major_result() const { return IsRowMajor(*result_); }

  bool Concerns(InstructionView instruction) const {
    return !IsRowMajor(instruction->shape()) || KeepsLayouts(*instruction) ||
           (IsResult(instruction) && !IsRowMajor(*result_)) ||
           (IsArgument(instruction) && !IsRowMajor(*arguments_[instruction->parameter_number()]));
  }

  InstructionId Rewrite(InstructionView instruction, Rewriter& out) const {
    const Shape& row_major = InOrderOf(nullptr, instruction->shape(), module_);
    std::vector<InstructionId> operands(out.operands().begin(), out.operands().end());
    const Shape* own = IsArgument(instruction) ? arguments_[instruction->parameter_number()] : &row_major;
    if (KeepsLayouts(*instruction)) {
      own = &instruction->shape();
      const std::vector<const Shape*> constraints =
          ReadShapes(instruction->attributes().Text(AttributeKey::kOperandLayoutConstraints), module_);
      for (size_t i = 0; i < operands.size(); ++i) {
        const Shape& old = instruction.operand_shape(i);
        const bool constrained = i < constraints.size() && Compatible(*constraints[i], old);
        operands[i] = Relayout(operands[i], constrained ? InOrderOf(constraints[i], old, module_) : old, out);
      }
    }
    const InstructionId value = Relayout(out.Keep(*own, operands), row_major, out);
    return IsResult(instruction) ? Relayout(value, *result_, out) : value;
  }

 private:
  bool IsArgument(InstructionView each) const {
    return each.ref().computation == module_.entry() && each->opcode() == Opcode::kParameter;
  }
  bool IsResult(InstructionView each) const {
    return each.ref() == InstructionRef{module_.entry(), each.computation().root};
  }

  Module& module_;
  std::vector<const Shape*> arguments_;
  const Shape* result_;
};

// Gives the entry a root of its own if others use the present one, since they need it row-major.
void SeparateRoot(Module& module) {
  const Computation& entry = module[module.entry()];
  if (std::ranges::none_of(entry.instructions, [&](const Instruction& each) {
        return std::ranges::count(each.operands(), entry.root) > 0;
      })) {
    return;
  }
  ComputationWriter writer(module);
  for (const Instruction& each : entry.instructions) writer.Add(each, each.operands(), each.control_predecessors());
  const InstructionId root =
      writer.Add({Opcode::kCopy, entry.result_shape(), module.FreshName("result")}, {entry.root});
  module.Replace(module.entry(), writer.Finish(entry.name, root, entry.attributes));
}

}  // namespace

void NormalizeLayouts(Module& module) {
  const LayoutNormalizer normalizer(module);
  if (!normalizer.has_row_major_result()) SeparateRoot(module);
  RewriteInstructions(
      module, [&](InstructionView each) { return normalizer.Concerns(each); },
      [&](InstructionView each, Rewriter& out) { return normalizer.Rewrite(each, out); });
}

}  // namespace hlofuse
