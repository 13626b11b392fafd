#include "hlofuse/fusion/facts/update_window.h"

#include <optional>

#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

std::optional<int64_t> ConstantIndex(const Instruction& instruction) {
  if (instruction.opcode() != Opcode::kConstant) return std::nullopt;
  Scanner scanner(instruction.literal());
  const int64_t value = scanner.Integer();
  return scanner.failed() ? std::nullopt : std::optional(value);
}

}  // namespace

bool StartsWhereUpdateStarts(const Instruction& reader, OperandLookup reader_operand, OperandLookup update_operand) {
  const size_t rank = reader.shape().rank();
  const bool is_dynamic = reader.opcode() == Opcode::kDynamicSlice;
  if (is_dynamic ? reader.operands().size() != 1 + rank : reader.opcode() != Opcode::kSlice) return false;
  for (size_t d = 0; d < rank; ++d) {
    const Instruction* written = update_operand(2 + d);
    if (is_dynamic && reader_operand(1 + d) == written) continue;
    if (!is_dynamic && reader.attributes().SliceAt(d).stride != 1) return false;
    const std::optional<int64_t> start =
        is_dynamic ? ConstantIndex(*reader_operand(1 + d)) : reader.attributes().SliceAt(d).start;
    if (!start || start != ConstantIndex(*written)) return false;
  }
  return true;
}

WindowRead ClassifyWindowRead(const WindowOp& reader, const WindowOp& update) {
  const Opcode opcode = reader.instruction.opcode();
  if (update.instruction.opcode() != Opcode::kDynamicUpdateSlice ||
      (opcode != Opcode::kSlice && opcode != Opcode::kDynamicSlice)) {
    return WindowRead::kElsewhere;
  }
  const Shape& read = reader.instruction.shape();
  const Shape& window = *update.operand_shape(1);
  if (read.element_count == 1 && window.element_count == 1) return WindowRead::kOnlyElement;
  const bool same = &read == &window && reader.operand_shape(0) == update.operand_shape(0) &&
                    StartsWhereUpdateStarts(reader.instruction, reader.operand, update.operand);
  return same ? WindowRead::kSameWindow : WindowRead::kElsewhere;
}

}  // namespace hlofuse
