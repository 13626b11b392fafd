#include "hlofuse/fusion/scheduled/copies.h"

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/scheduled/operand_reuse.h"
#include "hlofuse/fusion/scheduled/union_find.h"
#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::scheduled {
namespace {

// Keeps the time linear. Few buffers have more than a handful of values.
constexpr size_t kMostComparedPairs = 1 << 14;

class CopyRemover {
 public:
  CopyRemover(const Module& module, Buffers& buffers)
      : module_(module), buffers_(buffers), communicated_(buffers.values.size()) {
    for (const InstructionRef ref : buffers.timeline) {
      const OpCategory category = Category(module[ref].opcode());
      if (category != OpCategory::kCollective && category != OpCategory::kAsync && category != OpCategory::kEffect)
        continue;
      for (const InstructionId operand : module[ref].predecessors())
        for (const ValueId each : buffers.Of({ref.computation, operand})) communicated_[each] = 1;
      for (const ValueId each : buffers.Of(ref)) communicated_[each] = 1;
    }
  }

  bool TryRemove(InstructionView copy) {
    if (copy->opcode() != Opcode::kCopy || !copy->shape().is_array() || &copy->shape() != &copy.operand_shape(0))
      return false;
    const ValueId source = same_.Find(buffers_.Of(copy.operand(0).ref()).front());
    const ValueId target = buffers_.Of(copy.ref()).front();
    Value& kept = buffers_.values[source];
    const Value& gone = buffers_.values[target];
    // Collectives have rules of their own about their buffers.
    if (communicated_[source] != 0 || communicated_[target] != 0 || (kept.is_result && gone.is_result)) return false;
    if (kept.buffer != gone.buffer && !CanMerge(source, target)) return false;

    kept.last_read = std::max(kept.last_read, gone.last_read);
    kept.is_result |= gone.is_result;
    same_.Unite(source, target);
    Buffer& into = buffers_.buffers[kept.buffer];
    std::erase(buffers_.buffers[gone.buffer].values, target);
    if (kept.buffer == gone.buffer) return true;
    const Buffer from = std::exchange(buffers_.buffers[gone.buffer], {});
    for (const ValueId each : from.values) buffers_.values[into.values.emplace_back(each)].buffer = kept.buffer;
    into.holds_argument |= from.holds_argument;
    into.holds_constant |= from.holds_constant;
    into.holds_result |= from.holds_result;
    into.is_donated |= from.is_donated;
    return true;
  }

 private:
  bool CanMerge(ValueId source, ValueId target) {
    const Buffer& from = buffers_.BufferOf(source);
    const Buffer& to = buffers_.BufferOf(target);
    if (from.is_read_only()) return to.values.size() == 1 && !to.holds_result;
    if ((from.holds_result && to.holds_result) || from.values.size() * to.values.size() > kMostComparedPairs)
      return false;
    return std::ranges::all_of(from.values, [&](ValueId a) {
      return std::ranges::all_of(
          to.values, [&](ValueId b) { return (a == source && b == target) || EndsBefore(a, b) || EndsBefore(b, a); });
    });
  }

  bool EndsBefore(ValueId earlier, ValueId later) {
    const Value& first = buffers_.values[earlier];
    const Value& second = buffers_.values[later];
    if (first.last_read != second.written || first.written == second.written) return first.last_read < second.written;
    const InstructionView writer(module_, second.definer);
    // A wrong yes would be a wrong result here, so only the plainest kernels count.
    const bool is_plain = IsPlainFusion(*writer) || Category(writer->opcode()) == OpCategory::kElementwise;
    if (!is_plain || !writer->shape().is_array()) return false;
    for (size_t at = 0; at < writer->operands().size(); ++at) {
      const auto is_earlier = [&](ValueId each) { return same_.Find(each) == earlier; };
      if (std::ranges::any_of(buffers_.Of(writer.operand(at).ref()), is_earlier) && !CanReuseOperand(writer, at, 0))
        return false;
    }
    return true;
  }

  const Module& module_;
  Buffers& buffers_;
  UnionFind<ValueId> same_;
  IdVector<ValueId, uint8_t> communicated_;
};

// The schedule already keeps the order that the copies' control edges asked for.
void DropCopies(Module& module, ComputationId id, const IdVector<InstructionId, uint8_t>& dropped) {
  const Computation& computation = module[id];
  ComputationWriter writer(module);
  IdVector<InstructionId, InstructionId> new_ids(computation.size());
  std::vector<InstructionId> operands;
  std::vector<InstructionId> controls;
  for (const InstructionId each : computation.ids()) {
    operands.clear();
    controls.clear();
    for (const InstructionId operand : computation[each].operands()) operands.push_back(new_ids[operand]);
    for (const InstructionId earlier : computation[each].control_predecessors()) {
      if (dropped[earlier] == 0) controls.push_back(new_ids[earlier]);
    }
    new_ids[each] = dropped[each] != 0 ? operands.front() : writer.Add(computation[each], operands, controls);
  }
  module.Replace(id, writer.Finish(computation.name, new_ids[computation.root], computation.attributes));
}

}  // namespace

bool RemoveNeedlessCopies(Module& module, Buffers buffers) {
  CopyRemover remover(module, buffers);
  IdVector<ComputationId, IdVector<InstructionId, uint8_t>> dropped(module.computation_id_count());
  for (Time time = 0; time < buffers.timeline.size(); ++time) {
    const InstructionRef ref = buffers.timeline[time];
    if (buffers.site(ref).begin != time || !remover.TryRemove({module, ref})) continue;
    dropped[ref.computation].resize(module[ref.computation].size());
    dropped[ref.computation][ref.instruction] = 1;
  }
  bool changed = false;
  for (const ComputationId id : dropped.ids()) {
    if (dropped[id].size() == 0) continue;
    DropCopies(module, id, dropped[id]);
    changed = true;
  }
  return changed;
}

}  // namespace hlofuse::scheduled
