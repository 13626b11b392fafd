#include "hlofuse/fusion/xla/predicates/in_place.h"

#include <algorithm>
#include <optional>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/xla/predicates/hero_search.h"

namespace hlofuse {
namespace {

std::vector<Alias> AnnotatedAliases(const Instruction& instruction) {
  std::vector<Alias> aliases = ReadAliases(instruction.attributes().Text(AttributeKey::kOutputToOperandAliasing));
  std::erase_if(aliases, [&](const Alias& each) { return each.operand >= instruction.operands().size(); });
  return aliases;
}

std::vector<Alias> OwnAliases(const Instruction& instruction) {
  std::vector<Alias> aliases = AnnotatedAliases(instruction);
  if (instruction.opcode() == Opcode::kDynamicUpdateSlice) aliases.emplace_back();
  for (size_t i = 0; instruction.opcode() == Opcode::kScatter && i < instruction.operands().size() / 2; ++i)
    aliases.push_back({.in_result = instruction.shape().is_tuple() ? ShapeIndex{i} : ShapeIndex(), .operand = i});
  return aliases;
}

std::vector<size_t> OwnInPlaceOperands(const Instruction& instruction) {
  std::vector<size_t> positions;
  for (const Alias& each : OwnAliases(instruction)) positions.push_back(each.operand);
  return positions;
}

InstructionView BehindRenamings(InstructionView instruction) {
  for (;;) {
    const Opcode opcode = instruction->opcode();
    if (opcode != Opcode::kBitcast && opcode != Opcode::kReshape && opcode != Opcode::kGetTupleElement)
      return instruction;
    const InstructionView operand = instruction.operand(0);
    const bool unpacks = opcode == Opcode::kGetTupleElement && operand->opcode() == Opcode::kTuple;
    instruction = unpacks ? operand.operand(instruction->tuple_index()) : operand;
  }
}

void AddUpdatedParameters(InstructionView root, std::vector<size_t>& positions) {
  const InstructionView source = BehindRenamings(root);
  for (const size_t position : OwnInPlaceOperands(*source)) {
    const InstructionView buffer = BehindRenamings(source.operand(position));
    if (buffer->opcode() == Opcode::kParameter) positions.push_back(buffer->parameter_number());
  }
}

// The instruction that computes the value at `index`, which becomes the value's place in that one's result.
InstructionView FollowRenamings(InstructionView instruction, ShapeIndex& index) {
  for (;;) {
    const Opcode opcode = instruction->opcode();
    size_t position = 0;
    if (opcode == Opcode::kTuple && !index.empty()) {
      position = index.front();
      index.erase(index.begin());
    } else if (opcode == Opcode::kGetTupleElement) {
      index.insert(index.begin(), instruction->tuple_index());
    } else if (opcode != Opcode::kBitcast && opcode != Opcode::kReshape) {
      return instruction;
    }
    if (position >= instruction->operands().size()) return instruction;
    instruction = instruction.operand(position);
  }
}

// For each array of a fusion's result that lies at or under `output`.
void AddFusedAliases(InstructionView fusion, const Shape& shape, ShapeIndex& output, std::vector<Alias>& aliases) {
  for (size_t at = 0; at < shape.elements.size(); ++at) {
    output.push_back(at);
    AddFusedAliases(fusion, *shape.elements[at], output, aliases);
    output.pop_back();
  }
  if (!shape.is_array()) return;
  ShapeIndex in_source = output;
  const InstructionView source = FollowRenamings(fusion.fused_root(), in_source);
  for (Alias& each : OwnAliases(*source)) {
    if (each.in_result != in_source) continue;
    const InstructionView buffer = FollowRenamings(source.operand(each.operand), each.in_operand);
    if (buffer->opcode() == Opcode::kParameter)
      aliases.push_back({output, buffer->parameter_number(), each.in_operand});
  }
}

// A bare instruction, or the instructions of a fusion's body.
std::vector<InstructionView> Contents(InstructionView instruction) {
  if (!instruction.is_fusion()) return {instruction};
  std::vector<InstructionView> contents;
  for (const InstructionId id : instruction.body().ids()) contents.push_back(instruction.fused_root().sibling(id));
  return contents;
}

// The instructions of a body that depend on `start`, without passing through `stop`.
std::vector<InstructionView> Dependents(InstructionView start, InstructionId stop = {}) {
  std::vector<InstructionView> found;
  IdVector<InstructionId, uint8_t> depends(start.computation().size());
  depends[start.id()] = 1;
  for (const InstructionId id : start.computation().ids()) {
    const InstructionView each = start.sibling(id);
    if (id == stop ||
        std::ranges::none_of(each->operands(), [&](InstructionId operand) { return depends[operand] != 0; }))
      continue;
    depends[id] = 1;
    found.push_back(each);
  }
  return found;
}

// Whether an op may read an element at one index for a result at another.
bool IsAwkward(InstructionView instruction) {
  return !IsElementwise(instruction) && instruction->opcode() != Opcode::kBitcast &&
         instruction->opcode() != Opcode::kParameter;
}

// An operand of `inner`, which is `outer` or in its body, as the computation around `outer` knows it.
InstructionView OperandFromOutside(InstructionView outer, InstructionView inner, size_t position) {
  const InstructionView operand = inner.operand(position);
  return outer.is_fusion() && operand->opcode() == Opcode::kParameter ? outer.operand(operand->parameter_number())
                                                                      : operand;
}

InstructionView ReceivingParameter(InstructionView consumer, InstructionView producer) {
  const auto position = std::ranges::find(consumer->operands(), producer.id()) - consumer->operands().begin();
  return consumer.fused_root().sibling(consumer.body().parameters[static_cast<size_t>(position)]);
}

// For a producer that is the consumer's in-place operand, or reads it.
bool CanShareUpdatedBuffer(InstructionView producer, InstructionView consumer) {
  std::vector<InstructionView> awkward = Contents(producer);
  std::erase_if(awkward, [](InstructionView each) { return !IsAwkward(each); });
  if (awkward.size() > 1) return false;
  const bool enters_body = consumer.is_fusion() && std::ranges::count(consumer->operands(), producer.id()) > 0;
  const std::vector<InstructionView> reached =
      enters_body ? Dependents(ReceivingParameter(consumer, producer)) : std::vector<InstructionView>();
  if (awkward.empty()) {
    return std::ranges::none_of(
        reached, [](InstructionView each) { return IsAwkward(each) && OwnInPlaceOperands(*each).empty(); });
  }
  std::vector<InstructionView> updates = Contents(consumer);
  std::erase_if(updates, [](InstructionView each) { return each->opcode() != Opcode::kDynamicUpdateSlice; });
  if (updates.size() != 1) return updates.empty();
  const InstructionView reader = awkward.front();
  const InstructionView update = updates.front();
  return &reader->shape() == &update.operand_shape(1) && update->operands().size() == 2 + reader->shape().rank() &&
         StartsWhereUpdateStarts(
             *reader, [&](size_t position) { return &*OperandFromOutside(producer, reader, position); },
             [&](size_t position) { return &*OperandFromOutside(consumer, update, position); }) &&
         std::ranges::all_of(reached, [&](InstructionView each) { return each == update || IsElementwise(each); });
}

Verdict ReadsOnlyWhatItWrites(InstructionView update) {
  InstructionView buffer = update.operand(0);
  if (buffer->opcode() == Opcode::kBitcast) buffer = buffer.operand(0);
  if (buffer->opcode() != Opcode::kParameter) return Refuse(Reason::kComputesUpdatedBuffer);
  for (const InstructionView each : Dependents(buffer, update.id())) {
    if (!IsAwkward(each) || each->opcode() == Opcode::kTuple) continue;
    if (each->opcode() != Opcode::kDynamicSlice || each.operand(0) != update.operand(0) ||
        &each->shape() != &update.operand_shape(1) ||
        (each->shape().element_count != 1 &&
         !std::ranges::equal(each->operands().subspan(1), update->operands().subspan(2)))) {
      return Refuse(Reason::kReadsUpdatedBuffer);
    }
  }
  return Allow();
}

}  // namespace

std::vector<size_t> InPlaceOperands(InstructionView instruction) {
  std::vector<size_t> positions = OwnInPlaceOperands(*instruction);
  if (!instruction.is_fusion()) return positions;
  for (const InstructionView root : FusionRoots(instruction, TupleElements::kAreLookedThrough)) {
    AddUpdatedParameters(root, positions);
  }
  return positions;
}

std::vector<Alias> InPlaceAliases(InstructionView instruction) {
  std::vector<Alias> aliases = OwnAliases(*instruction);
  const Opcode opcode = instruction->opcode();
  const size_t operand_count = instruction->operands().size();
  if (ShapeIndex output; instruction.is_fusion()) AddFusedAliases(instruction, instruction->shape(), output, aliases);
  for (size_t i = 0; opcode == Opcode::kAllReduceStart && i < operand_count; ++i)
    aliases.push_back({.in_result = operand_count > 1 ? ShapeIndex{i} : ShapeIndex(), .operand = i});
  // With offsets, a collective-permute fills parts of its second operand.
  const auto is_sizes = [](const Attribute& each) { return each.name() == "slice_sizes"; };
  const bool has_offsets = operand_count == 4 && std::ranges::any_of(instruction->attributes(), is_sizes);
  if (opcode == Opcode::kRaggedAllToAll || (opcode == Opcode::kCollectivePermute && has_offsets))
    aliases.push_back({.operand = 1});
  if (opcode == Opcode::kCollectivePermuteStart && has_offsets) aliases.push_back({.in_result = {1}, .operand = 1});
  if (opcode == Opcode::kSetDimensionSize) aliases.emplace_back();
  return aliases;
}

std::optional<size_t> InPlaceOperandOf(InstructionView fusion, size_t output) {
  std::vector<size_t> positions;
  if (fusion.fused_root()->opcode() == Opcode::kTuple)
    AddUpdatedParameters(fusion.fused_root().operand(output), positions);
  return positions.size() == 1 ? std::optional(positions.front()) : std::nullopt;
}

Verdict CanEmitInputFusedScatter(InstructionView producer, InstructionView consumer) {
  if (IsInputFusibleScatter(producer)) return Refuse(Reason::kScatterAsProducer);
  if (!IsInputFusibleScatter(consumer)) return Allow();
  const InstructionView buffer =
      OperandFromOutside(consumer, consumer.is_fusion() ? consumer.fused_root() : consumer, 0);
  if (buffer == producer) return Refuse(Reason::kComputesUpdatedBuffer);
  const auto is_buffer = [&](InstructionId id) { return producer.sibling(id) == buffer; };
  return AllowIf(std::ranges::none_of(producer->operands(), is_buffer), Reason::kReadsUpdatedBuffer);
}

Verdict ShouldFuseInPlaceOp(InstructionView producer, InstructionView consumer) {
  for (const size_t position : InPlaceOperands(consumer)) {
    const InstructionId buffer = consumer->operand(position);
    if (std::ranges::count(consumer->operands(), buffer) > 1) return Refuse(Reason::kReadsUpdatedBuffer);
    if (buffer != producer.id() && std::ranges::count(producer->operands(), buffer) == 0) continue;
    return AllowIf(CanShareUpdatedBuffer(producer, consumer),
                   buffer == producer.id() ? Reason::kComputesUpdatedBuffer : Reason::kReadsUpdatedBuffer);
  }
  return Allow();
}

Verdict CanEmitFusedDynamicUpdateSliceInPlace(InstructionView fusion) {
  if (!fusion.is_fusion()) return AllowIf(fusion->opcode() == Opcode::kDynamicUpdateSlice, Reason::kNotInPlaceUpdates);
  const Shape* update_shape = nullptr;
  for (InstructionView each : FusionRoots(fusion, TupleElements::kAreRoots)) {
    bool single_users = UserCount(each) <= 1;
    for (; each->opcode() == Opcode::kBitcast; each = each.operand(0)) single_users &= UserCount(each.operand(0)) == 1;
    if (each->opcode() != Opcode::kDynamicUpdateSlice || !single_users ||
        (update_shape != nullptr && update_shape != &each.operand_shape(1))) {
      return Refuse(Reason::kNotInPlaceUpdates);
    }
    update_shape = &each.operand_shape(1);
    if (Verdict reads = ReadsOnlyWhatItWrites(each); !reads) return reads;
  }
  return AllowIf(update_shape != nullptr, Reason::kNotInPlaceUpdates);
}

}  // namespace hlofuse
