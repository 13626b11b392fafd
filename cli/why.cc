// `hlofuse why`: whether two instructions, kernels or source lines share a kernel, and if not, what keeps them apart.
#include <algorithm>
#include <string>
#include <utility>

#include "cli/files.h"
#include "cli/report/json.h"
#include "cli/report/table.h"
#include "cli/study/answer.h"
#include "cli/study/what_if.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kStepsShownAtEachEnd = 4;  // Of a path.
constexpr size_t kMaxShapeBytes = 80;

class WhyWriter {
 public:
  WhyWriter(const Study& study, const Audit& audit, WhyAnswer answer)
      : study_(study), module_(study.module), audit_(audit), answer_(std::move(answer)), sources_(module_) {}

  std::string AsText(const Palette& palette) {
    std::string out;
    const auto line = [&](std::string_view label, std::string_view text) { out += LabelledLine(palette, label, text); };
    line("Module", DescribeModule(study_));
    for (const std::string& each : study_.notes) line("", each);
    line("Device", study_.target.device().name);
    for (const auto& [label, place] : {std::pair("A", answer_.a), {"B", answer_.b}}) {
      line(label, DescribeInstruction(place.instruction));
      if (place.launch != place.instruction) line("", Concat("in ", DescribeInstruction(place.launch)));
    }
    out += "\n";
    line(answer_.fused() ? "Fused" : "Apart", answer_.fused() ? Message() : Concat(Code(reason()), ": ", Message()));
    if (answer_.fused()) return out;
    if (answer_.shared_kernels > 0)
      line("", Concat("other ops of the two do share ", answer_.shared_kernels, " of the kernels"));
    if (const Boundary* boundary = answer_.boundary) {
      line("Cost", Concat(HumanBytes(boundary->runs * boundary->bytes), " through memory and an estimated ",
                          Tenths(boundary->runs * boundary->time_us()), " us",
                          boundary->runs == 1 ? "" : Concat(", over ", Whole(boundary->runs), " runs")));
    }
    const std::vector<InstructionRef>& path = answer_.explanation.path;
    for (size_t at = 0; at < path.size(); ++at) {
      if (at < kStepsShownAtEachEnd || at + kStepsShownAtEachEnd >= path.size()) {
        line(at == 0 ? "Path" : "", DescribeStep(at));
      } else if (at == kStepsShownAtEachEnd) {
        line("", Concat("... ", path.size() - 2 * kStepsShownAtEachEnd, " more"));
      }
    }
    line("Remedy", Remedy(reason(), study_.target.emitters()));
    return out;
  }

  std::string AsJson() {
    nlohmann::json path = nlohmann::json::array();
    for (const InstructionRef each : answer_.explanation.path) path.push_back(module_[each].name());
    const Boundary* boundary = answer_.boundary;
    return Dump(
        {{"fused", answer_.fused()},
         {"reason", answer_.fused() ? "fused" : Code(reason())},
         {"message", Message()},
         {"remedy", answer_.fused() ? nlohmann::json() : nlohmann::json(Remedy(reason(), study_.target.emitters()))},
         {"a", PlaceAsJson(answer_.a)},
         {"b", PlaceAsJson(answer_.b)},
         {"path", std::move(path)},
         {"shared_kernels", answer_.shared_kernels},
         {"boundary",
          boundary == nullptr
              ? nlohmann::json()
              : nlohmann::json{{"runs", boundary->runs}, {"bytes", boundary->bytes}, {"time_us", boundary->time_us()}}},
         {"stage", Name(study_.stage)},
         {"device", study_.target.device().id},
         {"notes", study_.notes}});
  }

 private:
  Reason reason() const { return answer_.explanation.verdict.reason; }

  std::string Message() const {
    if (!answer_.fused()) return answer_.explanation.verdict.Message();
    return Concat("both are computed by ", module_[answer_.a.launch].name(),
                  answer_.shared_kernels > 1 ? Concat(" and ", answer_.shared_kernels - 1, " more") : "");
  }

  // Its name, its shapes, and where it came from.
  std::string DescribeInstruction(InstructionRef ref) {
    const InstructionView instruction(module_, ref);
    const auto abridged = [](std::string text) {
      return text.size() > kMaxShapeBytes ? text.substr(0, kMaxShapeBytes) + "..." : text;
    };
    const auto kernel = std::ranges::find(study_.list.kernels, ref, &Kernel::instruction);
    std::string operands;
    for (size_t at = 0; at < instruction->operands().size() && operands.size() <= kMaxShapeBytes; ++at)
      operands += Concat(at == 0 ? "" : ", ", WithoutLayout(instruction.operand_shape(at)));
    const std::string source = Abridge(SourcesOf(instruction, sources_));
    return Concat(instruction->name(), " = ", abridged(WithoutLayout(instruction->shape())), " ",
                  instruction.is_fusion() && kernel != study_.list.kernels.end() ? Name(kernel->emitter)
                                                                                 : CalleeOrOpcode(*instruction),
                  "(", abridged(operands), ")", source.empty() ? "" : "  ", source);
  }

  std::string DescribeStep(size_t at) {
    const std::vector<InstructionRef>& path = answer_.explanation.path;
    const Boundary* boundary = at == 0 ? nullptr : FindBoundary(audit_, path[at - 1], path[at]);
    const std::string source = ShortLine(SourcesOf({module_, path[at]}, sources_));
    return Concat(at == 0 ? "" : "-> ", module_[path[at]].name(), " (", CalleeOrOpcode(module_[path[at]]),
                  source.empty() ? "" : ", ", source, ")",
                  boundary == nullptr ? "" : Concat(", apart for ", Code(boundary->verdict.reason)));
  }

  nlohmann::json PlaceAsJson(const Place& place) {
    return {{"instruction", module_[place.instruction].name()},
            {"kernel", module_[place.launch].name()},
            {"sources", LinesAsJson(SourcesOf({module_, place.instruction}, sources_))}};
  }

  const Study& study_;
  const Module& module_;
  const Audit& audit_;
  WhyAnswer answer_;
  SourceMap sources_;
};

}  // namespace

absl::Status RunWhy(const Options& options) {
  absl::StatusOr<Study> study = LoadStudy(options);
  if (!study.ok()) return study.status();
  if (absl::Status status = ApplyConstraints(*study, options); !status.ok()) return status;
  const Lookup lookup(study->original, study->module);
  const absl::StatusOr<Selection> a = lookup.Find(options.asked.first);
  if (!a.ok()) return a.status();
  const absl::StatusOr<Selection> b = lookup.Find(options.asked.second);
  if (!b.ok()) return b.status();
  const Audit audit = AuditKernels(study->module, study->target, study->list, study->forbidden);
  WhyWriter writer(*study, audit, AnswerWhy(*study, audit, *a, *b));
  return WriteFile(options.output,
                   options.format == Format::kJson ? writer.AsJson() : writer.AsText(Palette(options.output)));
}

}  // namespace hlofuse::cli
