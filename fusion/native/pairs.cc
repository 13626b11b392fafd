#include "hlofuse/fusion/native/pairs.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/native/registers.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kMostOfPair = 8;  // Elements of one array. A thread has them all at once.
constexpr int64_t kLeastAxis = 64;
constexpr int64_t kLeastPairTurns = 16;
constexpr int64_t kMostPairRegisters = 200;
constexpr int64_t kMostPartialBytes = 64 << 20;
constexpr double kFlopsOfWarpFold = 50;  // For each word. Shuffles run at a quarter of the rate.
constexpr size_t kNoDimension = ~size_t{0};

// Which of an op's dimensions the threads and the loop run along.
struct Axes {
  size_t thread = kNoDimension;
  size_t loop = kNoDimension;

  friend bool operator==(const Axes&, const Axes&) = default;
};

// None unless the array has two long dimensions, and little else.
std::optional<Axes> AxesOf(const Shape& shape) {
  if (!shape.is_array()) return std::nullopt;
  DimensionList order = MajorToMinor(shape);
  order.erase(std::remove_if(order.begin(), order.end(), [&](int64_t d) { return shape.size_of(d) < kLeastAxis; }),
              order.end());
  if (order.size() != 2 || shape.element_count / shape.size_of(order[0]) / shape.size_of(order[1]) > kMostOfPair)
    return std::nullopt;
  return Axes{static_cast<size_t>(order[1]), static_cast<size_t>(order[0])};
}

class PairMatcher {
 public:
  PairMatcher(const Body& body, const Device& device)
      : body_(body), device_(device), is_final_(body.size()), demands_(body.size()) {}

  Verdict Run(Matched& matched) {
    if (!FindSums() || !CountWork()) return Refuse(Reason::kNoEmitter);
    const int64_t registers = RegistersFor(static_cast<int>(live_words_), 1);
    const int64_t scratch_bytes = LayOut();
    if (registers > kMostPairRegisters || scratch_bytes > kMostPartialBytes || code_size_ > kMaxCodeSize)
      return Refuse(Reason::kNoEmitter);
    matched.price = PriceOf(scratch_bytes, registers);
    cost_.time_ps = matched.price.time_ps();
    cost_.bytes_loaded = cost_.bytes_read;
    matched.cost = cost_;
    matched.plan = {.parts = {{Emitter::kAllPairs, body_[pairs_.sums.front().reduce].ref,
                               pairs_.thread_strips * pairs_.loop_strips}},
                    .threads_per_block = kTuning.usual_threads,
                    .shared_memory_bytes = kVectorBytes,
                    .scratch_bytes = scratch_bytes};
    matched.residency = Residency::kReductions;
    matched.registers_per_thread = registers;
    matched.blueprint = {.buffers = std::move(buffers_),
                         .overwritten = std::vector<OpId>(body_.results().size()),
                         .registers_per_thread = registers,
                         .pairs = std::move(pairs_)};
    return Allow();
  }

 private:
  // From the results back. All that lies after the sums is left to one block.
  bool FindSums() {
    for (const OpId id : body_.results()) {
      if (IsUpdate(body_[body_.BehindBitcasts(id)].opcode) || body_[id].shape->stored_bits < 8) return false;
      is_final_[id] = 1;
      cost_.bytes_written += static_cast<double>(body_[id].shape->byte_size);
    }
    for (const OpId id : body_.ids() | std::views::reverse) {
      const Op& op = body_[id];
      if (is_final_[id] == 0) continue;
      if (op.size == 0 || op.size > kTuning.one_block_elements) return false;
      if (op.opcode == Opcode::kReduce) {
        if (!AddSum(id)) return false;
        continue;
      }
      for (const Link& each : body_.links(id)) {
        if (MayHaveCallees(op.opcode) || (!each.in_step && !body_[each.operand].is_given)) return false;
        is_final_[each.operand] = 1;
      }
    }
    const auto keeps = [&](Pairs::Keeps which) {
      return std::ranges::count(pairs_.sums, which, &Pairs::Sum::keeps) > 0;
    };
    return keeps(Pairs::Keeps::kThreadAxis) && keeps(Pairs::Keeps::kLoopAxis);
  }

