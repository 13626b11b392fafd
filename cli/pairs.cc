#include "cli/pairs.h"

#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "cli/files.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"
#include "hlofuse/hlo/text/pasted_text.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kSiblingsPerValue = 8;

bool Computes(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  return opcode != Opcode::kParameter && opcode != Opcode::kConstant && opcode != Opcode::kTuple &&
         opcode != Opcode::kGetTupleElement;
}

// Hand-written text may use one name in several computations.
using NameIndex = absl::flat_hash_map<std::string_view, std::vector<InstructionRef>>;

std::optional<Pair> ReadPair(Scanner& scanner, const NameIndex& names, const Module& module) {
  const size_t start = scanner.NextOffset();
  const auto read_name = [&]() -> std::span<const InstructionRef> {
    const size_t at = scanner.NextOffset();
    const std::string_view name = scanner.ValueName();
    if (name.empty()) scanner.FailExpecting("an instruction's name");
    if (const auto found = names.find(name); found != names.end()) return found->second;
    scanner.Fail(at, Concat("no instruction outside a fusion is named '", name, "'"));
    return {};
  };
  const std::span<const InstructionRef> first = read_name();
  scanner.Consume(',');
  scanner.NextOffset();
  if (scanner.Since(start).find('\n') != std::string_view::npos) scanner.Fail(start, "a line must have two names");
  for (const InstructionRef b : read_name()) {
    const auto a = std::ranges::find(first, b.computation, &InstructionRef::computation);
    if (a != first.end()) return Pair{{module, *a}, {module, b}};
  }
  scanner.Fail(start, "the two are in different computations");
  return std::nullopt;
}

}  // namespace

std::vector<InstructionView> ComputingInstructions(const Module& module) {
  std::vector<InstructionView> found;
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const InstructionId id : module[launcher.computation].ids()) {
      if (Computes(module[launcher.computation][id]))
        found.emplace_back(module, InstructionRef{launcher.computation, id});
    }
  }
  return found;
}

std::vector<Pair> NeighbouringPairs(std::span<const InstructionView> instructions, const Device& device) {
  std::set<InstructionRef> eligible;
  std::map<InstructionRef, std::vector<InstructionView>> users;
  std::set<std::pair<InstructionRef, InstructionRef>> seen;
  std::vector<Pair> pairs;
  const auto add = [&](InstructionView a, InstructionView b) {
    if (a != b && seen.emplace(a.ref(), b.ref()).second) pairs.push_back({a, b});
  };
  for (const InstructionView each : instructions) {
    if (!IsFusibleAsMultiOutputFusionRoot(each, device) && !IsProducerMultiOutputFusible(each)) continue;
    eligible.insert(each.ref());
    for (const InstructionId id : each->operands()) {
      const InstructionView operand = each.sibling(id);
      if (eligible.contains(operand.ref())) add(operand, each);
      std::vector<InstructionView>& siblings = users[operand.ref()];
      if (siblings.size() == kSiblingsPerValue || (!siblings.empty() && siblings.back() == each)) continue;
      for (const InstructionView sibling : siblings) add(sibling, each);
      siblings.push_back(each);
    }
  }
  return pairs;
}

absl::StatusOr<std::vector<Pair>> ReadPairs(const std::string& path, const Module& module) {
  absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return text.status();
  Source source{path, *std::move(text)};
  RemoveWrapping(source.text);
  NameIndex names;
  for (const Launcher& launcher : FindLaunchers(module)) {
    const Computation& computation = module[launcher.computation];
    for (const InstructionId id : computation.ids())
      names[computation[id].name()].push_back({launcher.computation, id});
  }
  std::vector<Pair> pairs;
  Scanner scanner(source.text);
  while (!scanner.AtEnd()) {
    if (const std::optional<Pair> pair = ReadPair(scanner, names, module)) pairs.push_back(*pair);
  }
  if (scanner.failed()) return absl::DataLossError(ErrorAt(source, scanner.error_offset(), scanner.error()).message());
  return pairs;
}

}  // namespace hlofuse::cli
