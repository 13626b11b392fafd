#include "hlofuse/fusion/backend/rules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

#include "hlofuse/hlo/effects.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// Far past any real op, and far from overflow.
constexpr double kMostExtraFlops = 1e24;
// Hardware: no GPU takes a larger block, or more blocks along one axis of a grid.
constexpr int64_t kLargestBlockThreads = 1024;
constexpr int64_t kLargestGridBlocks = std::numeric_limits<int32_t>::max();

// Makes each list when it is first asked for, since a matcher can often refuse from the roots alone.
class LazyGroupView final : public GroupView {
 public:
  LazyGroupView(const Graph& graph, const Summary& summary) : graph_(graph), summary_(summary) {}

  const Device& device() const override { return graph_.device(); }

  std::span<const InstructionView> members() const override {
    if (!members_.empty()) return members_;
    // Users have the larger ids, so all the visits to one node come out together.
    std::priority_queue<NodeId> pending;
    for (const Root& each : summary_.roots) pending.push(each.node);
    while (!pending.empty()) {
      const NodeId node = pending.top();
      while (!pending.empty() && pending.top() == node) pending.pop();
      members_.push_back(graph_.view(node));
      for (const Edge& each : graph_.edges(node)) {
        if (each.operand != each.source || !summary_.Reads(each.source)) pending.push(each.operand);
      }
    }
    std::ranges::reverse(members_);
    return members_;
  }

  std::span<const InstructionView> inputs() const override {
    if (!inputs_.empty()) return inputs_;
    summary_.ForEachInput([&](std::span<const Access> reads) { inputs_.push_back(graph_.view(reads.front().input)); });
    return inputs_;
  }

  std::span<const InstructionView> roots() const override {
    if (!roots_.empty()) return roots_;
    for (const Root& each : summary_.roots) roots_.push_back(graph_.view(each.node));
    return roots_;
  }

 private:
  const Graph& graph_;
  const Summary& summary_;
  mutable std::vector<InstructionView> members_;
  mutable std::vector<InstructionView> inputs_;
  mutable std::vector<InstructionView> roots_;
};

// Empty unless the launch is larger than any that a device takes.
std::string DescribeExcess(const LaunchShape& launch) {
  if (launch.threads_per_block > kLargestBlockThreads)
    return Concat(launch.threads_per_block, " threads in a block, and the limit is ", kLargestBlockThreads);
  if (launch.block_count > kLargestGridBlocks)
    return Concat(launch.block_count, " blocks, and the limit is ", kLargestGridBlocks);
  return "";
}

bool CanLaunch(const LaunchShape& launch, const Device& device) {
  const int64_t most_shared =
      std::max(device.shared_memory_per_block_bytes, device.shared_memory_per_block_opt_in_bytes);
  return launch.block_count > 0 && launch.threads_per_block > 0 && launch.shared_memory_bytes >= 0 &&
         launch.shared_memory_bytes <= most_shared && DescribeExcess(launch).empty();
}

std::string DescribeAmount(double amount) { return std::isnan(amount) ? "NaN" : Concat(amount, ", which is negative"); }

bool IsMatcherName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  });
}

}  // namespace

absl::Status CheckBackend(const Backend& backend) {
  for (const Matcher& each : backend.matchers) {
    if (!IsMatcherName(each.name))
      return InvalidInput("a matcher's name must be letters, digits, '_', '-' and '.', and '", each.name, "' is not");
    if (!each.match) return InvalidInput("the matcher '", each.name, "' has no function");
  }
  return absl::OkStatus();
}

struct WatchedTarget::Mistakes {
  // The least message is kept, so that the error does not depend on which thread came first.
  void Add(std::string message) {
    const std::lock_guard lock(mutex);
    if (least.empty() || message < least) least = std::move(message);
  }

  std::mutex mutex;
  std::string least;
};