  // Takes a reduce together with those before it, back to the array of pairs.
  bool AddSum(OpId id) {
    const std::optional<Opcode> combiner = SimpleCombiner(body_.module(), *body_[id].instruction);
    Pairs::Sum sum{.reduce = id, .source = id};
    if (!combiner || !body_[id].shape->is_array()) return false;
    for (size_t d = 0; d < body_[id].shape->rank(); ++d) sum.strides.push_back(MemoryStride(*body_[id].shape, d));
    std::optional<Axes> axes;
    while (sum.source == id || !(axes = AxesOf(*body_[sum.source].shape))) {
      const Op& op = body_[sum.source];
      const bool is_total = body_[id].size == 1;
      const bool folds = op.opcode == Opcode::kReduce && op.link_count == 2 && (is_total || !op.is_joined_reduce) &&
                         SimpleCombiner(body_.module(), *op.instruction) == combiner &&
                         body_.operand(sum.source, 1) == body_.operand(id, 1);
      if (!folds && !(is_total && body_.BehindBitcasts(sum.source) != sum.source)) return false;
      sum.source = body_.operand(sum.source, 0);
      // A total does not mind how its elements are ordered.
      if (is_total) sum.source = body_.BehindBitcasts(sum.source);
      const Shape& operand = *body_[sum.source].shape;
      DimensionList strides(operand.rank());
      for (size_t d = 0; d < sum.strides.size() && !is_total; ++d)
        strides[SourceOf(*op.instruction, 0, operand, d)->dimension] = sum.strides[d];
      sum.strides = strides;
    }
    const std::span<const int64_t> sizes = body_[sum.source].shape->dimensions;
    if (pairs_.sums.empty()) std::tie(pairs_.thread_axis, pairs_.loop_axis) = FirstAxes();
    if (sizes[axes->thread] != pairs_.thread_axis) std::swap(axes->thread, axes->loop);
    const bool keeps_thread = sum.strides[axes->thread] != 0;
    const bool keeps_loop = sum.strides[axes->loop] != 0;
    if (sizes[axes->thread] != pairs_.thread_axis || sizes[axes->loop] != pairs_.loop_axis ||
        (keeps_thread && keeps_loop) || body_[sum.source].type() != body_[id].type())
      return false;
    sum.thread_dimension = axes->thread;
    sum.loop_dimension = axes->loop;
    sum.keeps = keeps_thread ? Pairs::Keeps::kThreadAxis
                : keeps_loop ? Pairs::Keeps::kLoopAxis
                             : Pairs::Keeps::kNeither;
    Demand(sum.source, *axes);
    pairs_.sums.push_back(std::move(sum));
    return true;
  }

  // Threads lie along the minor axis of the largest array.
  std::pair<int64_t, int64_t> FirstAxes() const {
    const Shape& largest = *body_[std::ranges::max(body_.ids(), {}, [&](OpId id) { return body_[id].size; })].shape;
    const std::optional<Axes> axes = AxesOf(largest);
    return axes ? std::pair(largest.dimensions[axes->thread], largest.dimensions[axes->loop])
                : std::pair<int64_t, int64_t>();
  }

  void Demand(OpId id, Axes axes) {
    if (std::ranges::count(demands_[id], axes) == 0) demands_[id].push_back(axes);
  }

  int64_t ElementsOfPair(OpId id, Axes axes) const {
    const auto size = [&](size_t d) { return d == kNoDimension ? 1 : body_[id].shape->dimensions[d]; };
    return body_[id].size / size(axes.thread) / size(axes.loop);
  }

  // Follows both axes through each op, to learn how often a pair evaluates it.
  bool CountWork() {
    const auto count = static_cast<double>(pairs_.thread_axis * pairs_.loop_axis);
    for (const OpId id : body_.ids() | std::views::reverse) {
      const Op& op = body_[id];
      if (op.is_input()) cost_.bytes_read += static_cast<double>(op.shape->byte_size);
      for (const Axes axes : demands_[id]) {
        if (!op.shape->is_array() || op.is_joined_reduce || op.opcode == Opcode::kScatter) return false;
        const int64_t elements = ElementsOfPair(id, axes);
        if (elements > kMostOfPair) return false;
        const double evaluations = axes.loop == kNoDimension ? 0 : count * static_cast<double>(elements);
        cost_.flops += evaluations * (op.is_input() ? 4 : op.flops);
        cost_.operations += op.flops > 0 ? evaluations : 0;
        code_size_ += elements;
        // What is used twice, or in every turn, stays in registers.
        if (op.opcode != Opcode::kBroadcast && (op.user_count > 1 || axes.loop == kNoDimension))
          live_words_ += elements * op.words;
        for (size_t at = 0; at < op.link_count; ++at) {
          const auto follow = [&](size_t d) {
            const std::optional<DimensionSource> source =
                d == kNoDimension ? std::nullopt
                                  : SourceOf(*op.instruction, at, *body_[body_.operand(id, at)].shape, d);
            return source ? source->dimension : kNoDimension;
          };
          Demand(body_.operand(id, at), {follow(axes.thread), follow(axes.loop)});
        }
      }
    }
    for (const Pairs::Sum& sum : pairs_.sums) {
      const auto terms = static_cast<double>(body_[sum.source].size);
      const int64_t words = Width(sum) * body_[sum.reduce].words;
      cost_.operations += terms;
      cost_.flops += terms * 2 * body_[sum.reduce].words;
      if (sum.keeps == Pairs::Keeps::kLoopAxis) cost_.flops += count * static_cast<double>(words) * kFlopsOfWarpFold;
      live_words_ += words;
    }
    return true;
  }

