#include "cli/study/preparation.h"

#include "hlofuse/fusion/step/dot_operands.h"
#include "hlofuse/fusion/step/sharding/partition.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/transposes.h"
#include "hlofuse/hlo/passes/trip_counts.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

std::vector<std::string> Partition(Module& module) {
  const absl::StatusOr<sharding::Partitioning> outcome = sharding::PartitionForOneDevice(module);
  if (!outcome.ok()) {
    const std::string why(outcome.status().message());
    return {
        Concat("its shardings could not be followed, so sizes are for ALL devices together; analyze the compiled "
               "module instead (",
               why.substr(0, why.find('\n')), ")")};
  }
  if (outcome->device_count == 1) return {};
  std::vector<std::string> notes = {
      Concat("sizes are for one of ", outcome->device_count, " devices, by hlofuse's own propagation of the shardings"),
      "XLA may choose other collectives, and will combine and overlap them; the compiled module shows how"};
  if (const std::vector<std::string_view>& ops = outcome->gathering_ops; !ops.empty()) {
    notes.push_back(Concat("the sharding is lost at ", ops.front(),
                           ops.size() > 1 ? Concat(" and ", ops.size() - 1, " more") : "",
                           ": an operand is gathered whole there, so time and memory may be too high"));
  }
  return notes;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> PrepareForPricing(Module& module, Stage stage, const Target& target) {
  std::vector<std::string> notes;
  if (stage == Stage::kUnoptimized) {
    if (absl::Status status = InlineCalls(module); !status.ok()) return status;
    if (sharding::AwaitsPartitioning(module)) notes = Partition(module);
    if (absl::Status status = Prepare(module, target); !status.ok()) return status;
    CancelTransposes(module);
    FoldOperandsIntoDots(module);
  }
  InferTripCounts(module);
  return notes;
}

}  // namespace hlofuse::cli
