// A top-k is a sort that is read only through slices. Its kernel also computes the elementwise ops that lead to it.
// XLA may have fused the slices with other ops, and those come along.

#include <algorithm>
#include <set>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/step/work.h"
#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::takeover {
namespace {

// Whether it is an op that `holds`, or a plain or Triton fusion of nothing else.
bool IsAll(InstructionView instruction, bool (*holds)(const Instruction&)) {
  if (!IsPlainFusion(*instruction) && FusionBackendKind(*instruction) != "__triton") return holds(*instruction);
  return std::ranges::all_of(instruction.body().instructions, [&](const Instruction& each) {
    return each.opcode() == Opcode::kParameter || holds(each);
  });
}

bool IsPerElement(const Instruction& op) {
  return Category(op.opcode()) == OpCategory::kElementwise || op.opcode() == Opcode::kIota ||
         op.opcode() == Opcode::kBroadcast || op.opcode() == Opcode::kReverse ||
         (op.opcode() == Opcode::kConstant && op.shape().element_count == 1);
}

bool IsSlice(const Instruction& op) { return op.opcode() == Opcode::kSlice; }

bool CanFollowSort(const Instruction& op) {
  return IsSlice(op) || IsPerElement(op) || op.opcode() == Opcode::kBitcast || op.opcode() == Opcode::kReduce ||
         op.opcode() == Opcode::kTuple;
}

// Whether the kernel must compute its users too, since it may hold whole rows.
bool IsInner(const Instruction& reader, const Instruction& sort) {
  return reader.shape().is_tuple() || reader.shape().element_count >= sort.shape().first_array().element_count;
}

}  // namespace

std::optional<std::vector<InstructionId>> Finder::ReadersOfSort(InstructionView sort) {
  std::vector<InstructionId> readers = {sort.id()};
  std::set<InstructionId> pending;
  const auto add_users = [&](InstructionView value) {
    pending.insert(UsersOf(value).begin(), UsersOf(value).end());
    return value.id() != value.computation().root;
  };
  const auto is_reader = [&](InstructionId id) { return std::ranges::binary_search(readers, id); };
  if (!add_users(sort)) return std::nullopt;
  while (!pending.empty()) {
    const InstructionView each = sort.sibling(pending.extract(pending.begin()).value());
    const bool can_take = each->opcode() == Opcode::kGetTupleElement ||
                          (IsAll(each, is_scheduled() ? CanFollowSort : IsSlice) && CanFlatten(each));
    if (!can_take || !std::ranges::all_of(each->operands(), is_reader) || std::ssize(readers) == kMaxBuffers ||
        (IsInner(*each, *sort) ? !add_users(each) : Shares(each))) {
      return std::nullopt;
    }
    readers.push_back(each.id());
  }
  readers.erase(readers.begin());
  return readers;
}

Verdict Finder::TrySort(Takeover& takeover) {
  const InstructionView sort(module_, takeover.anchor);
  const std::optional<std::vector<InstructionId>> readers = ReadersOfSort(sort);
  if (!readers) return Refuse(Reason::kLibraryCall);

  BodyWriter body(*this, takeover);
  std::vector<InstructionId> operands;
  for (const InstructionId id : sort->operands()) {
    operands.push_back(body.Absorb(sort.sibling(id), [&](InstructionView each) {
      return IsAll(each, IsPerElement) && (each->operands().empty() || UsersOf(each).size() == 1);
    }));
  }
  absl::flat_hash_map<InstructionId, InstructionId> inner = {{sort.id(), body.Add(sort, operands)}};
  if (!inner[sort.id()]) return Refuse(Reason::kLibraryCall);
  std::vector<InstructionId> results;
  for (const InstructionId id : *readers) {
    const InstructionView reader = sort.sibling(id);
    operands.clear();
    for (const InstructionId each : reader->operands()) operands.push_back(inner[each]);
    inner[id] = body.Add(reader, operands);
    if (IsInner(*reader, *sort)) {
      takeover.absorbed.push_back(id);
    } else {
      takeover.replacements.push_back({id, results.size()});
      results.push_back(inner[id]);
    }
  }
  if (results.empty()) return Refuse(Reason::kLibraryCall);
  takeover.body = body.Finish("fused_computation", body.AddResults(results));
  if (Verdict matched = matcher_.Match(takeover.body, takeover.matched); !matched) return matched;
  // A fusion in the text counts as a top-k only if it is a sort and slices of its head.
  const std::optional<native::TopK>& top = takeover.matched.blueprint.top_k;
  if (!is_scheduled() && top && top->keeps_end) return Refuse(Reason::kLibraryCall);
  const std::optional<Work> theirs =
      sort.is_fusion() ? PriceCustomFusion(sort, device_) : PriceLibraryCall(sort, device_);
  takeover.ns_before = theirs ? 1000 * theirs->time_us : 0;
  // In a schedule each reader is a launch too. Otherwise it might join a kernel that follows.
  const auto is_launch = [&](InstructionId id) {
    return is_scheduled() && Category(sort.sibling(id)->opcode()) != OpCategory::kPlumbing;
  };
  takeover.kernels_before += std::ranges::count_if(*readers, is_launch);
  takeover.launches_before = static_cast<double>(takeover.kernels_before);
  takeover.ns_before += (takeover.launches_before - 1) * kTuning.launch_ns;
  return CheckGain(takeover, 1000 * takeover.matched.cost.time_us(), takeover.ns_before,
                   kTuning.most_takeover_time_ratio);
}

}  // namespace hlofuse::takeover
