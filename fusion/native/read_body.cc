// Makes a Body from instructions.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/native/body.h"
#include "hlofuse/fusion/native/fingerprint.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/sort.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::native {
namespace {

constexpr int kMaxInlinedDepth = 16;
constexpr int64_t kMostUnrolledTrips = 16;  // Of a loop inside a loop.
constexpr int64_t kMaxInlinedOps = 4 * kMaxCodeSize;

using Leaves = absl::InlinedVector<OpId, 2>;

class BodyReader {
 public:
  BodyReader(OpCosts& costs, Body& body) : costs_(costs), body_(body) {}

  Verdict verdict() const { return verdict_; }
  InstructionRef culprit() const { return culprit_; }

  Leaves AddInputs(InstructionView source) {
    Leaves leaves;
    for (const Shape* each : ArrayShapes(source->shape())) leaves.push_back(body_.AddInput(source, *each));
    return leaves;
  }

  Leaves Add(InstructionView instruction, std::span<const Leaves> operands, int depth) {
    if (++steps_ > kMaxInlinedOps) return Fail(instruction, Refuse(Reason::kCodeTooLarge, steps_, kMaxInlinedOps));
    const Opcode opcode = instruction->opcode();
    if ((opcode == Opcode::kFusion || opcode == Opcode::kCall) && depth < kMaxInlinedDepth)
      return Inline(opcode == Opcode::kCall ? instruction->to_apply() : instruction->fused_computation(), operands,
                    depth + 1);
    if (opcode == Opcode::kCopy && in_loop_ && &instruction->shape() == &instruction.operand_shape(0))
      return operands.front();
    Leaves flat;
    for (const Leaves& each : operands) flat.insert(flat.end(), each.begin(), each.end());
    if (opcode == Opcode::kTuple) return flat;
    if (opcode == Opcode::kGetTupleElement) {
      const OpId* first = flat.data() + FirstArrayOfElement(instruction.operand_shape(0), instruction->tuple_index());
      return {first, first + ArrayShapes(instruction->shape()).size()};
    }
    if (opcode == Opcode::kWhile && depth > 0 && depth < kMaxInlinedDepth)
      return (in_loop_ ? UnrollLoop(instruction, flat, depth + 1) : AddLoop(instruction, flat, depth + 1));
    const std::optional<float> flops =
        opcode == Opcode::kSort && depth > 0 ? SortFlops(instruction) : costs_.Flops(instruction);
    if (!flops || body_.loop()) return Fail(instruction, Refuse(Reason::kNoEmitter));
    Leaves results;
    for (const OpId each :
         body_.Leaves(in_loop_ ? AddOnce(instruction, flat, *flops) : body_.Add(instruction, flat, *flops)))
      results.push_back(each);
    return results;
  }

  Leaves Inline(ComputationId id, std::span<const Leaves> arguments, int depth) {
    const Computation& computation = body_.module()[id];
    IdVector<InstructionId, uint8_t> live(computation.size());
    live[computation.root] = 1;
    for (const InstructionId each : computation.ids() | std::views::reverse) {
      for (const InstructionId operand : computation[each].operands()) live[operand] |= live[each];
    }
    IdVector<InstructionId, Leaves> values(computation.size());
    std::vector<Leaves> operands;
    for (const InstructionId each : computation.ids()) {
      const Instruction& instruction = computation[each];
      if (live[each] == 0) continue;
      operands.clear();
      for (const InstructionId operand : instruction.operands()) operands.push_back(values[operand]);
      values[each] = instruction.opcode() == Opcode::kParameter ? arguments[instruction.parameter_number()]
                                                                : Add({body_.module(), {id, each}}, operands, depth);
      if (!verdict_) return {};
    }
    return values[computation.root];
  }

 private:
  std::optional<float> SortFlops(InstructionView sort) {
    const auto is_plain = [&](InstructionId id) { return IsPlainArray(sort.sibling(id)->shape()); };
    if (in_loop_ || body_.sort() || !IsWellFormedSort(sort) || !std::ranges::all_of(sort->operands(), is_plain))
      return std::nullopt;
    const std::optional<float> each = costs_.ComparatorFlops(sort);
    return each ? std::optional(*each * static_cast<float>(sort.operand_shape(0).element_count)) : std::nullopt;
  }

