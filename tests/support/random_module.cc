#include "tests/support/random_module.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"

#include "hlofuse/hlo/builder.h"
#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

using enum Opcode;

std::string CountFrom(int64_t first, size_t count) {
  std::vector<int64_t> list(count);
  std::iota(list.begin(), list.end(), first);
  return Concat("{", absl::StrJoin(list, ","), "}");
}

// Function arguments are evaluated in no fixed order, so each random draw has a statement of its own.
class Generator {
 public:
  Generator(uint32_t seed, bool runnable) : random_(seed), b_("random"), runnable_(runnable) {
    using enum ElementType;
    side_ = runnable ? OneOf({8, 13, 32, 48, 64, 100, 256}) : OneOf({8, 32, 48, 64, 512, 2048});
    type_ = runnable ? OneOf({kS32, kS32, kU8, kS16, kS64}) : Below(4) == 0 ? kBF16 : kF32;
    odd_layouts_ = Below(5) == 0;
    control_edges_ = Below(3) == 0;
    sum_ = Combiner(1);
    pair_sum_ = Combiner(2);
    index_ = b_.Parameter(b_.Array(ElementType::kS32, {}));
    zero_ = b_.Constant(b_.Array(type_, {}), "0");
    values_ = {b_.Parameter(b_.Array(type_, {side_, side_})), b_.Parameter(b_.Array(type_, {side_, 4, side_ / 2}))};
  }

  Module Generate(size_t operations) && {
    while (values_.size() < operations) values_.push_back(Operation(Pick()));
    std::vector<InstructionId> results;
    for (const InstructionId each : values_) {
      if (std::ranges::count(used_, each) == 0 ? Below(10) != 0 : Below(12) == 0) results.push_back(each);
    }
    return std::move(b_).Build(results.empty() ? values_.back() : b_.Tuple(results)).value();
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }
  DimensionList Sizes(InstructionId id) { return {b_.ShapeOf(id).dimensions.begin(), b_.ShapeOf(id).dimensions.end()}; }

  ComputationId Combiner(size_t count) {
    b_.BeginComputation("sum");
    std::vector<InstructionId> parts(2 * count);
    for (InstructionId& each : parts) each = b_.Parameter(b_.Array(type_, {}));
    for (size_t i = 0; i < count; ++i) parts[i] = b_.Elementwise(kAdd, {parts[i], parts[count + i]});
    parts.resize(count);
    return b_.EndComputation(count == 1 ? parts.front() : b_.Tuple(parts));
  }

  InstructionId Pick() {
    const size_t reach = Below(4) == 0 ? values_.size() : std::min<size_t>(values_.size(), 4);
    return used_.emplace_back(values_[values_.size() - 1 - Below(reach)]);
  }

