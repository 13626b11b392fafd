#include "hlofuse/fusion/takeover/takeover.h"

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/facts/dot.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::takeover {
namespace {

constexpr int kMostAbsorbedDepth = 4;

}  // namespace

Kind KindOf(InstructionView instruction) {
  switch (instruction->opcode()) {
    case Opcode::kWhile:
      return Kind::kLoop;
    case Opcode::kSort:
      return Kind::kSort;
    case Opcode::kDot:
      return IsSmallDot(instruction) ? Kind::kProduct : Kind::kNone;
    case Opcode::kCustomCall:
      return IsSmallCublasCall(instruction) ? Kind::kProduct : Kind::kNone;
    case Opcode::kFusion:
      break;
    default:
      return Kind::kNone;
  }
  const auto holds = [&](Opcode opcode) {
    return std::ranges::count(instruction.body().instructions, opcode, &Instruction::opcode) > 0;
  };
  if (IsNativeFusion(*instruction)) return Kind::kNone;
  if (instruction.fused_root()->opcode() == Opcode::kSort) return Kind::kSort;
  return holds(Opcode::kDot) && !holds(Opcode::kDynamicUpdateSlice) &&
                 FusionBackendKind(*instruction) != "__custom_fusion"
             ? Kind::kProduct
             : Kind::kNone;
}

std::span<const InstructionId> Finder::UsersOf(InstructionView value) {
  if (std::exchange(users_of_, value.ref().computation) != value.ref().computation) {
    const Computation& computation = value.computation();
    users_.assign(computation.size());
    for (const InstructionId id : computation.ids()) {
      for (const InstructionId each : computation[id].operands()) users_[each].push_back(id);
    }
    users_[computation.root].push_back(computation.root);
  }
  return users_[value.id()];
}

Verdict Finder::CheckGain(const Takeover& takeover, double our_ns, double their_ns, double most_ratio) const {
  constexpr double kLongestNs = 1e18;
  if (takeover.matched.plan.parts.size() == 1 && our_ns <= most_ratio * their_ns) return Allow();
  return Refuse(Reason::kSlower, static_cast<int64_t>(std::min(our_ns, kLongestNs)),
                static_cast<int64_t>(std::min(their_ns, kLongestNs)));
}

Verdict Finder::Try(Takeover& takeover) {
  const InstructionView anchor(module_, takeover.anchor);
  if (Verdict flat = CanFlatten(anchor); !flat) return flat;
  const Kind kind = KindOf(anchor);
  return kind == Kind::kLoop ? TryLoop(takeover) : kind == Kind::kSort ? TrySort(takeover) : TryProduct(takeover);
}

Finder::BodyWriter::BodyWriter(Finder& finder, Takeover& takeover)
    : Flattener(finder.module_, finder.is_scheduled() ? Epilogues::kSimple : Epilogues::kNone,
                finder.module_[takeover.anchor].call_site()),
      finder_(finder),
      takeover_(takeover) {
  takeover = {.anchor = takeover.anchor};
}

InstructionId Finder::BodyWriter::AddOperand(InstructionView value) {
  InstructionId& parameter = parameters_[value.id()];
  if (parameter) return parameter;
  takeover_.operands.push_back(value.id());
  return parameter = AddParameter(value->shape());
}

InstructionId Finder::BodyWriter::Absorb(InstructionView value, absl::FunctionRef<bool(InstructionView)> wanted,
                                         int depth) {
  const auto may_be_gone = [&](InstructionId each) {
    return !value.sibling(each)->shape().is_array() || finder_.Shares(value.sibling(each));
  };
  if (depth == kMostAbsorbedDepth || !wanted(value) || !value->shape().is_array() || !CanFlatten(value) ||
      std::ranges::any_of(value->operands(), may_be_gone)) {
    return AddOperand(value);
  }
  std::vector<InstructionId> operands;
  for (const InstructionId each : value->operands()) operands.push_back(Absorb(value.sibling(each), wanted, depth + 1));
  const InstructionId inner = Add(value, operands);
  takeover_.absorbed.push_back(value.id());
  return inner ? inner : AddOperand(value);
}

std::vector<std::vector<Takeover>> FindAll(const Module& module, Finder& finder, absl::FunctionRef<bool(Kind)> wanted,
                                           absl::FunctionRef<void(Takeover&, const Verdict&)> tried) {
  std::vector<std::vector<Takeover>> found;
  IdVector<ComputationId, uint8_t> is_launched(module.computation_id_count());
  is_launched[module.entry()] = 1;
  for (const Launcher& launcher : FindLaunchers(module)) {
    if (is_launched[launcher.computation] == 0) continue;
    std::vector<Takeover> own;
    for (const InstructionId id : module[launcher.computation].ids()) {
      const InstructionView each(module, {launcher.computation, id});
      if (!MayHaveCallees(each->opcode()) && each->opcode() != Opcode::kDot) continue;
      if (const Kind kind = KindOf(each); launcher.can_fuse && kind != Kind::kNone && wanted(kind)) {
        Takeover takeover{each.ref()};
        const Verdict verdict = finder.Try(takeover);
        tried(takeover, verdict);
        if (verdict) {
          own.push_back(std::move(takeover));
          continue;
        }
      }
      each->ForEachCallee([&](ComputationId callee) { is_launched[callee] = 1; });
    }
    if (!own.empty()) found.push_back(std::move(own));
  }
  return found;
}

}  // namespace hlofuse::takeover
