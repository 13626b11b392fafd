// The same bits as another type. Where the widths differ, the first piece of a wide element is its least significant.

#include <algorithm>

#include "hlofuse/emitters/element/evaluator.h"
#include "hlofuse/emitters/ir/types.h"

namespace hlofuse::emit {

Values Evaluator::Reinterpret(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  const native::Link& link = body_.links(id).front();
  const Op& from = body_[link.operand];
  // A bitcast goes by memory, and a bitcast-convert by its last dimension.
  const bool by_memory = op.opcode == Opcode::kBitcast || link.in_step;
  const auto width = [&](const Op& of) {
    return op.opcode == Opcode::kBitcast ? int{of.shape->stored_bits} : BitWidth(of.type());
  };
  const int64_t gathered = std::max<int64_t>(1, from.size / op.size);
  const int64_t cut = std::max<int64_t>(1, op.size / from.size);
  IndexAlgebra& algebra = code_.algebra();

  Indices sources;
  Indices pieces;
  for (const Index offset : offsets) {
    Indices coordinates = by_memory ? Indices() : CoordinatesIn(code_, *op.shape, offset);
    pieces.push_back(by_memory ? algebra.Remainder(offset, cut) : cut > 1 ? coordinates.back() : Index());
    coordinates.resize(from.shape->rank());
    for (int64_t piece = 0; piece < gathered; ++piece) {
      if (!by_memory && gathered > 1) coordinates.back() = ConstantIndex(piece);
      sources.push_back(by_memory ? algebra.Times(algebra.Quotient(offset, cut), gathered) + piece
                                  : OffsetIn(code_, *from.shape, coordinates));
    }
  }
  Values read = Evaluate(link.operand, sources);
  if (from.type() == op.type() && from.size == op.size) return read;

  const int bits = std::max(width(op), width(from));
  Values values;
  for (size_t lane = 0; lane < offsets.size(); ++lane) {
    const size_t first = lane * static_cast<size_t>(gathered);
    Value* whole = ToBits(b_, read[first], bits);
    for (uint64_t piece = 1; piece < static_cast<uint64_t>(gathered); ++piece)
      whole = b_.CreateOr(
          whole, b_.CreateShl(ToBits(b_, read[first + piece], bits), piece * static_cast<uint64_t>(width(from))));
    if (cut > 1)
      whole = b_.CreateLShr(
          whole, b_.CreateZExtOrTrunc(code_.Materialize(algebra.Times(pieces[lane], width(op))), whole->getType()));
    values.push_back(FromBits(b_, whole, op.type()));
  }
  return values;
}

}  // namespace hlofuse::emit
