#include "hlofuse/fusion/step/sharding/factors.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/convolution_labels.h"
#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::sharding {
namespace {

size_t AsIndex(int64_t dimension) { return static_cast<size_t>(dimension); }

// The dimensions below `rank` that are in neither list.
std::vector<size_t> DimensionsBesides(size_t rank, std::span<const int64_t> some, std::span<const int64_t> more = {}) {
  std::vector<size_t> rest;
  for (int64_t d = 0; AsIndex(d) < rank; ++d) {
    if (std::ranges::count(some, d) + std::ranges::count(more, d) == 0) rest.push_back(AsIndex(d));
  }
  return rest;
}

class FactorFinder {
 public:
  explicit FactorFinder(InstructionView op) : op_(op), result_(op->operands().size()) {
    for (size_t at = 0; at < result_; ++at) shapes_.push_back(&op.operand_shape(at));
    for (const Shape* each : ArrayShapes(op->shape())) shapes_.push_back(each);
  }

  std::vector<Factor> Find() && {
    if (shapes_.size() > result_ && std::ranges::all_of(shapes_, &Shape::is_array)) AddAll();
    // The verifier does not check the attributes of every op.
    std::erase_if(factors_, [&](const Factor& factor) {
      return std::ranges::any_of(factor, [&](Slot each) { return each.dimension >= shapes_[each.array]->rank(); });
    });
    return std::move(factors_);
  }

 private:
  using enum AttributeKey;

  std::span<const int64_t> List(AttributeKey key) const { return op_->attributes().List(key); }
  size_t RankOf(size_t array) const { return shapes_[array]->rank(); }

  void AddAll() {
    using enum Opcode;
    switch (op_->opcode()) {
      case kBroadcast:
        return AddBroadcast();
      case kTranspose:
        for (size_t d = 0; d < RankOf(0); ++d) factors_.push_back({{0, AsIndex(op_->dimensions()[d])}, {result_, d}});
        return;
      case kReshape:
        return AddReshape();
      case kReduce:
        return AddReduce();
      case kDot:
        return AddDot();
      case kConvolution:
        return AddConvolution();
      case kGather:
        return AddGather();
      case kScatter:
        return AddScatter();
      case kRngBitGenerator:
        for (size_t d = 0; d < shapes_.back()->rank(); ++d) factors_.push_back({{shapes_.size() - 1, d}});
        return;
      case kConcatenate:
      case kReverse:
      case kSort:
        return AddAligned(DimensionsBesides(RankOf(result_), op_->dimensions()));
      case kDynamicSlice:
      case kDynamicUpdateSlice:
      case kIota:
      case kPad:
      case kReduceWindow:
      case kSelectAndScatter:
      case kSlice:
      case kTopK:
        return AddAligned(DimensionsBesides(RankOf(result_), {}));
      default:
        if (Category(op_->opcode()) == OpCategory::kElementwise) AddAligned(DimensionsBesides(RankOf(result_), {}));
    }
  }

  // Each of these dimensions that has one size in all arrays but the scalars, and that no window spans.
  void AddAligned(std::span<const size_t> dimensions) {
    for (const size_t d : dimensions) {
      if (d < op_->attributes().WindowRank() && op_->attributes().WindowAt(d).size != 1) continue;
      Factor factor;
      for (size_t at = 0; at < shapes_.size(); ++at) {
        if (RankOf(at) > 0) factor.push_back({at, d});
      }
      const auto agrees = [&](Slot each) {
        return d < RankOf(each.array) && shapes_[each.array]->dimensions[d] == shapes_[result_]->dimensions[d];
      };
      if (std::ranges::all_of(factor, agrees)) factors_.push_back(std::move(factor));
    }
  }

  void AddBroadcast() {
    for (size_t d = 0; d < RankOf(result_); ++d) factors_.push_back({{result_, d}});
    for (size_t d = 0; d < RankOf(0); ++d) {
      const size_t to = AsIndex(op_->dimensions()[d]);
      if (shapes_[0]->dimensions[d] == shapes_[result_]->dimensions[to]) factors_[to].push_back({0, d});
    }
  }

  // Where as many elements lie before a dimension of each, to split the one is to split the other.
  void AddReshape() {
    const std::span<const int64_t> from = shapes_[0]->dimensions;
    const std::span<const int64_t> to = shapes_[result_]->dimensions;
    if (shapes_[0]->element_count == 0) return;
    int64_t before_from = 1;
    int64_t before_to = 1;
    for (size_t i = 0, j = 0; i < from.size() && j < to.size();) {
      if (before_from == before_to && from[i] > 1 && to[j] > 1) factors_.push_back({{0, i}, {result_, j}});
      if (from[i] == 1 || (to[j] > 1 && before_from <= before_to)) {
        before_from *= from[i++];
      } else {
        before_to *= to[j++];
      }
    }
  }

  void AddReduce() {
    const DimensionSet reduced(op_->dimensions());
    for (size_t d = 0, kept = 0; d < RankOf(0); kept += reduced.contains(d++) ? 0 : 1) {
      Factor& factor = factors_.emplace_back();
      for (size_t at = 0; at < result_ / 2; ++at) {
        factor.push_back({at, d});
        if (!reduced.contains(d)) factor.push_back({result_ + at, kept});
      }
    }
  }

