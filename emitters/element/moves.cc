// The ops that only move elements.

#include <algorithm>
#include <limits>
#include <utility>

#include "hlofuse/emitters/element/evaluator.h"
#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/types.h"

namespace hlofuse::emit {

Values Evaluator::Read(OpId operand, const std::vector<Indices>& coordinates) {
  Indices offsets;
  for (const Indices& each : coordinates) offsets.push_back(OffsetIn(code_, *body_[operand].shape, each));
  return Evaluate(operand, offsets);
}

void Evaluator::ReadWhere(OpId operand, std::span<const Reading> readings, Values& values) {
  std::vector<Condition> conditions;
  for (const Reading& each : readings) conditions.push_back(each.condition);
  ForEachCondition(conditions, [&](const Condition& condition, const Lanes& lanes) {
    Values before;
    std::vector<Indices> coordinates;
    for (const size_t lane : lanes) {
      before.push_back(values[lane]);
      coordinates.push_back(readings[lane].coordinates);
    }
    const Values after = code_.If(condition, before, [&] { return Read(operand, coordinates); });
    for (size_t at = 0; at < lanes.size(); ++at) values[lanes[at]] = after[at];
  });
}

// Lanes that are out of line with the edges would each take a branch of their own, though nearly all are inside.
Values Evaluator::ReadMostly(OpId id, OpId operand, std::span<const Reading> readings,
                             absl::FunctionRef<Values()> at_edge) {
  constexpr int kLeastBranches = 3;
  std::vector<Condition> conditions;
  std::vector<Indices> coordinates;
  for (const Reading& each : readings) {
    conditions.push_back(each.condition);
    coordinates.push_back(each.coordinates);
  }
  int branches = 0;
  ForEachCondition(conditions, [&](const Condition& each, const Lanes&) { branches += each.is_always() ? 0 : 1; });
  const int64_t size = body_[id].size;
  if (is_at_edge_ || branches < kLeastBranches || body_[operand].size < size - size / 8) return at_edge();
  return code_.Choose(
      Conjunction(conditions), [&] { return Read(operand, coordinates); },
      [&] {
        is_at_edge_ = true;
        const Values values = at_edge();
        is_at_edge_ = false;
        return values;
      });
}

Indices Evaluator::WindowStart(OpId id) {
  const bool updates = body_[id].opcode == Opcode::kDynamicUpdateSlice;
  const Shape& whole = *body_[body_.operand(id, 0)].shape;
  const Shape& window = *body_[updates ? body_.operand(id, 1) : id].shape;
  Indices start(whole.rank());
  for (size_t d = 0; d < whole.rank(); ++d) {
    const OpId index = body_.operand(id, d + (updates ? 2 : 1));
    if (const int64_t room = whole.dimensions[d] - window.dimensions[d]; room > 0)
      start[d] = code_.Clamped(EvaluateScalar(index), Family(body_[index].type()) == TypeFamily::kSigned, {0, room});
  }
  return start;
}

Index Evaluator::StartIndex(OpId id, Index row, int64_t component, int64_t highest) {
  if (highest <= 0) return {};
  const OpId indices = body_.operand(id, 1);
  Value* start = Read(indices, {{row, ConstantIndex(component)}}).front();
  const bool is_signed = Family(body_[indices].type()) == TypeFamily::kSigned;
  if (body_[id].opcode != Opcode::kScatter) return code_.Clamped(start, is_signed, {0, highest});
  // Lanes of one row must get one variable, which a new cast for each would not give.
  Value* word = code_.Recall(start, 0, ConstantIndex(highest));
  if (word == nullptr) {
    const bool is_wide = start->getType()->getIntegerBitWidth() > 32 || highest > std::numeric_limits<int32_t>::max();
    word = b_.CreateIntCast(start, b_.getIntNTy(is_wide ? 64 : 32), is_signed);
    code_.Remember(start, 0, ConstantIndex(highest), word);
  }
  return code_.Clamped(word, /*is_signed=*/false, {0, highest});
}

Indices Evaluator::SourceCoordinates(OpId id, const Indices& coordinates) {
  const Instruction& op = *body_[id].instruction;
  const Shape& from = *body_[body_.operand(id, 0)].shape;
  IndexAlgebra& algebra = code_.algebra();
  if (op.opcode() == Opcode::kReshape) return algebra.Regroup(coordinates, op.shape().dimensions, from.dimensions);
  if (op.opcode() == Opcode::kGather) {
    Indices source(coordinates.begin() + 1, coordinates.end());
    int64_t component = 0;
    for (const int64_t d : op.attributes().List(AttributeKey::kStartIndexMap)) {
      const Index start = StartIndex(id, coordinates.front(), component++, from.size_of(d) - op.shape().size_of(d + 1));
      source[static_cast<size_t>(d)] = algebra.Add(source[static_cast<size_t>(d)], start);
    }
    return source;
  }
  Indices source = op.opcode() == Opcode::kDynamicSlice ? WindowStart(id) : Indices(from.rank());
  for (size_t d = 0; d < from.rank(); ++d) {
    if (op.opcode() == Opcode::kBroadcast) {
      source[d] = from.dimensions[d] == 1 ? Index() : coordinates[static_cast<size_t>(op.dimensions()[d])];
    } else if (op.opcode() == Opcode::kTranspose) {
      source[static_cast<size_t>(op.dimensions()[d])] = coordinates[d];
    } else if (op.opcode() == Opcode::kSlice) {
      source[d] = algebra.Times(coordinates[d], op.attributes().SliceAt(d).stride) + op.attributes().SliceAt(d).start;
    } else if (op.opcode() == Opcode::kReverse && DimensionSet(op.dimensions()).contains(d)) {
      source[d] = algebra.Times(coordinates[d], -1) + (from.dimensions[d] - 1);
    } else {
      source[d] = algebra.Add(source[d], coordinates[d]);
    }
  }
  return source;
}

Values Evaluator::Move(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  if (op.opcode == Opcode::kIota) {
    const auto dimension = static_cast<size_t>(op.instruction->attributes().Integer(AttributeKey::kIotaDimension));
    Values values;
    for (const Index each : offsets) {
      Value* position = code_.Materialize(CoordinatesIn(code_, *op.shape, each)[dimension]);
      values.push_back(EmitConvert(
          b_, position, position->getType()->isIntegerTy(32) ? ElementType::kS32 : ElementType::kS64, op.type()));
    }
    return values;
  }
  const native::Link& link = body_.links(id).front();
  if (link.in_step || body_[link.operand].size == 1) return Evaluate(link.operand, offsets);
  std::vector<Indices> sources;
  for (const Index each : offsets) sources.push_back(SourceCoordinates(id, CoordinatesIn(code_, *op.shape, each)));
  return Read(link.operand, sources);
}

Index Evaluator::Unpad(Index padded, int64_t low, int64_t step, int64_t size, Condition& condition) {
  IndexAlgebra& algebra = code_.algebra();
  algebra.RequireBelow(padded - low, (size - 1) * step + 1, condition);
  algebra.RequireBelow(algebra.Remainder(padded - low, step), 1, condition);
  return algebra.Quotient(padded - low, step);
}

Values Evaluator::Pad(OpId id, Offsets offsets) {
  const OpId operand = body_.operand(id, 0);
  if (body_.links(id).front().in_step) return Evaluate(operand, offsets);
  std::vector<Reading> readings;
  for (const Index offset : offsets) {
    Reading& reading = readings.emplace_back(Reading{CoordinatesIn(code_, *body_[id].shape, offset)});
    for (size_t d = 0; d < reading.coordinates.size(); ++d) {
      const Padding padding = body_[id].instruction->attributes().PaddingAt(d);
      if (padding.low <= 0 && padding.high <= 0 && padding.interior == 0) {
        reading.coordinates[d] = reading.coordinates[d] - padding.low;
      } else {
        reading.coordinates[d] = Unpad(reading.coordinates[d], padding.low, padding.interior + 1,
                                       body_[operand].shape->dimensions[d], reading.condition);
      }
    }
  }
  return ReadMostly(id, operand, readings, [&] {
    Values values(offsets.size(), EvaluateScalar(body_.operand(id, 1)));
    ReadWhere(operand, readings, values);
    return values;
  });
}

Values Evaluator::Concatenate(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  const auto axis = static_cast<size_t>(op.instruction->dimensions().front());
  const auto readings_of = [&](OpId operand, int64_t start) {
    std::vector<Reading> readings;
    for (const Index offset : offsets) {
      Reading& reading = readings.emplace_back(Reading{CoordinatesIn(code_, *op.shape, offset)});
      reading.coordinates[axis] = reading.coordinates[axis] - start;
      reading.condition = code_.Below(reading.coordinates[axis], body_[operand].shape->dimensions[axis]);
    }
    return readings;
  };
  std::vector<std::pair<OpId, int64_t>> parts;
  int64_t end = 0;
  for (const native::Link& each : body_.links(id))
    parts.emplace_back(each.operand, std::exchange(end, end + body_[each.operand].shape->dimensions[axis]));
  const auto [largest, its_start] =
      std::ranges::max(parts, {}, [&](const auto& each) { return body_[each.first].size; });
  return ReadMostly(id, largest, readings_of(largest, its_start), [&] {
    Values values(offsets.size(), llvm::Constant::getNullValue(RegisterType(b_, op.type())));
    for (const auto& [operand, start] : parts) ReadWhere(operand, readings_of(operand, start), values);
    return values;
  });
}

Values Evaluator::Update(OpId id, Offsets offsets) {
  const Shape& whole = *body_[id].shape;
  const OpId update = body_.operand(id, 1);
  const Indices start = WindowStart(id);
  std::vector<Indices> coordinates;
  std::vector<Reading> readings;
  for (const Index offset : offsets) {
    Reading& reading = readings.emplace_back(Reading{coordinates.emplace_back(CoordinatesIn(code_, whole, offset))});
    for (size_t d = 0; d < whole.rank(); ++d) {
      const int64_t length = body_[update].shape->dimensions[d];
      reading.coordinates[d] = code_.algebra().Add(reading.coordinates[d], start[d], -1);
      if (length < whole.dimensions[d]) code_.algebra().RequireBelow(reading.coordinates[d], length, reading.condition);
    }
  }
  const native::Link& old = body_.links(id).front();
  Values values = old.in_step ? Evaluate(old.operand, offsets) : Read(old.operand, coordinates);
  ReadWhere(update, readings, values);
  return values;
}

// Each element goes through the updates of its row, in their order, and takes those that are meant for it.
Values Evaluator::ScatterInRows(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  const native::Link& updates = body_.links(id).back();
  const auto of_row = static_cast<int64_t>(updates.reads);
  IndexAlgebra& algebra = code_.algebra();
  Values values = Evaluate(body_.operand(id, 0), offsets);
  for (size_t lane = 0; lane < offsets.size(); ++lane) {
    const Indices own = CoordinatesIn(code_, *op.shape, offsets[lane]);
    const Index first = algebra.Times(algebra.Quotient(offsets[lane], op.size / updates.partitions), of_row);
    for (int64_t step = 0; step < of_row; ++step) {
      Indices source = own;
      source.insert(source.begin(), first + step);
      Condition is_mine;
      int64_t component = 0;
      for (const int64_t d : op.instruction->attributes().List(AttributeKey::kScatterDimsToOperandDims)) {
        const Index start = StartIndex(id, first + step, component++, op.shape->size_of(d));
        algebra.RequireBelow(algebra.Add(std::exchange(source[static_cast<size_t>(d) + 1], {}), start, -1), 1, is_mine);
      }
      Value* combined = Call(id, Values{values[lane], Read(updates.operand, {source}).front()}).front();
      values[lane] = b_.CreateSelect(code_.Holds(is_mine), combined, values[lane]);
    }
  }
  return values;
}

}  // namespace hlofuse::emit