  // A value of this shape: one that exists, a broadcast of one, or a new one.
  InstructionId PickLike(const Shape& shape) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      const InstructionId each = Pick();
      const Shape& found = b_.ShapeOf(each);
      if (&found == &shape) return each;
      if (found.rank() == 0) return b_.Add(kBroadcast, &shape, {each}, {b_.Attr("dimensions", "{}")});
      const auto match = std::ranges::find(shape.dimensions, found.dimensions.front());
      if (found.rank() == 1 && match != shape.dimensions.end()) {
        return b_.Add(kBroadcast, &shape, {each},
                      {b_.Attr("dimensions", CountFrom(match - shape.dimensions.begin(), 1))});
      }
      used_.pop_back();
    }
    if (Below(2) == 0) return b_.Parameter(shape);
    return shape.rank() > 0 && Below(2) == 0 ? b_.Iota(shape, 0)
                                             : b_.Add(kBroadcast, &shape, {zero_}, {b_.Attr("dimensions", "{}")});
  }

  InstructionId Operation(InstructionId x) {
    const size_t kind = Below(40);
    const Shape& shape = b_.ShapeOf(x);
    if (kind < 6) return Unary(x);
    if (kind == 6) return runnable_ ? Stencil(x) : b_.Opaque(shape, {x});
    if (kind == 7) return Select(x);
    if (kind < 20 || shape.rank() == 0) {
      const InstructionId y = PickLike(shape);
      return b_.Elementwise(OneOf({kAdd, kMultiply, kSubtract, kMaximum}), {x, y});
    }
    if (kind < 22) return PickLike(b_.Array(type_, {side_, side_}));
    if (kind == 22) return Copy(x);
    if (kind == 23) return b_.Add(kReverse, nullptr, {x}, {b_.Attr("dimensions", "{0}")});
    if (!shape.has_default_layout && Below(2) == 0) return b_.Add(kCopy, &b_.Array(type_, shape.dimensions), {x});
    if (kind < 28) return Reduce(x);
    if (!shape.has_default_layout) return Unary(x);
    if (kind < 31) return Transpose(x);
    if (kind < 33) return Rename(x);
    if (kind == 33) return Shift(x);
    if (kind < 36) return Rotate(x);
    return kind < 38 ? Update(x) : kind == 38 ? Scatter(x) : Gather(x);
  }

  InstructionId Unary(InstructionId x) {
    std::vector<InstructionId> after;
    if (control_edges_ && Below(2) == 0)
      after.push_back(values_[values_.size() - 1 - Below(std::min<size_t>(values_.size(), 6))]);
    // Two equal values, of which only one waits, would make it unclear whether the edge was kept.
    const std::vector<Attribute> mark = {b_.Attr("backend_config", Concat("\"", values_.size(), "\""))};
    const Opcode opcode = runnable_ ? OneOf({kNegate, kNot}) : OneOf({kNegate, kExponential, kTanh, kAbs});
    return b_.Add(opcode, nullptr, {x}, after.empty() ? std::vector<Attribute>() : mark, after);
  }

  InstructionId Select(InstructionId x) {
    const Shape& shape = b_.ShapeOf(x);
    const InstructionId y = PickLike(shape);
    const Shape& mask = b_.Array(ElementType::kPred, shape.dimensions, shape.minor_to_major);
    return b_.Elementwise(kSelect, {b_.Add(kCompare, &mask, {x, y}, {b_.Attr("direction", "LT")}), x, y});
  }

  DimensionList Permutation(size_t rank) {
    DimensionList order(rank);
    for (size_t i = 0; i < rank; ++i) {
      order[i] = static_cast<int64_t>(i);
      std::swap(order[i], order[Below(i + 1)]);
    }
    if (std::ranges::is_sorted(order)) std::ranges::reverse(order);
    return order;
  }

  InstructionId Copy(InstructionId x) {
    const Shape& shape = b_.ShapeOf(x);
    return b_.Add(kCopy, odd_layouts_ ? &b_.Array(type_, shape.dimensions, Permutation(shape.rank())) : &shape, {x});
  }

  InstructionId Transpose(InstructionId x) { return b_.Transpose(x, Permutation(b_.ShapeOf(x).rank())); }

  InstructionId Rename(InstructionId x) {
    const int64_t count = b_.ShapeOf(x).element_count;
    const int64_t rows = std::gcd(count, OneOf<int64_t>({1, 2, 16, side_}));
    DimensionList sizes = {rows, count / rows};
    if (Below(3) == 0) sizes = {rows, count / rows / std::gcd(count / rows, 4), std::gcd(count / rows, 4)};
    return Below(4) == 0 ? b_.Reshape(x, sizes) : b_.Bitcast(x, b_.Array(type_, sizes));
  }

  InstructionId Reduce(InstructionId x) {
    const Shape& shape = b_.ShapeOf(x);
    DimensionList dimensions = {static_cast<int64_t>(Below(shape.rank()))};
    if (shape.rank() == 3 && Below(4) == 0) dimensions = {0, 2};
    if (runnable_ && Below(3) == 0) {
      dimensions.resize(shape.rank());
      std::iota(dimensions.begin(), dimensions.end(), 0);
      return b_.Reduce(x, zero_, dimensions, sum_);
    }
    // XLA aborts on a reduction that one block cannot finish.
    if (shape.size_of(dimensions.back()) > 4096 || (dimensions.size() > 1 && shape.dimensions[0] > 8)) return Unary(x);
    if (Below(6) != 0) return b_.Reduce(x, zero_, dimensions, sum_);
    const InstructionId y = PickLike(shape);
    const InstructionId pair = b_.Add(kReduce, nullptr, {x, y, zero_, zero_},
                                      {b_.Attr("dimensions", Concat("{", absl::StrJoin(dimensions, ","), "}")),
                                       b_.Callees(AttributeKey::kToApply, {pair_sum_})});
    values_.push_back(b_.GetTupleElement(pair, 0));
    return b_.GetTupleElement(pair, 1);
  }

  InstructionId Window(InstructionId x, size_t dimension, int64_t start, int64_t limit) {
    std::vector<SliceRange> ranges;
    for (const int64_t size : Sizes(x)) ranges.push_back({0, size, 1});
    ranges[dimension] = {start, limit, 1};
    return b_.Slice(x, ranges);
  }

  InstructionId Shift(InstructionId x) {
    std::vector<Padding> padding(b_.ShapeOf(x).rank(), {0, 0, 0});
    padding.front().low = 1;
    return Window(b_.Pad(x, zero_, padding), 0, 0, Sizes(x).front());
  }

  InstructionId Rotate(InstructionId x) {
    const size_t axis = Below(b_.ShapeOf(x).rank());
    const int64_t size = Sizes(x)[axis];
    if (size < 2) return Unary(x);
    const InstructionId high = values_.emplace_back(Window(x, axis, size / 2, size));
    const InstructionId low = Unary(Window(x, axis, 0, size / 2));
    used_.push_back(high);
    return b_.Concatenate({high, low}, static_cast<int64_t>(axis));
  }

  InstructionId Roll(InstructionId x, size_t axis, int64_t by) {
    const int64_t size = Sizes(x)[axis];
    if (size <= by) return x;
    const InstructionId high = Window(x, axis, by, size);
    return b_.Concatenate({high, Window(x, axis, 0, by)}, static_cast<int64_t>(axis));
  }

  // Steps that are costly enough to be worth keeping on chip.
  InstructionId Stencil(InstructionId x) {
    const Shape& shape = b_.ShapeOf(x);
    if (shape.rank() == 0 || !shape.has_default_layout) return Unary(x);
    for (size_t steps = 1 + Below(3); steps > 0; --steps) {
      x = b_.Elementwise(kAdd, {b_.Elementwise(kRemainder, {Unary(x), x}), x});
      const InstructionId down = Below(2) == 0 ? Shift(x) : Roll(x, 0, 1);
      const InstructionId across = Roll(x, shape.rank() - 1, OneOf({1, 2}));
      x = b_.Elementwise(kAdd, {b_.Elementwise(kSubtract, {down, across}), x});
    }
    return x;
  }

  // The update may read the window that it replaces, another window, or the same one backwards.
  InstructionId Update(InstructionId x) {
    DimensionList sizes = Sizes(x);
    sizes.front() = std::max<int64_t>(1, sizes.front() / 4);
    std::vector<InstructionId> starts(sizes.size(), b_.Constant(b_.Array(ElementType::kS32, {}), "0"));
    if (Below(2) == 0) starts.front() = index_;
    const size_t kind = Below(4);
    InstructionId update = kind == 0   ? PickLike(b_.Array(type_, sizes))
                           : kind == 1 ? Window(x, 0, 0, sizes.front())
                                       : b_.DynamicSlice(x, starts, sizes);
    if (Below(4) == 0) update = b_.Add(kReverse, nullptr, {update}, {b_.Attr("dimensions", "{0}")});
    return b_.DynamicUpdateSlice(x, Unary(update), starts);
  }

  InstructionId Indices(int64_t count) {
    const Shape& shape = b_.Array(ElementType::kS32, {count, 1});
    return Below(2) == 0 ? b_.Parameter(shape) : b_.Iota(shape, 0);
  }

  InstructionId Gather(InstructionId x) {
    DimensionList sizes = Sizes(x);
    const InstructionId indices = Indices(std::exchange(sizes.front(), 1));
    const InstructionId rows =
        b_.Add(kGather, nullptr, {x, indices},
               {b_.Attr("offset_dims", CountFrom(1, sizes.size())), b_.Attr("collapsed_slice_dims", "{}"),
                b_.Attr("start_index_map", "{0}"), b_.Attr("index_vector_dim", "1"),
                b_.Attr("slice_sizes", Concat("{", absl::StrJoin(sizes, ","), "}"))});
    return b_.Bitcast(rows, b_.ShapeOf(x));
  }

  InstructionId Scatter(InstructionId x) {
    DimensionList sizes = Sizes(x);
    sizes.insert(sizes.begin() + 1, 1);
    const InstructionId indices = Indices(sizes.front());
    const InstructionId updates = b_.Bitcast(PickLike(b_.ShapeOf(x)), b_.Array(type_, sizes));
    return b_.Add(kScatter, nullptr, {x, indices, updates},
                  {b_.Attr("update_window_dims", CountFrom(1, sizes.size() - 1)), b_.Attr("inserted_window_dims", "{}"),
                   b_.Attr("scatter_dims_to_operand_dims", "{0}"), b_.Attr("index_vector_dim", "1"),
                   b_.Callees(AttributeKey::kToApply, {sum_})});
  }

  std::mt19937 random_;
  Builder b_;
  bool runnable_;
  int64_t side_;
  ElementType type_;
  bool odd_layouts_;
  bool control_edges_;
  ComputationId sum_;
  ComputationId pair_sum_;
  InstructionId index_;
  InstructionId zero_;
  std::vector<InstructionId> values_;
  std::vector<InstructionId> used_;
};

}  // namespace

Module RandomModule(uint32_t seed, size_t operations) { return Generator(seed, false).Generate(operations); }

Module RunnableRandomModule(uint32_t seed, size_t operations) { return Generator(seed, true).Generate(operations); }

}  // namespace hlofuse
