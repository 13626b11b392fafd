// `hlofuse predicates`: XLA's fusibility predicates, for each instruction and for pairs of them.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "nlohmann/json.hpp"

#include "cli/files.h"
#include "cli/input.h"
#include "cli/pairs.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

struct Answer {
  std::string_view question;
  Verdict verdict;
};

std::vector<Answer> Ask(InstructionView instruction, const Device& device) {
  return {{"input_fusible_reduction", IsInputFusibleReduction(instruction, device)},
          {"reduce_input_fusion", IsReduceInputFusion(instruction, device)},
          {"multi_output_root", IsFusibleAsMultiOutputFusionRoot(instruction, device)},
          {"multi_output_producer", IsProducerMultiOutputFusible(instruction)}};
}

std::vector<Answer> Ask(const Pair& pair, const Device& device) {
  return {{"shapes_compatible", ShapesCompatibleForMultiOutputFusion(pair.a, pair.b, device)},
          {"fits_in_budget", pair.feeds() ? FusionFitsInBudget(pair.b, pair.a, device, Pairing::kConsumerAndProducer)
                                          : FusionFitsInBudget(pair.a, pair.b, device)}};
}

std::string_view Relation(const Pair& pair) { return pair.feeds() ? "producer-consumer" : "sibling"; }

nlohmann::json ToJson(const std::vector<Answer>& answers) {
  nlohmann::json row = {{"reasons", nlohmann::json::object()}};
  for (const auto& [question, verdict] : answers) {
    row[std::string(question)] = static_cast<bool>(verdict);
    if (!verdict)
      row["reasons"][std::string(question)] = {{"code", Code(verdict.reason)}, {"message", verdict.Message()}};
  }
  return row;
}

std::string JsonReport(std::span<const InstructionView> instructions, std::span<const Pair> pairs,
                       const Device& device) {
  nlohmann::json report = {
      {"device", device.id}, {"instructions", nlohmann::json::object()}, {"pairs", nlohmann::json::array()}};
  for (const InstructionView each : instructions) {
    nlohmann::json& row = report["instructions"][std::string(each->name())] = ToJson(Ask(each, device));
    if (each.is_fusion()) row["emitter"] = Name(GetEmitterFusionKind(each, device));
  }
  for (const Pair& each : pairs) {
    report["pairs"]
        .emplace_back(ToJson(Ask(each, device)))
        .update({{"a", each.a->name()}, {"b", each.b->name()}, {"relation", Relation(each)}});
  }
  return report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string TextReport(std::span<const InstructionView> instructions, std::span<const Pair> pairs,
                       const Device& device) {
  std::string out = Concat("Predicates on ", device.name, "\n");
  const auto append = [&](const std::vector<Answer>& answers) {
    for (const auto& [question, verdict] : answers) {
      out += Concat("  ", question, verdict ? ": yes" : ": no, " + Printable(verdict.Message()), "\n");
    }
  };
  for (const InstructionView each : instructions) {
    out += Concat("\n", each->name(), " (", Name(each->opcode()), ")\n");
    if (each.is_fusion()) out += Concat("  emitter: ", Name(GetEmitterFusionKind(each, device)), "\n");
    append(Ask(each, device));
  }
  for (const Pair& each : pairs) {
    out += Concat("\n", each.a->name(), " and ", each.b->name(), " (", Relation(each), ")\n");
    append(Ask(each, device));
  }
  return out;
}

}  // namespace

absl::Status RunPredicates(const Options& options) {
  const absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  const Device& device = input->target.device();
  const std::vector<InstructionView> instructions = ComputingInstructions(input->module);
  const absl::StatusOr<std::vector<Pair>> pairs =
      options.pairs.empty() ? NeighbouringPairs(instructions, device) : ReadPairs(options.pairs, input->module);
  if (!pairs.ok()) return pairs.status();
  return WriteFile(options.output,
                   (options.format == Format::kJson ? JsonReport : TextReport)(instructions, *pairs, device));
}

}  // namespace hlofuse::cli
