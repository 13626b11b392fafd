// A reduction's state, and the reductions that one thread loops over by itself.

#include <algorithm>
#include <limits>
#include <numeric>

#include "hlofuse/emitters/element/evaluator.h"
#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/fusion/facts/operand_access.h"

namespace hlofuse::emit {
namespace {

// Elements in one turn of an inner loop, over all lanes.
constexpr int64_t kMostPerTurn = 16;
constexpr int64_t kLongestUnrolledWindow = 32;
constexpr int64_t kLongestUnrolledRow = 16;  // Of a window.

// Whether many copies of the op's code stay small.
bool IsCloseToInput(const Body& body, OpId id) {
  id = body.BehindBitcasts(id);
  for (const Opcode each : {Opcode::kPad, Opcode::kConvert}) {
    if (body[id].opcode == each) id = body.BehindBitcasts(body.operand(id, 0));
  }
  return body[id].is_input();
}

}  // namespace

Element IdentityOf(Opcode combiner, ElementType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (IsFloating(type)) {
    if (combiner == Opcode::kAdd || combiner == Opcode::kMultiply)
      return FromDouble(type, combiner == Opcode::kAdd ? -0.0 : 1);
    return FromDouble(type, combiner == Opcode::kMaximum ? -kInfinity : kInfinity);
  }
  const uint64_t lowest = Family(type) == TypeFamily::kSigned ? uint64_t{1} << (BitWidth(type) - 1) : 0;
  switch (combiner) {
      // clang-format off
    case Opcode::kAnd: return FromInteger(type, ~uint64_t{0});
    case Opcode::kMaximum: return FromInteger(type, lowest);
    case Opcode::kMinimum: return FromInteger(type, ~lowest);
    case Opcode::kMultiply: return FromInteger(type, 1);
    default: return {};
      // clang-format on
  }
}

Index ReducedOffset(Code& code, const Body& body, OpId reduce, Index position) {
  const Op& op = body[reduce];
  if (!op.permutes_results) return position;
  const Shape& result = op.shape->first_array();
  const Shape& operand = *body[body.operand(reduce, 0)].shape;
  DimensionList sizes;
  absl::InlinedVector<size_t, 4> order;
  for (const int64_t each : operand.minor_to_major | std::views::reverse) {
    for (size_t d = 0; d < result.rank(); ++d) {
      if (SourceOf(*op.instruction, 0, operand, d)->dimension != static_cast<size_t>(each)) continue;
      order.push_back(d);
      sizes.push_back(result.dimensions[d]);
    }
  }
  const Indices kept = code.CoordinatesOf(position, sizes);
  Indices coordinates(result.rank());
  for (size_t at = 0; at < order.size(); ++at) coordinates[order[at]] = kept[at];
  return OffsetIn(code, result, coordinates);
}

Value* Evaluator::ToState(OpId leaf, Value* element) {
  return EmitConvert(b_, element, body_[leaf].type(), native::AccumulatorType(body_, leaf));
}

Value* Evaluator::FromState(OpId leaf, Value* state) {
  return EmitConvert(b_, state, native::AccumulatorType(body_, leaf), body_[leaf].type());
}

Values Evaluator::InitialState(OpId reduce) {
  const auto leaves = body_.Leaves(reduce);
  Values state;
  for (const OpId leaf : leaves)
    state.push_back(ToState(leaf, EvaluateScalar(body_.operand(reduce, leaves.size() + state.size()))));
  return state;
}

Values Evaluator::Combine(OpId reduce, std::span<Value* const> state, std::span<Value* const> other) {
  if (const std::optional<Opcode> simple = native::SimpleCombiner(body_.module(), *body_[reduce].instruction))
    return {EmitArithmetic(b_, *simple, native::AccumulatorType(body_, body_.Leaves(reduce).front()), state.front(),
                           other.front())};
  Values arguments(state.begin(), state.end());
  arguments.insert(arguments.end(), other.begin(), other.end());
  return Call(reduce, arguments);
}

Values Evaluator::InitialStates(OpId id, size_t lanes) {
  const Values state = InitialState(id);
  Values states;
  for (size_t lane = 0; lane < lanes; ++lane) states.insert(states.end(), state.begin(), state.end());
  return states;
}

Values Evaluator::Accumulate(OpId id, Values states, Offsets offsets) {
  const auto leaves = body_.Leaves(id);
  std::vector<Values> elements;
  for (size_t position = 0; position < leaves.size(); ++position)
    elements.push_back(Evaluate(body_.operand(id, position), offsets));
  const size_t per_lane = offsets.size() * leaves.size() / states.size();
  for (size_t at = 0; at < offsets.size(); ++at) {
    const std::span state(&states[at / per_lane * leaves.size()], leaves.size());
    Values next;
    for (const OpId leaf : leaves) next.push_back(ToState(leaf, elements[next.size()][at]));
    std::ranges::copy(Combine(id, state, next), state.begin());
  }
  return states;
}

Values Evaluator::Finish(OpId id, Values states) {
  const auto leaves = body_.Leaves(id);
  for (size_t at = 0; at < states.size(); ++at) states[at] = FromState(leaves[at % leaves.size()], states[at]);
  return states;
}

Values Evaluator::Reduce(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  const Shape& operand = *body_[body_.operand(id, 0)].shape;
  IndexAlgebra& algebra = code_.algebra();
  const bool is_normal = op.reduction && !op.permutes_results;
  const DimensionSet reduced(op.instruction->dimensions());
  DimensionList sizes;  // Of the loop.
  if (!is_normal) {
    for (size_t at = operand.rank(); at-- > 0;) {
      if (reduced.contains(operand.dimension_at(at))) sizes.push_back(operand.dimensions[operand.dimension_at(at)]);
    }
  } else if (op.reduction->is_row) {
    sizes = {op.reduction->major, op.reduction->minor};
  } else {
    sizes = {op.reduction->middle};
  }
  const auto source_offset = [&](Index result, const Indices& inner) {
    if (is_normal) {
      const auto [is_row, major, middle, minor] = *op.reduction;
      const Indices kept = is_row ? Indices() : code_.CoordinatesOf(result, DimensionList{major, minor});
      return code_.OffsetOf(is_row ? Indices{inner[0], result, inner[1]} : Indices{kept[0], inner[0], kept[1]},
                            DimensionList{major, middle, minor});
    }
    Indices coordinates = CoordinatesIn(code_, op.shape->first_array(), result);
    for (size_t d = 0; d < operand.rank(); ++d) {
      if (reduced.contains(d)) coordinates.emplace(coordinates.begin() + d);
    }
    for (size_t at = operand.rank(), next = 0; at-- > 0;) {
      if (reduced.contains(operand.dimension_at(at))) coordinates[operand.dimension_at(at)] = inner[next++];
    }
    return OffsetIn(code_, operand, coordinates);
  };

  // A thread that runs along a row reads it in vectors.
  const int64_t most = std::clamp<int64_t>(kMostPerTurn / std::ssize(offsets), 1, 4);
  int64_t per_turn = is_normal && op.reduction->is_row ? std::gcd(PowerOfTwoBelow(most), sizes.back()) : 1;
  if (unrolls_ || ProductOf(sizes) <= most) per_turn = std::max<int64_t>(1, ProductOf(sizes));
  const auto turn = [&](Index number, const Values& states) {
    Indices sources;
    for (const Index result : offsets) {
      for (int64_t step = 0; step < per_turn; ++step)
        sources.push_back(source_offset(result, algebra.Delinearize(algebra.Times(number, per_turn) + step, sizes)));
    }
    return Accumulate(id, states, sources);
  };
  return Finish(id, code_.Loop(ProductOf(sizes) / per_turn, InitialStates(id, offsets.size()), turn));
}

std::vector<Evaluator::Reading> Evaluator::WindowReadings(OpId id, Offsets offsets, Index first, int64_t count) {
  const Attributes attributes = body_[id].instruction->attributes();
  const Shape& operand = *body_[body_.operand(id, 0)].shape;
  IndexAlgebra& algebra = code_.algebra();
  DimensionList sizes;
  for (size_t d = 0; d < operand.rank(); ++d) sizes.push_back(attributes.WindowAt(d).size);
  std::vector<Reading> readings;
  for (const Index offset : offsets) {
    const Indices result = CoordinatesIn(code_, body_[id].shape->first_array(), offset);
    for (int64_t step = 0; step < count; ++step) {
      auto& [source, condition] = readings.emplace_back(Reading{algebra.Delinearize(first + step, sizes)});
      for (size_t d = 0; d < source.size(); ++d) {
        const WindowDimension window = attributes.WindowAt(d);
        source[d] = algebra.Add(algebra.Times(result[d], window.stride), source[d], window.window_dilation);
        if (window.padding_low != 0 || window.padding_high > 0 || window.base_dilation > 1)
          source[d] = Unpad(source[d], window.padding_low, window.base_dilation, operand.dimensions[d], condition);
      }
    }
  }
  return readings;
}

Values Evaluator::WindowElement(OpId id, Offsets offsets, int64_t place) {
  Values values(offsets.size(), EvaluateScalar(body_.operand(id, 1)));
  ReadWhere(body_.operand(id, 0), WindowReadings(id, offsets, ConstantIndex(place), 1), values);
  return values;
}

Values Evaluator::AccumulateWhere(OpId id, Values states, std::span<const Reading> readings) {
  const Shape& operand = *body_[body_.operand(id, 0)].shape;
  const size_t leaf_count = body_.Leaves(id).size();
  std::vector<Condition> conditions;
  for (const Reading& each : readings) conditions.push_back(each.condition);
  ForEachCondition(conditions, [&](const Condition& condition, const Lanes& lanes) {
    const auto slot = [&](size_t at) -> Value*& {
      return states[lanes[at / leaf_count] * leaf_count + at % leaf_count];
    };
    Values own(lanes.size() * leaf_count);
    for (size_t at = 0; at < own.size(); ++at) own[at] = slot(at);
    own = code_.If(condition, own, [&] {
      Indices read;
      for (const size_t lane : lanes) read.push_back(OffsetIn(code_, operand, readings[lane].coordinates));
      return Accumulate(id, own, read);
    });
    for (size_t at = 0; at < own.size(); ++at) slot(at) = own[at];
  });
  return states;
}

Values Evaluator::AccumulateShared(OpId id, Values states, std::span<const Reading> readings) {
  std::vector<Reading> distinct;
  std::vector<size_t> places;
  for (const Reading& each : readings) {
    const auto found = std::ranges::find(distinct, each);
    places.push_back(static_cast<size_t>(found - distinct.begin()));
    if (found == distinct.end()) distinct.push_back(each);
  }
  const ElementType type = body_[id].type();
  const Opcode combiner = *native::SimpleCombiner(body_.module(), *body_[id].instruction);
  Values elements(distinct.size(), ConstantOf(b_, type, IdentityOf(combiner, type)));
  ReadWhere(body_.operand(id, 0), distinct, elements);
  elements = Widen(b_, elements, type);
  for (size_t at = 0; at < readings.size(); ++at) {
    if (readings[at].condition.is_never) continue;
    Value*& state = states[at / (readings.size() / states.size())];
    state = Combine(id, {&state, 1}, {&elements[places[at]], 1}).front();
  }
  return states;
}

Values Evaluator::ReduceWindow(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  const OpId operand = body_.operand(id, 0);
  int64_t count = body_[operand].size == 0 ? 0 : 1;
  int64_t row = 1;
  for (size_t d = 0; d < body_[operand].shape->rank(); ++d) {
    const int64_t size = op.instruction->attributes().WindowAt(d).size;
    count *= size;
    if (size > 1) row = size;
  }
  // Padding is read as the combiner's identity, which a float with no infinity lacks.
  const bool has_identity = native::SimpleCombiner(body_.module(), *op.instruction) && !op.shape->is_tuple() &&
                            !IsComplex(op.type()) && (!IsFloating(op.type()) || BitWidth(op.type()) >= 16);
  const bool shares = has_identity && IsCloseToInput(body_, operand);
  int64_t per_turn = shares ? std::min(row, kLongestUnrolledRow) : 1;
  while (row % per_turn != 0) --per_turn;
  const auto turn = [&](Index number, const Values& states) {
    const std::vector<Reading> readings =
        WindowReadings(id, offsets, code_.algebra().Times(number, per_turn), per_turn);
    return shares ? AccumulateShared(id, states, readings) : AccumulateWhere(id, states, readings);
  };
  Values states = InitialStates(id, offsets.size());
  if (!unrolls_ && (!shares || count > kLongestUnrolledWindow))
    return Finish(id, code_.Loop(count / per_turn, states, turn));
  for (int64_t number = 0; number < count / per_turn; ++number) states = turn(ConstantIndex(number), states);
  return Finish(id, states);
}

}  // namespace hlofuse::emit