  // The results for one index of the axis that it keeps.
  int64_t Width(const Pairs::Sum& sum) const { return body_[sum.reduce].size / pairs_.KeptAxis(sum); }

  int64_t LayOut() {
    pairs_.thread_strips = CeilDiv(pairs_.thread_axis, kTuning.usual_threads);
    const int64_t wanted = CeilDiv(kTuning.blocks_per_core * device_.core_count, pairs_.thread_strips);
    pairs_.turns = std::max(kLeastPairTurns, CeilDiv(pairs_.loop_axis, wanted));
    pairs_.loop_strips = CeilDiv(pairs_.loop_axis, pairs_.turns);
    const int64_t warps = pairs_.thread_strips * kTuning.usual_threads / device_.warp_size;
    int64_t bytes = RoundUp(pairs_.counter_count() * kCounterBytes, kVectorBytes);
    for (Pairs::Sum& sum : pairs_.sums) {
      const Op& op = body_[sum.reduce];
      sum.partials = (sum.keeps == Pairs::Keeps::kLoopAxis ? 1 : pairs_.loop_strips) *
                     (sum.keeps == Pairs::Keeps::kThreadAxis ? 1 : warps);
      sum.partials_at = std::exchange(
          bytes, bytes + SharedArrayBytes(sum.partials * op.size, SlotBits(AccumulatorType(body_, sum.reduce))));
      pairs_.totals.push_back(buffers_.Add({.op = sum.reduce,
                                            .place = Place::kScratch,
                                            .at = bytes,
                                            .any_index = true,
                                            .slot_bits = SlotBits(op.type())}));
      bytes += SharedArrayBytes(op.size, SlotBits(op.type()));
    }
    for (const OpId id : body_.results())
      pairs_.results.push_back(buffers_.Add({.op = id, .at = std::ssize(pairs_.results)}));
    return bytes;
  }

  Price PriceOf(int64_t scratch_bytes, int64_t registers) const {
    const auto cores = static_cast<double>(device_.core_count);
    const auto blocks = static_cast<double>(pairs_.thread_strips * pairs_.loop_strips);
    const double flops_per_ns = 2 * static_cast<double>(device_.fpus_per_core) * device_.clock_ghz;
    const double used_share =
        static_cast<double>(pairs_.thread_axis) / static_cast<double>(pairs_.thread_strips * kTuning.usual_threads);
    const double computing_ns = std::ceil(blocks / cores) * cost_.flops / used_share / blocks / flops_per_ns;
    const int64_t resident =
        device_.core_count * kRegistersPerCore / RegisterLimitFor(registers) / kTuning.usual_threads;
    const double waiting_ns = std::ceil(blocks / static_cast<double>(resident)) * static_cast<double>(pairs_.turns) *
                              kTuning.memory_latency_ns;
    Price price = StreamingPrice(cost_.bytes() + 2 * static_cast<double>(scratch_bytes), device_);
    price.throughput_ns = std::max({price.throughput_ns, computing_ns, waiting_ns});
    int64_t last_loads = 0;  // That a thread makes in a row, once its block has been the last to arrive.
    for (const Pairs::Sum& sum : pairs_.sums) {
      last_loads += sum.keeps == Pairs::Keeps::kNeither ? sum.partials / device_.warp_size
                    : sum.keeps == Pairs::Keeps::kThreadAxis
                        ? sum.partials * Width(sum)
                        : sum.partials * CeilDiv(pairs_.turns * Width(sum), kTuning.usual_threads);
    }
    for (const OpId id : body_.results()) last_loads += CeilDiv(body_[id].size, kTuning.usual_threads);
    price.latency_ns += 3 * kTuning.arrival_ns +
                        static_cast<double>(CeilDiv(last_loads, Pairs::kUnroll)) * kTuning.memory_latency_ns / 2;
    return price;
  }

  const Body& body_;
  const Device& device_;
  IdVector<OpId, uint8_t> is_final_;
  IdVector<OpId, absl::InlinedVector<Axes, 1>> demands_;
  Pairs pairs_;
  IdVector<BufferId, Buffer> buffers_;
  Cost cost_{.launch_ps = Price().time_ps()};
  int64_t live_words_ = 0;
  int64_t code_size_ = 0;
};

// A quick look: pairs are many more than the elements that they are made from.
bool HasAllPairs(const Body& body) {
  int64_t largest_input = 0;
  int64_t largest = 0;
  int reduces = 0;
  for (const OpId id : body.ids()) {
    int64_t& most = body[id].is_input() ? largest_input : largest;
    most = std::max(most, body[id].size);
    reduces += body[id].opcode == Opcode::kReduce ? 1 : 0;
  }
  return reduces > 1 && largest > kTuning.one_block_elements && largest / 2 >= largest_input;
}

}  // namespace

Verdict MatchPairs(const Body& body, const Device& device, Matched& matched) {
  return HasAllPairs(body) ? PairMatcher(body, device).Run(matched) : Refuse(Reason::kNoEmitter);
}

}  // namespace hlofuse::native
