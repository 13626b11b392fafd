#include "cli/report/writers.h"

#include <algorithm>

#include "hlofuse/fusion/explain/dataflow.h"
#include "hlofuse/fusion/scheduled/buffers.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kMostPartsFollowed = 64;  // For one operand. This keeps the time linear.

bool ContinuesAsyncOp(const Instruction& instruction) {
  return Name(instruction.opcode()).ends_with("-done") || instruction.opcode() == Opcode::kAsyncUpdate;
}

}  // namespace

WriterFinder::WriterFinder(const Module& module) : module_(module) {
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const Instruction& each : module[launcher.computation].instructions) {
      const bool is_loop = each.opcode() == Opcode::kWhile;
      size_t operand = each.opcode() == Opcode::kConditional ? 1 : 0;
      for (const ComputationId callee : scheduled::ScheduledCallees(each)) {
        for (const InstructionId parameter : module[callee].parameters) {
          arguments_.insert({{callee, parameter}, {launcher.computation, each.operand(is_loop ? 0 : operand++)}});
          if (!is_loop) continue;
          const ComputationId body = each.attributes().Callee(AttributeKey::kBody);
          arguments_.insert({{callee, parameter}, {body, module[body].root}});
        }
      }
    }
  }
}

void WriterFinder::AddOrigins(const Part& part, std::vector<Part>& origins) const {
  const InstructionRef ref = part.first;
  std::vector<size_t> path = part.second;
  const Instruction& instruction = module_[ref];
  const auto add = [&](InstructionRef origin) {
    if (std::ranges::count(origins, Part(origin, path)) == 0) origins.emplace_back(origin, path);
  };
  if (instruction.opcode() == Opcode::kParameter) {
    for (auto [at, end] = arguments_.equal_range(ref); at != end && origins.size() < kMostPartsFollowed; ++at)
      add(at->second);
  } else if (const auto callees = scheduled::ScheduledCallees(instruction); !callees.empty()) {
    const size_t conditions = instruction.opcode() == Opcode::kWhile ? 1 : 0;
    for (const ComputationId each : std::span(callees).subspan(conditions)) add({each, module_[each].root});
  } else if (!instruction.operands().empty()) {
    size_t operand = 0;
    if (instruction.opcode() == Opcode::kGetTupleElement) path.push_back(instruction.tuple_index());
    if (instruction.opcode() == Opcode::kTuple && !path.empty()) {
      operand = std::min(path.back(), instruction.operands().size() - 1);
      path.pop_back();
    }
    add({ref.computation, instruction.operand(operand)});
  }
}

std::vector<InstructionRef> WriterFinder::WritersFor(InstructionRef reader) const {
  std::vector<InstructionRef> writers;
  for (const InstructionId operand : module_[reader].operands()) {
    std::vector<Part> parts = {{{reader.computation, operand}, {}}};
    for (size_t at = 0; at < std::min(parts.size(), kMostPartsFollowed); ++at) {
      const InstructionRef ref = parts[at].first;
      const Instruction& each = module_[ref];
      if (!IsLaunch(each) || ContinuesAsyncOp(each)) {
        AddOrigins(parts[at], parts);
      } else if (each.opcode() == Opcode::kAsyncStart && each.fused_computation()) {
        writers.push_back({each.fused_computation(), module_[each.fused_computation()].root});
      } else {
        writers.push_back(ref);
      }
    }
  }
  SortDistinct(writers);
  return writers;
}

}  // namespace hlofuse::cli
