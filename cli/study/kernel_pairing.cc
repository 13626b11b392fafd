// Whole kernels are paired first, by ever looser keys. The rest are linked through their single ops: each goes with the
// kernel that has most of them.
#include "cli/study/kernel_pairing.h"

#include <array>
#include <cstdint>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"

#include "cli/study/lookup.h"
#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/source_map.h"

namespace hlofuse::cli {
namespace {

// What two ops must share besides their opcode. An edit moves lines, and may rename or resize.
enum Likeness : uint8_t { kShapeNameAndLine, kShapeAndName, kShape, kName, kLikenessCount };
constexpr Likeness kLikenesses[] = {kShapeNameAndLine, kShapeAndName, kShape, kName};

struct OpKeys {
  std::array<uint64_t, kLikenessCount> keys;
  bool has_name;
  bool linked = false;
};

struct Fingerprint {
  const Kernel* kernel;
  std::vector<OpKeys> ops;
  bool paired = false;
};

OpKeys KeysOf(const Instruction& op, SourceMap& sources) {
  const auto [location, name] = sources.Of(op);
  const auto hash = [&](std::string_view shape, std::string_view op_name, int64_t line) {
    const std::tuple parts(op.opcode(), shape, op_name, line);
    return uint64_t{absl::Hash<decltype(parts)>()(parts)};
  };
  const std::string_view shape = op.shape().text;
  return {{hash(shape, name, location.line), hash(shape, name, 0), hash(shape, "", 0), hash("", name, 0)},
          !name.empty()};
}

void AddFingerprints(const Study& study, std::vector<Fingerprint>& prints) {
  SourceMap sources(study.module);
  for (const Kernel& kernel : study.list.kernels) {
    const InstructionView launch(study.module, kernel.instruction);
    std::vector<OpKeys>& ops = prints.emplace_back(Fingerprint{&kernel, {}}).ops;
    if (launch.is_fusion()) {
      for (const Instruction& each : launch.body().instructions) {
        if (IsOperation(each)) ops.push_back(KeysOf(each, sources));
      }
    }
    if (ops.empty()) ops.push_back(KeysOf(launch.is_fusion() ? *launch.fused_root() : *launch, sources));
  }
}

// The old module's kernels are numbered first, and then the new one's.
class KernelPairer {
 public:
  KernelPairer(const Study& before, const Study& after) : first_new_(before.list.kernels.size()) {
    AddFingerprints(before, prints_);
    AddFingerprints(after, prints_);
  }

  std::vector<Counterparts> Run() {
    for (const Likeness each : kLikenesses) PairWholeKernels(each);
    for (const Likeness each : kLikenesses) LinkOps(each);
    GatherTheRest();
    return std::move(found_);
  }

 private:
  auto Unpaired(size_t first, size_t last) const {
    return std::views::iota(first, last) | std::views::filter([this](size_t at) { return !prints_[at].paired; });
  }

  // Equal keys go together in program order, as the layers of a model do. So the lists are filled backwards.
  void PairWholeKernels(Likeness likeness) {
    const auto key = [&](size_t at) {
      uint64_t sum = 0;
      for (const OpKeys& each : prints_[at].ops) sum += each.keys[likeness];
      return sum;
    };
    absl::flat_hash_map<uint64_t, std::vector<size_t>> waiting;
    for (const size_t at : Unpaired(first_new_, prints_.size()) | std::views::reverse) waiting[key(at)].push_back(at);
    for (const size_t at : Unpaired(0, first_new_)) {
      std::vector<size_t>& candidates = waiting[key(at)];
      if (candidates.empty()) continue;
      Fingerprint& other = prints_[candidates.back()];
      candidates.pop_back();
      prints_[at].paired = other.paired = true;
      found_.push_back({{prints_[at].kernel}, {other.kernel}, likeness != kName});
    }
  }

  void LinkOps(Likeness likeness) {
    const auto is_open = [&](const OpKeys& op) { return !op.linked && (likeness != kName || op.has_name); };
    absl::flat_hash_map<uint64_t, std::vector<std::pair<size_t, OpKeys*>>> waiting;
    for (const size_t at : Unpaired(first_new_, prints_.size()) | std::views::reverse) {
      for (OpKeys& op : prints_[at].ops | std::views::reverse) {
        if (is_open(op)) waiting[op.keys[likeness]].emplace_back(at, &op);
      }
    }
    for (const size_t at : Unpaired(0, first_new_)) {
      for (OpKeys& op : prints_[at].ops) {
        auto& candidates = waiting[op.keys[likeness]];
        if (!is_open(op) || candidates.empty()) continue;
        op.linked = candidates.back().second->linked = true;
        ++shared_ops_[{at, candidates.back().first}];
        candidates.pop_back();
      }
    }
  }

  void GatherTheRest() {
    std::vector<size_t> partners(prints_.size());
    std::iota(partners.begin(), partners.end(), 0);
    std::vector<size_t> most(prints_.size());
    for (const auto& [pair, count] : shared_ops_) {
      for (const auto& [own, other] : {pair, {pair.second, pair.first}}) {
        if (count <= most[own]) continue;
        most[own] = count;
        partners[own] = other;
      }
    }
    std::vector<size_t> leaders(prints_.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader = [&](size_t at) {
      while (leaders[at] != at) at = leaders[at] = leaders[leaders[at]];
      return at;
    };
    for (size_t at = 0; at < prints_.size(); ++at) leaders[leader(at)] = leader(partners[at]);
    std::map<size_t, Counterparts> groups;
    for (const size_t at : Unpaired(0, prints_.size())) {
      Counterparts& group = groups[leader(at)];
      (at < first_new_ ? group.before : group.after).push_back(prints_[at].kernel);
    }
    for (auto& [unused, group] : groups) found_.push_back(std::move(group));
  }

  size_t first_new_;
  std::vector<Fingerprint> prints_;
  std::map<std::pair<size_t, size_t>, size_t> shared_ops_;  // By old and new kernel.
  std::vector<Counterparts> found_;
};

}  // namespace

std::vector<Counterparts> PairKernels(const Study& before, const Study& after) {
  return KernelPairer(before, after).Run();
}

}  // namespace hlofuse::cli