WatchedTarget::WatchedTarget(const Target& target) : target_(target), mistakes_(std::make_shared<Mistakes>()) {
  if (target.backend() == nullptr) return;
  // The functions are called where they are, since copies would not share their state. `target` keeps them alive.
  const Backend& own = *target.backend();
  Backend watched = own;
  for (size_t at = 0; at < own.matchers.size(); ++at) {
    watched.matchers[at].match = [target, at, mistakes = mistakes_](const GroupView& group) {
      const Matcher& matcher = target.backend()->matchers[at];
      const std::optional<LaunchShape> launch = matcher.match(group);
      if (const std::string excess = launch ? DescribeExcess(*launch) : ""; !excess.empty())
        mistakes->Add(
            Concat("for '", group.roots().front()->name(), "', the matcher '", matcher.name, "' asks for ", excess));
      return launch;
    };
  }
  if (own.time_us) {
    watched.time_us = [target, mistakes = mistakes_](const GroupView& group, const KernelPlan& plan,
                                                     const Cost& estimate) {
      const double time = target.backend()->time_us(group, plan, estimate);
      if (std::isnan(time) || time < 0)
        mistakes->Add(
            Concat("for '", group.roots().front()->name(), "', the backend's time_us returns ", DescribeAmount(time)));
      return time;
    };
  }
  if (own.extra_ops) {
    watched.extra_ops = [target, mistakes = mistakes_](InstructionView op) {
      const std::optional<double> flops = target.backend()->extra_ops(op);
      if (flops && (std::isnan(*flops) || *flops < 0))
        mistakes->Add(Concat("for '", op->name(), "', the backend's extra_ops returns ", DescribeAmount(*flops)));
      return flops;
    };
  }
  if (own.claim) watched.claim = [target](InstructionView op) { return target.backend()->claim(op); };
  target_ = Target::Custom(target.device(), std::move(watched), target.emitters());
}

absl::Status WatchedTarget::status() const {
  const std::lock_guard lock(mistakes_->mutex);
  return mistakes_->least.empty() ? absl::OkStatus() : InvalidInput(mistakes_->least);
}

std::optional<float> ExtraOpFlops(const Backend& backend, InstructionView instruction) {
  const OpCategory category = Category(instruction->opcode());
  const bool computes = category == OpCategory::kElementwise || category == OpCategory::kLibrary ||
                        (category == OpCategory::kIndexing && instruction->opcode() != Opcode::kBitcast);
  bool calls = false;
  instruction->ForEachCallee([&](ComputationId) { calls = true; });
  if (!backend.extra_ops || !computes || calls || !instruction->shape().is_array() || HasOwnSideEffect(*instruction))
    return std::nullopt;
  const std::optional<double> flops = backend.extra_ops(instruction);
  if (!flops) return std::nullopt;
  return static_cast<float>(*flops > 0 ? std::min(*flops, kMostExtraFlops) : 0);
}

bool MatchBackendEmitter(const Graph& graph, const Summary& summary, KernelPlan& plan) {
  // Only XLA's matcher knows the rules that keep a scatter's array in memory.
  if (summary.totals.scatters > 0) return false;
  const LazyGroupView group(graph, summary);
  for (const Matcher& matcher : graph.backend()->matchers) {
    const std::optional<LaunchShape> launch = matcher.match(group);
    if (!launch || !CanLaunch(*launch, graph.device())) continue;
    const bool has_hero = launch->hero && std::ranges::count(group.members(), launch->hero, &InstructionView::ref) > 0;
    plan = {.parts = {{.emitter = Emitter::kCustom,
                       .hero = has_hero ? launch->hero : graph[summary.roots.front().node].ref,
                       .block_count = launch->block_count}},
            .threads_per_block = launch->threads_per_block,
            .shared_memory_bytes = launch->shared_memory_bytes,
            .matcher = matcher.name};
    return true;
  }
  return false;
}

double BackendTimeUs(const Graph& graph, const Summary& summary, const KernelPlan& plan, const Cost& estimate) {
  return graph.backend()->time_us(LazyGroupView(graph, summary), plan, estimate);
}

}  // namespace hlofuse
