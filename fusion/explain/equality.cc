#include "hlofuse/fusion/explain/equality.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/hash/hash.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// These keep the check linear. A split reduction and its epilogue put the twin three or four kernels back.
constexpr size_t kMaxKernelsSearched = 16;
constexpr size_t kMaxComparesChecked = 16;

bool IsFloatEquality(const Computation& body, const Instruction& instruction) {
  if (instruction.opcode() != Opcode::kCompare) return false;
  const ComparisonDirection direction = instruction.comparison_direction();
  return (direction == ComparisonDirection::kEq || direction == ComparisonDirection::kNe) &&
         IsFloating(body.operand_shape(instruction, 0).type);
}

bool Rounds(const Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode();
  return IsFloating(instruction.shape().type) &&
         (opcode == kAdd || opcode == kSubtract || opcode == kMultiply || opcode == kDivide || opcode == kPower ||
          Info(opcode).types == OperandTypes::kInexact);
}

template <typename... Parts>
uint64_t HashTogether(const Parts&... parts) {
  return absl::Hash<std::tuple<Parts...>>()({parts...});
}

}  // namespace

IdVector<InstructionId, EqualityCheck::Value> EqualityCheck::NumberValues(InstructionView fusion) const {
  const Computation& body = fusion.body();
  IdVector<InstructionId, Value> values(body.size());
  for (const InstructionId id : body.ids()) {
    const Instruction& each = body[id];
    Value& value = values[id];
    if (each.opcode() == Opcode::kParameter) {
      value.hash = HashTogether(flow_.ValueOf(fusion->operand(each.parameter_number())));
      continue;
    }
    if (each.opcode() == Opcode::kBitcast) {
      value = values[each.operand(0)];
      continue;
    }
    value = {HashTogether(each.opcode(), each.shape().type, each.shape().element_count), Rounds(each)};
    for (const Attribute& attribute : each.attributes()) {
      if (!IsDebugInfo(attribute.key())) value.hash = HashTogether(value.hash, attribute.text());
    }
    for (const InstructionId operand : each.operands())
      value = {HashTogether(value.hash, values[operand].hash), value.rounds || values[operand].rounds};
  }
  return values;
}

std::vector<InstructionId> EqualityCheck::WritersBehind(InstructionView fusion, InstructionId inner) const {
  const Computation& body = fusion.body();
  std::vector<InstructionId> writers;
  IdVector<InstructionId, uint8_t> needed(body.size());
  needed[inner] = 1;
  for (const InstructionId id : body.ids() | std::views::reverse) {
    if (needed[id] == 0) continue;
    for (const InstructionId each : body[id].operands()) needed[each] = 1;
    if (body[id].opcode() == Opcode::kParameter)
      writers.push_back(flow_.WriterOf(fusion->operand(body[id].parameter_number())));
  }
  return writers;
}

InstructionId EqualityCheck::FindTwin(InstructionView fusion, std::vector<InstructionId> writers, uint64_t hash) {
  for (size_t next = 0; next < std::min(writers.size(), kMaxKernelsSearched); ++next) {
    const InstructionView writer = fusion.sibling(writers[next]);
    if (writer.is_fusion()) {
      const auto [known, is_new] = computed_.try_emplace(writer.id());
      if (is_new) {
        const IdVector<InstructionId, Value> values = NumberValues(writer);
        for (const InstructionId id : values.ids()) known->second.insert(values[id].hash);
      }
      if (known->second.contains(hash)) return writer.id();
    }
    if (!IsLaunch(*writer)) continue;
    for (const InstructionId each : writer->operands().first(std::min(writer->operands().size(), kMaxKernelsSearched)))
      writers.push_back(flow_.WriterOf(each));
  }
  return {};
}

std::optional<std::string> EqualityCheck::Check(InstructionView kernel) {
  if (!kernel.is_fusion()) return std::nullopt;
  const Computation& body = kernel.body();
  IdVector<InstructionId, Value> values;
  size_t checked = 0;
  for (const Instruction& compare : body.instructions) {
    if (!IsFloatEquality(body, compare)) continue;
    if (values.size() == 0) values = NumberValues(kernel);
    for (const size_t side : {0, 1}) {
      const InstructionId own = compare.operand(side);
      const InstructionId other = compare.operand(1 - side);
      // `x != x` asks for NaN.
      if (!values[own].rounds || values[own].hash == values[other].hash) continue;
      if (++checked > kMaxComparesChecked) return std::nullopt;
      if (const InstructionId twin = FindTwin(kernel, WritersBehind(kernel, other), values[own].hash)) {
        return Concat(compare.name(), " tests ", body[own].name(), " for equality with a result of ",
                      kernel.sibling(twin)->name(),
                      ", which computes it too and may round it differently; put an optimization barrier on it");
      }
    }
  }
  return std::nullopt;
}

}  // namespace hlofuse