  // The condition and the body often compute the same, and so do kernels that XLA had kept apart.
  OpId AddOnce(InstructionView op, const Leaves& operands, float flops) {
    std::string key = Concat(Name(op->opcode()), op->shape().text, " ", op->to_apply().index());
    for (const OpId each : operands) key += Concat(",", each.index());
    AppendAttributes(*op, key);
    OpId& known = known_[key];
    return known ? known : known = body_.Add(op, operands, flops);
  }

  Leaves UnrollLoop(InstructionView loop, Leaves state, int depth) {
    const int64_t trips = KnownTripCount(*loop).value_or(kMostUnrolledTrips + 1);
    if (trips > kMostUnrolledTrips) return Fail(loop, Refuse(Reason::kNoEmitter));
    for (int64_t trip = 0; trip < trips && verdict_; ++trip)
      state = Inline(loop->attributes().Callee(AttributeKey::kBody), {&state, 1}, depth);
    return state;
  }

  Leaves AddLoop(InstructionView instruction, Leaves state, int depth) {
    const Shape& shape = instruction->shape();
    const auto arrays = ArrayShapes(shape);
    const auto is_plain = [](const Shape* each) { return IsPlainArray(*each); };
    if (body_.loop() || body_.sort() ||
        (shape.is_tuple() ? !std::ranges::all_of(shape.elements, is_plain) : !is_plain(&shape)))
      return Fail(instruction, Refuse(Reason::kNoEmitter));
    WhileLoop loop{instruction.ref(), KnownTripCount(*instruction)};
    std::vector<size_t> places;
    for (size_t at = 0; at < state.size(); ++at) {
      if (body_[state[at]].shape != arrays[at]) return Fail(instruction, Refuse(Reason::kNoEmitter));
      if (HandsOnUnchanged(instruction, at)) continue;
      loop.carried.push_back({body_.AddState(instruction, *arrays[at], places.size()), state[at]});
      state[places.emplace_back(at)] = loop.carried.back().state;
    }
    in_loop_ = true;
    const Leaves condition =
        loop.trips ? Leaves(1) : Inline(instruction->attributes().Callee(AttributeKey::kCondition), {&state, 1}, depth);
    const Leaves next =
        verdict_ ? Inline(instruction->attributes().Callee(AttributeKey::kBody), {&state, 1}, depth) : Leaves();
    in_loop_ = false;
    if (!verdict_) return {};
    loop.condition = condition.front();
    for (size_t at = 0; at < places.size(); ++at) {
      loop.carried[at].next = next[places[at]];
      if (body_[next[places[at]]].shape != arrays[places[at]]) return Fail(instruction, Refuse(Reason::kNoEmitter));
    }
    body_.SetLoop(std::move(loop));
    return state;
  }

  Leaves Fail(InstructionView instruction, Verdict verdict) {
    verdict_ = verdict;
    culprit_ = instruction.ref();
    return {};
  }

  OpCosts& costs_;
  Body& body_;
  Verdict verdict_;
  InstructionRef culprit_;
  int64_t steps_ = 0;
  bool in_loop_ = false;
  absl::flat_hash_map<std::string, OpId> known_;
};

}  // namespace

Verdict ReadKernel(InstructionView kernel, OpCosts& costs, Body& body, InstructionRef& culprit) {
  body.Clear();
  BodyReader reader(costs, body);
  absl::flat_hash_map<InstructionId, size_t> first_positions;
  std::vector<Leaves> operands;
  for (const InstructionId each : kernel->operands()) {
    const auto [first, is_new] = first_positions.try_emplace(each, operands.size());
    operands.push_back(is_new ? reader.AddInputs(kernel.sibling(each)) : Leaves(operands[first->second]));
    for (const OpId input : is_new ? Leaves() : operands.back()) body.RepeatArgument(input);
  }
  for (const OpId each : reader.Add(kernel, operands, 0)) body.AddResult(each);
  body.Finish();
  culprit = reader.culprit();
  return reader.verdict();
}

Verdict ReadComputation(ComputationId id, OpCosts& costs, Body& body) {
  body.Clear();
  BodyReader reader(costs, body);
  std::vector<Leaves> arguments;
  for (const InstructionId each : body.module()[id].parameters)
    arguments.push_back(reader.AddInputs({body.module(), {id, each}}));
  for (const OpId each : reader.Inline(id, arguments, 1)) body.AddResult(each);
  body.Finish();
  return reader.verdict();
}

Body ReadCallee(const Module& module, ComputationId callee, OpCosts& costs) {
  Body body(module);
  [[maybe_unused]] const Verdict verdict = ReadComputation(callee, costs, body);
  assert(verdict);
  return body;
}

}  // namespace hlofuse::native
