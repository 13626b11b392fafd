#include "hlofuse/fusion/native/scans.h"

#include <algorithm>

#include "hlofuse/fusion/facts/operand_access.h"

namespace hlofuse::native {
namespace {

// What a pad puts around the rows of a window's operand, if that is the window's own initial value.
Padding PaddingOfRows(const Body& body, OpId window, int64_t length) {
  const OpId id = body.BehindBitcasts(body.operand(window, 0));
  const Op& pad = body[id];
  if (pad.opcode != Opcode::kPad || pad.size <= 1 || body.operand(id, 1) != body.operand(window, 1)) return {};
  const int64_t minor = MajorToMinor(*pad.shape).back();
  return pad.shape->size_of(minor) == length ? pad.instruction->attributes().PaddingAt(static_cast<size_t>(minor))
                                             : Padding();
}

}  // namespace

std::optional<Scan> AsScan(const Body& body, OpId id) {
  const Op& op = body[id];
  if (op.opcode != Opcode::kReduceWindow || op.shape->is_tuple() || op.size <= 1) return std::nullopt;
  const Shape& operand = *body[body.operand(id, 0)].shape;
  const auto along = static_cast<size_t>(MajorToMinor(*op.shape).back());
  if (operand.element_count <= 1 || MajorToMinor(operand).back() != static_cast<int64_t>(along)) return std::nullopt;
  for (size_t d = 0; d < operand.rank(); ++d) {
    const WindowDimension each = op.instruction->attributes().WindowAt(d);
    if (each.stride != 1 || each.base_dilation != 1 || each.window_dilation != 1 || (d != along && each.size != 1))
      return std::nullopt;
  }
  const WindowDimension window = op.instruction->attributes().WindowAt(along);
  const Padding outer = PaddingOfRows(body, id, operand.dimensions[along]);
  const int64_t length = op.shape->dimensions[along];
  // Nothing but padding may leave a window, or lie in the first one beside its new element.
  const auto grows = [&](int64_t own, int64_t padded) {
    return own + std::max<int64_t>(padded, 0) >= std::max(length, window.size) - 1;
  };
  if (grows(window.padding_low, outer.low)) return Scan{length, window.size, false};
  if (grows(window.padding_high, outer.high)) return Scan{length, window.size, true};
  return std::nullopt;
}

bool IsTotalOfEachRow(const Body& body, OpId slice) {
  const OpId id = body.operand(slice, 0);
  const Shape& shape = *body[id].shape;
  const std::optional<Scan> scan = AsScan(body, id);
  if (!scan || scan->window != scan->length || body[body.operand(id, 0)].shape != &shape ||
      body[slice].size * scan->length != shape.element_count ||
      !std::ranges::equal(body[slice].shape->minor_to_major, shape.minor_to_major) ||
      !SimpleCombiner(body.module(), *body[id].instruction)) {
    return false;
  }
  const auto along = static_cast<size_t>(MajorToMinor(shape).back());
  for (size_t d = 0; d < shape.rank(); ++d) {
    const int64_t start = body[slice].instruction->attributes().SliceAt(d).start;
    const int64_t padding = body[id].instruction->attributes().WindowAt(d).padding_low;
    if (start != padding || body[slice].shape->dimensions[d] != (d == along ? 1 : shape.dimensions[d]) ||
        (d != along && start != 0))
      return false;
  }
  return true;
}

}  // namespace hlofuse::native
