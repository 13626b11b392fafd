#include "hlofuse/fusion/native/kernel_matcher.h"

#include <memory>
#include <string>
#include <utility>

#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::native {

bool KernelMatcher::NeedsKernel(InstructionView instruction) {
  if (instruction.is_fusion()) return !IsForeignFusion(*instruction);
  const OpCategory category = Category(instruction->opcode());
  return (category == OpCategory::kElementwise || category == OpCategory::kIndexing) &&
         instruction->opcode() != Opcode::kBitcast && Read(instruction);
}

Verdict KernelMatcher::Match(InstructionView kernel, Matched& matched) {
  if (Verdict read = Read(kernel); !read) return read;
  return MatchBody(body_, device_, matched);
}

Verdict KernelMatcher::Match(ComputationId body, Matched& matched) {
  if (Verdict read = ReadComputation(body, costs_, body_); !read) return read;
  return MatchBody(body_, device_, matched);
}

absl::Status KernelMatcher::Lower(InstructionView kernel, Matched& matched) {
  if (const Verdict verdict = Match(kernel, matched); !verdict) {
    std::string where;
    if (culprit_) {
      const Instruction& culprit = body_.module()[culprit_];
      where = Concat(" ('", culprit.name(), "', ", culprit.is_elided_constant() ? "an elided " : "a ",
                     Name(culprit.opcode()), ")");
    }
    return InvalidInput("no emitter takes '", kernel->name(), "': ", verdict.Message(), where);
  }
  AddLowering(body_, matched);
  return absl::OkStatus();
}

std::shared_ptr<Lowering> KernelMatcher::AddLowering(const Body& body, Matched& matched) {
  auto lowering = std::make_shared<Lowering>(Lowering{body, std::move(matched.blueprint), {}});
  ReadCallees(body, *lowering);
  matched.plan.lowering = lowering;
  return lowering;
}

// OpCosts has bounded the depth.
void KernelMatcher::ReadCallees(const Body& body, Lowering& lowering) {
  for (const OpId id : body.ids()) {
    if (!AppliesComputation(body[id].opcode)) continue;
    const ComputationId callee = body[id].instruction->to_apply();
    if (lowering.callees.contains(callee)) continue;
    ReadCallees(lowering.callees.emplace(callee, ReadCallee(body.module(), callee, costs_)).first->second, lowering);
  }
}

}  // namespace hlofuse::native
