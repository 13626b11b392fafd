#include "hlofuse/fusion/native/row_scatters.h"

#include <algorithm>
#include <optional>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/index_algebra.h"
#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

using algebra::Index;
using algebra::IndexAlgebra;
using algebra::Indices;

constexpr int kMostOpsBehindIndices = 16;
constexpr int kLeastIndexBits = 32;  // A narrower iota may wrap.

// What an element is, if ops that only move elements bring it from an iota. All those arrays are row-major.
std::optional<Index> IotaValue(const Body& body, IndexAlgebra& algebra, OpId id, Index offset) {
  for (int step = 0; step < kMostOpsBehindIndices && body[id].shape->has_default_layout; ++step) {
    const Op& op = body[id];
    Indices coordinates = algebra.Delinearize(offset, op.shape->dimensions);
    size_t position = 0;
    if (op.opcode == Opcode::kIota)
      return coordinates[static_cast<size_t>(op.instruction->attributes().Integer(AttributeKey::kIotaDimension))];
    if (body.BehindBitcasts(id) != id) {
      id = body.BehindBitcasts(id);
      continue;
    }
    if (op.opcode == Opcode::kConcatenate) {
      const int64_t axis = op.instruction->dimensions().front();
      Index& along = coordinates[static_cast<size_t>(axis)];
      if (!along.is_constant()) break;
      while (along.constant >= body[body.operand(id, position)].shape->size_of(axis))
        along.constant -= body[body.operand(id, position++)].shape->size_of(axis);
    } else if (op.opcode == Opcode::kBroadcast) {
      Indices kept;
      for (const int64_t each : op.instruction->dimensions()) {
        const bool is_repeated = body[body.operand(id, 0)].shape->dimensions[kept.size()] == 1;
        kept.push_back(is_repeated ? Index() : coordinates[static_cast<size_t>(each)]);
      }
      coordinates = kept;
    } else {
      break;
    }
    id = body.operand(id, position);
    offset = algebra.Linearize(coordinates, body[id].shape->dimensions);
  }
  return std::nullopt;
}

}  // namespace

int64_t RowsOfScatter(const Body& body, OpId scatter) {
  const Shape& array = *body[scatter].shape;
  const OpId indices = body.operand(scatter, 1);
  const Shape& updates = *body[body.operand(scatter, 2)].shape;
  const std::span<const int64_t> indexed =
      body[scatter].instruction->attributes().List(AttributeKey::kScatterDimsToOperandDims);
  if (body[indices].is_input() || BitWidth(body[indices].type()) < kLeastIndexBits || updates.element_count == 0 ||
      array.element_count == 0 || !body[indices].shape->has_default_layout || !updates.has_default_layout) {
    return 0;
  }
  for (int64_t d = 0; d < std::ssize(array.dimensions); ++d) {
    if (updates.size_of(d + 1) != (std::ranges::count(indexed, d) > 0 ? 1 : array.size_of(d))) return 0;
  }

  IndexAlgebra algebra;
  const int64_t count = updates.dimensions.front();
  const Index update = algebra.Of(algebra.NewVariable(count - 1));
  int64_t rows = 1;
  for (const int64_t d : MajorToMinor(array)) {
    const auto component = std::ranges::find(indexed, d) - indexed.begin();
    if (component == std::ssize(indexed) || count / rows % array.size_of(d) != 0) break;
    const Index own = algebra.Remainder(algebra.Quotient(update, count / rows / array.size_of(d)), array.size_of(d));
    if (IotaValue(body, algebra, indices, algebra.Times(update, std::ssize(indexed)) + component) != own) break;
    rows *= array.size_of(d);
  }
  return rows > 1 && count / rows <= kTuning.most_updates_of_row ? rows : 0;
}

}  // namespace hlofuse::native
