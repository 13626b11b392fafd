// Puts the kernels of takeovers into their computation, and leaves out what only they needed.

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/text/attribute_text.h"

namespace hlofuse::takeover {
namespace {

class TakeoverRewriter {
 public:
  TakeoverRewriter(Module& module, std::span<const Takeover> takeovers)
      : module_(module),
        id_(takeovers.front().anchor.computation),
        old_(module[id_]),
        fates_(old_.size()),
        new_ids_(old_.size()),
        writer_(module) {
    for (const Takeover& each : takeovers) {
      for (const InstructionId id : each.absorbed) fates_[id].is_needed = false;
      for (const Takeover::Replacement& replacement : each.replacements)
        fates_[replacement.old] = {&each, &replacement};
      fates_[each.anchor.instruction].takeover = &each;
    }
    fates_[old_.root].is_needed = true;
    for (const InstructionId id : old_.ids() | std::views::reverse) {
      for (const InstructionId each : OperandsOf(id)) fates_[each].is_needed |= fates_[id].is_needed;
    }
  }

  void Run(KernelWriter write_kernel) {
    for (const InstructionId id : old_.ids()) {
      const Fate& fate = fates_[id];
      if (!fate.is_needed) continue;
      std::vector<InstructionId> operands;
      for (const InstructionId each : OperandsOf(id)) operands.push_back(new_ids_[each]);
      if (fate.takeover == nullptr) {
        new_ids_[id] = writer_.Add(old_[id], operands, ControlPredecessorsOf(id));
      } else if (id == fate.takeover->anchor.instruction) {
        new_ids_[id] = write_kernel(*fate.takeover, {std::move(operands), ControlPredecessorsOf(id)}, writer_);
      } else {
        new_ids_[id] = fate.replacement->same_as ? operands.front() : new_ids_[fate.takeover->anchor.instruction];
      }
      if (fate.replacement != nullptr && !fate.replacement->same_as)
        new_ids_[id] = ResultFor(id, fate.replacement->result);
    }
    module_.Renumber(id_, new_ids_);
    module_.Replace(id_, writer_.Finish(old_.name, new_ids_[old_.root], old_.attributes));
  }

 private:
  struct Fate {
    const Takeover* takeover = nullptr;
    const Takeover::Replacement* replacement = nullptr;
    bool is_needed = true;
  };

  std::span<const InstructionId> OperandsOf(InstructionId id) const {
    const Fate& fate = fates_[id];
    if (fate.takeover == nullptr) return old_[id].operands();
    if (id == fate.takeover->anchor.instruction) return fate.takeover->operands;
    return {&fate.replacement->same_as, fate.replacement->same_as ? 1U : 0U};
  }

  std::vector<InstructionId> ControlPredecessorsOf(InstructionId id) const {
    std::vector<InstructionId> earlier;
    for (const InstructionId each : old_[id].control_predecessors()) {
      if (new_ids_[each]) earlier.push_back(new_ids_[each]);
    }
    SortDistinct(earlier);
    return earlier;
  }

  // A kernel with one result may still give a tuple, if it has scratch memory.
  InstructionId ResultFor(InstructionId id, size_t result) {
    const InstructionId kernel = new_ids_[id];
    if (!writer_[kernel].shape().is_tuple() || old_[id].shape().is_tuple()) return kernel;
    const Attribute index = MakeAttribute(
        AttributeKey::kIndex, static_cast<int64_t>(result == Takeover::kWholeResult ? 0 : result), module_.arena());
    return writer_.Add(
        {Opcode::kGetTupleElement, old_[id].shape(), old_[id].name(), module_.arena().Copy<Attribute>({&index, 1})},
        {kernel});
  }

  Module& module_;
  ComputationId id_;
  const Computation old_;
  IdVector<InstructionId, Fate> fates_;
  IdVector<InstructionId, InstructionId> new_ids_;
  ComputationWriter writer_;
};

}  // namespace

void Rewrite(Module& module, std::span<const Takeover> takeovers, KernelWriter write_kernel) {
  TakeoverRewriter(module, takeovers).Run(write_kernel);
}

}  // namespace hlofuse::takeover
