#include "hlofuse/fusion/facts/op_cost.h"

#include <algorithm>
#include <array>
#include <span>

#include "hlofuse/fusion/facts/dot.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse {
namespace {

constexpr float kNotYetKnown = -1;
constexpr float kNotEmittable = -2;
constexpr int kMaxCalleeDepth = 8;  // Of calls inside a combiner.

// XLA parity: clock cycles for one element, by the result's type. A zero stands for the default.
constexpr float kDefaultCycles = 3;
struct Latency {
  float f16, f32, f64, s32, s64;
};
using LatencyTable = std::array<Latency, std::size(kOpcodes)>;

constexpr LatencyTable Tabulate(std::initializer_list<std::pair<Opcode, Latency>> rows) {
  LatencyTable table{};
  for (const auto& [opcode, latency] : rows) table[static_cast<size_t>(opcode)] = latency;
  return table;
}

constexpr LatencyTable kSm90 = Tabulate({
    {Opcode::kAdd, {7, 7, 15, 0, 0}},
    {Opcode::kSubtract, {7, 7, 15, 0, 0}},
    {Opcode::kMultiply, {7, 3, 15, 3, 11}},
    {Opcode::kDivide, {43, 19, 526, 297, 685}},
    {Opcode::kSqrt, {95, 75, 332, 0, 0}},
    {Opcode::kRsqrt, {95, 75, 277, 0, 0}},
    {Opcode::kExponential, {102, 79, 376, 0, 0}},
    {Opcode::kExponentialMinusOne, {217, 190, 712, 0, 0}},
    {Opcode::kLog, {182, 166, 815, 0, 0}},
    {Opcode::kLogPlusOne, {245, 229, 1259, 0, 0}},
    {Opcode::kCbrt, {201, 178, 586, 0, 0}},
    {Opcode::kTanh, {502, 467, 431, 0, 0}},
    {Opcode::kSine, {993, 958, 554, 0, 0}},
    {Opcode::kCosine, {997, 978, 558, 0, 0}},
    {Opcode::kAtan2, {451, 431, 930, 0, 0}},
    {Opcode::kPower, {526, 510, 2205, 71, 253}},
});

constexpr LatencyTable kSm80 = Tabulate({
    {Opcode::kDivide, {0, 0, 831, 0, 1094}},
    {Opcode::kSqrt, {124, 0, 397, 0, 0}},
    {Opcode::kRsqrt, {0, 0, 329, 0, 0}},
    {Opcode::kExponentialMinusOne, {0, 0, 572, 0, 0}},
    {Opcode::kLog, {321, 259, 699, 0, 0}},
    {Opcode::kLogPlusOne, {346, 0, 1223, 0, 0}},
    {Opcode::kCbrt, {1195, 0, 1638, 0, 0}},
    {Opcode::kTanh, {499, 504, 733, 0, 0}},
    {Opcode::kSine, {0, 0, 597, 0, 0}},
    {Opcode::kAtan2, {0, 0, 1080, 0, 0}},
    {Opcode::kPower, {0, 1221, 1861, 0, 0}},
});

// Hardware: about how many instructions of the f32 pipeline's rate an op takes. Peak flops count two for each.
constexpr float kFlopsPerIssueSlot = 2;
float IssueSlots(Opcode opcode, ElementType type) {
  const float scale = IsComplex(type) ? 6 : BitWidth(type) == 64 ? 3 : 1;
  const float rounding = IsNarrowFloat(type) ? (BitWidth(type) == 16 ? 0.5F : 4) : 0;
  switch (opcode) {
      // clang-format off
    case Opcode::kRsqrt: case Opcode::kSqrt: return rounding + (scale == 1 ? 4 : scale * 8);
    case Opcode::kExponential: return rounding + scale * 8;
    case Opcode::kDivide: return rounding + scale * (IsInteger(type) ? 20 : scale == 1 ? 6 : 10);
    case Opcode::kCbrt: case Opcode::kCosh: case Opcode::kErf: case Opcode::kExponentialMinusOne: case Opcode::kLog:
    case Opcode::kLogistic: case Opcode::kRemainder: case Opcode::kSinh: case Opcode::kTanh:
      return rounding + scale * 20;
    case Opcode::kAcos: case Opcode::kAsin: case Opcode::kAtan2: case Opcode::kCosine: case Opcode::kLogPlusOne:
    case Opcode::kSine: case Opcode::kTan:
      return rounding + scale * 30;
    case Opcode::kAcosh: case Opcode::kAsinh: case Opcode::kAtanh: case Opcode::kPower: return rounding + scale * 60;
    default: return rounding + scale;
      // clang-format on
  }
}

// XLA parity: a concatenate whose parts do not start on a warp's boundary makes warps diverge.
constexpr float kConcatenateFlops = 6;
constexpr float kDivergentConcatenateFlops = 400;
constexpr int64_t kConcatenateAlignment = 32;

constexpr int64_t kMaxUnrolledWindow = 8;
constexpr size_t kMaxUnrolledConcatenate = 10;

float Elements(const Shape& shape) { return static_cast<float>(shape.first_array().element_count); }

}  // namespace