  void AddDot() {
    const std::span<const int64_t> batch[] = {List(kLhsBatchDims), List(kRhsBatchDims)};
    const std::span<const int64_t> summed[] = {List(kLhsContractingDims), List(kRhsContractingDims)};
    if (batch[0].size() != batch[1].size() || summed[0].size() != summed[1].size()) return;
    for (size_t at = 0; at < batch[0].size(); ++at)
      factors_.push_back({{0, AsIndex(batch[0][at])}, {1, AsIndex(batch[1][at])}, {result_, at}});
    for (const size_t side : {0, 1}) {
      for (const size_t d : DimensionsBesides(RankOf(side), batch[side], summed[side]))
        factors_.push_back({{side, d}, {result_, factors_.size()}});
    }
    // It is cheaper to gather the smaller operand.
    if (shapes_[1]->element_count > shapes_[0]->element_count) {
      const std::span free = std::span(factors_).subspan(batch[0].size());
      std::ranges::rotate(free, std::ranges::find_if(free, [](const Factor& each) { return each[0].array == 1; }));
    }
    for (size_t at = 0; at < summed[0].size(); ++at)
      factors_.push_back({{0, AsIndex(summed[0][at])}, {1, AsIndex(summed[1][at])}});
  }

  void AddConvolution() {
    const std::optional<ConvolutionLabels> labels = ReadConvolutionLabels(*op_);
    if (!labels) return;
    const auto is_whole = [&](std::string_view name) {
      const std::string_view groups = OtherAttribute(*op_, name);
      return groups.empty() || groups == "1";
    };
    const bool whole_batch = is_whole("batch_group_count");
    const bool whole_features = is_whole("feature_group_count");
    if (whole_batch) factors_.push_back({{0, labels->input.find('b')}, {result_, labels->output.find('b')}});
    if (whole_batch && whole_features)
      factors_.push_back({{1, labels->filter.find('o')}, {result_, labels->output.find('f')}});
    if (whole_features) factors_.push_back({{0, labels->input.find('f')}, {1, labels->filter.find('i')}});
  }

  // The dimensions of a gather's or a scatter's indices, each with the one of `windows` that follows it.
  void AddIndexFactors(size_t windows, AttributeKey window_dims, AttributeKey own_batching,
                       AttributeKey array_batching) {
    const std::vector<size_t> own = DimensionsBesides(RankOf(1), {{op_->attributes().Integer(kIndexVectorDim)}});
    const std::vector<size_t> followers = DimensionsBesides(RankOf(windows), List(window_dims));
    for (size_t at = 0; at < std::min(own.size(), followers.size()); ++at) {
      Factor& factor = factors_.emplace_back(Factor{{1, own[at]}, {windows, followers[at]}});
      for (size_t i = 0; i < std::min(List(own_batching).size(), List(array_batching).size()); ++i) {
        if (AsIndex(List(own_batching)[i]) != own[at]) continue;
        factor.push_back({0, AsIndex(List(array_batching)[i])});
        if (windows != result_) factor.push_back({result_, AsIndex(List(array_batching)[i])});
      }
    }
  }

  void AddGather() {
    AddIndexFactors(result_, kOffsetDims, kStartIndicesBatchingDims, kOperandBatchingDims);
    const std::vector<size_t> kept =
        DimensionsBesides(RankOf(0), List(kCollapsedSliceDims), List(kOperandBatchingDims));
    for (size_t at = 0; at < kept.size(); ++at) {
      if (List(kSliceSizes)[kept[at]] == shapes_[0]->dimensions[kept[at]])
        factors_.push_back({{0, kept[at]}, {result_, AsIndex(List(kOffsetDims)[at])}});
    }
    // Each device looks up the rows that it has, and gives zeros for the rest.
    for (const int64_t each : List(kCollapsedSliceDims)) factors_.push_back({{0, AsIndex(each)}});
  }

  void AddScatter() {
    constexpr size_t kUpdates = 2;
    if (result_ != kUpdates + 1) return;
    AddIndexFactors(kUpdates, kUpdateWindowDims, kScatterIndicesBatchingDims, kInputBatchingDims);
    const std::vector<size_t> kept = DimensionsBesides(RankOf(0), List(kInsertedWindowDims), List(kInputBatchingDims));
    for (size_t at = 0; at < kept.size(); ++at) {
      const size_t window = AsIndex(List(kUpdateWindowDims)[at]);
      if (shapes_[kUpdates]->dimensions[window] == shapes_[0]->dimensions[kept[at]])
        factors_.push_back({{0, kept[at]}, {kUpdates, window}, {result_, kept[at]}});
    }
    for (const int64_t each : List(kInsertedWindowDims))
      factors_.push_back({{0, AsIndex(each)}, {result_, AsIndex(each)}});
  }

  InstructionView op_;
  size_t result_;  // The first of its arrays.
  std::vector<const Shape*> shapes_;
  std::vector<Factor> factors_;
};

}  // namespace

std::vector<Factor> FactorsOf(InstructionView op) { return FactorFinder(op).Find(); }

}  // namespace hlofuse::sharding
