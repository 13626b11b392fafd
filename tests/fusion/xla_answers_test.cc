// Compares the predicates with the answers that XLA gave. tests/README.md has the format.
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "gtest/gtest.h"

#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

std::string Bits(std::initializer_list<Verdict> verdicts) {
  std::string bits;
  for (const Verdict& each : verdicts) bits += each ? '1' : '0';
  return bits;
}

std::string OurLine(const Module& module, const std::vector<std::string>& words) {
  const Device device = H100().device();
  const InstructionView a = Named(module, words.at(1));
  if (words.front() == "one") {
    return Concat("one ", a->name(), " ",
                  Bits({IsInputFusibleReduction(a, device), IsReduceInputFusion(a, device),
                        IsFusibleAsMultiOutputFusionRoot(a, device), IsProducerMultiOutputFusible(a)}),
                  a.is_fusion() ? Concat(" ", Name(GetEmitterFusionKind(a, device))) : "");
  }
  const InstructionView b = Named(module, words.at(2));
  const Verdict budget = words.front() == "feeds" ? FusionFitsInBudget(b, a, device, Pairing::kConsumerAndProducer)
                                                  : FusionFitsInBudget(a, b, device);
  return Concat(words.front(), " ", a->name(), " ", b->name(), " ",
                Bits({ShapesCompatibleForMultiOutputFusion(a, b, device), budget}));
}

TEST(XlaAnswers, ThePredicatesGiveTheSame) {
  int compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(SourcePath("tests/fusion/xla_answers"))) {
    if (entry.path().extension() != ".txt") continue;
    const Module module = ParseOrThrow(ReadText(std::filesystem::path(entry.path()).replace_extension(".hlo")));
    const std::vector<std::string> lines = absl::StrSplit(ReadText(entry.path()), '\n', absl::SkipEmpty());
    for (const std::string& line : lines) {
      EXPECT_EQ(OurLine(module, absl::StrSplit(line, ' ')), line) << entry.path();
      ++compared;
    }
  }
  EXPECT_GT(compared, 2500);
}

}  // namespace
}  // namespace hlofuse