OpCosts::OpCosts(const Module& module, const Device& device, Emitters emitters)
    : compute_capability_(device.compute_capability),
      emitters_(emitters),
      callees_(module.computation_id_count(), {kNotYetKnown, 0}) {}

float OpCosts::FlopsPerElement(Opcode opcode, ElementType type) const {
  if (emitters_ == Emitters::kNative) return kFlopsPerIssueSlot * IssueSlots(opcode, type);
  const Latency& row = (compute_capability_ >= 90 ? kSm90 : kSm80)[static_cast<size_t>(opcode)];
  const float cycles = type == ElementType::kF32   ? row.f32
                       : type == ElementType::kF16 ? row.f16
                       : type == ElementType::kF64 ? row.f64
                       : type == ElementType::kS32 ? row.s32
                       : type == ElementType::kS64 ? row.s64
                                                   : 0;
  return cycles > 0 ? cycles : kDefaultCycles;
}

// All that later recurses over a kernel's callees relies on this limit, so it counts the levels that are remembered
// too.
std::optional<float> OpCosts::CalleeFlops(const Module& module, ComputationId id, int depth) {
  if (callees_[id].flops == kNotYetKnown) {
    if (depth == kMaxCalleeDepth) return std::nullopt;
    Callee callee{0, 1};
    for (const InstructionId each : module[id].ids()) {
      const Instruction& instruction = module[id][each];
      const Opcode opcode = instruction.opcode();
      if (opcode == Opcode::kParameter || opcode == Opcode::kTuple || opcode == Opcode::kGetTupleElement) continue;
      const std::optional<float> flops = opcode == Opcode::kCall
                                             ? CalleeFlops(module, instruction.to_apply(), depth + 1)
                                             : Flops(InstructionView(module, {id, each}), depth + 1);
      if (const ComputationId inner = instruction.to_apply()) {
        // What is too deep from here may not be so from nearer by.
        if (callees_[inner].flops == kNotYetKnown && depth > 0) return std::nullopt;
        callee.levels = std::max(callee.levels, callees_[inner].levels + 1);
      }
      callee.flops = flops && callee.levels <= kMaxCalleeDepth ? callee.flops + *flops : kNotEmittable;
      if (callee.flops == kNotEmittable) break;
    }
    callees_[id] = callee;
  }
  return callees_[id].flops == kNotEmittable ? std::nullopt : std::optional(callees_[id].flops);
}

std::optional<float> OpCosts::Flops(InstructionView instruction, int depth) {
  if (!(emitters_ == Emitters::kNative ? IsNativelyEmittable(instruction) : IsEmittable(instruction)))
    return std::nullopt;
  const Opcode opcode = instruction->opcode();
  const float results = Elements(instruction->shape());
  if (MayHaveCallees(opcode) && opcode != Opcode::kDot) {
    const std::optional<float> each = CalleeFlops(instruction.module(), instruction->to_apply(), depth);
    if (!each) return std::nullopt;
    if (opcode == Opcode::kReduce) return *each * std::max(0.0F, Elements(instruction.operand_shape(0)) - results);
    if (opcode == Opcode::kReduceWindow) return *each * (WindowElements(*instruction) - 1) * results;
    return *each *
           (opcode == Opcode::kScatter ? Elements(instruction.operand_shape(PositionOfUpdates(opcode))) : results);
  }
  if (opcode == Opcode::kDot) {
    const auto terms = static_cast<float>(ContractedSize(*instruction, 0, instruction.operand_shape(0)));
    return results * terms * FlopsPerElement(Opcode::kMultiply, instruction->shape().type);
  }
  if (opcode == Opcode::kConcatenate) {
    const int64_t axis = instruction->dimensions().front();
    const bool diverges = emitters_ == Emitters::kXla && axis > 0 &&
                          instruction.operand_shape(0).size_of(axis) % kConcatenateAlignment != 0;
    return results * (diverges ? kDivergentConcatenateFlops : kConcatenateFlops);
  }
  if (Category(opcode) != OpCategory::kElementwise || opcode == Opcode::kCopy) return 0;
  return results * FlopsPerElement(opcode, instruction->shape().type);
}

bool PreventsUnrolling(InstructionView instruction) {
  switch (instruction->opcode()) {
    case Opcode::kReduce:
      return instruction->shape().is_tuple();
    case Opcode::kReduceWindow:
      return WindowElements(*instruction) > kMaxUnrolledWindow;
    case Opcode::kConcatenate:
      return instruction->operands().size() > kMaxUnrolledConcatenate;
    default:
      return false;
  }
}

}  // namespace hlofuse
