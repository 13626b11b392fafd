#include "hlofuse/fusion/takeover/cublas.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

#include "hlofuse/fusion/facts/dot.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::takeover {
namespace {

struct Side {
  std::vector<int64_t> batch;
  std::vector<int64_t> contracted;
};

// Nothing has verified a config, so this holds it to the shapes.
std::optional<std::array<Side, 2>> ReadDimensions(InstructionView call) {
  const auto read = [&](std::string_view name) {
    return Side{NumbersIn(ConfigList(*call, Concat(name, "_batch_dimensions"))),
                NumbersIn(ConfigList(*call, Concat(name, "_contracting_dimensions")))};
  };
  std::array sides = {read("lhs"), read("rhs")};
  const DotDimensions dimensions{{sides[0].batch, sides[1].batch}, {sides[0].contracted, sides[1].contracted}};
  return dimensions.Fit(call.operand_shape(0), call.operand_shape(1), call->shape().first_array())
             ? std::optional(std::move(sides))
             : std::nullopt;
}

// A zero is left out of a config. NaN stands for what is no number.
double ConfigFactor(const Instruction& call, std::string_view key) {
  const std::string_view text = ConfigValue(call, key);
  double value = 0;
  return text.empty() || absl::SimpleAtod(ToAbsl(text), &value) ? value : std::numeric_limits<double>::quiet_NaN();
}

class CublasExpander {
 public:
  CublasExpander(InstructionView call, std::span<const InstructionId> operands, ComputationWriter& writer)
      : call_(call), result_(call->shape().first_array()), out_(writer, *call, operands, {}) {}

  InstructionId Run(Epilogues epilogues) {
    const std::optional<std::array<Side, 2>> sides = ReadDimensions(call_);
    const double alpha = ConfigFactor(*call_, "alpha_real");
    const double beta = ConfigFactor(*call_, "beta");
    const std::string_view epilogue = ConfigValue(*call_, "epilogue");
    const std::string_view algorithm = ConfigValue(*call_, "algorithm");
    const bool has_bias = epilogue == "BIAS" || epilogue == "BIAS_RELU";
    const bool has_relu = epilogue == "RELU" || epilogue == "BIAS_RELU";
    const std::span<const InstructionId> operands = out_.operands();
    if (!sides || !std::isfinite(alpha + beta) || ConfigFactor(*call_, "alpha_imag") != 0 ||
        !(algorithm.empty() || algorithm == "ALG_UNSET") ||
        !(has_bias || has_relu || epilogue.empty() || epilogue == "DEFAULT") ||
        operands.size() != 2U + (beta != 0 ? 1 : 0) + (has_bias ? 1 : 0)) {
      return {};
    }
    if (alpha == 1 && beta == 0 && !has_bias && !has_relu) return AddDot(*sides, result_);
    if (epilogues == Epilogues::kNone || !IsFloating(result_.type) || result_.rank() == 0) return {};
    if (beta != 0 && &call_.operand_shape(2) != &result_) return {};
    const int64_t minor = result_.minor_to_major.front();
    const Shape& bias = call_.operand_shape(operands.size() - 1);
    if (has_bias && !(IsPlainArray(bias) && bias.rank() == 1 && bias.element_count == result_.size_of(minor)))
      return {};

    // cuBLAS rounds only at the end.
    const Shape& wide = Like(result_, DotAccumulatorType(result_.type));
    InstructionId value = Scale(AddDot(*sides, wide), alpha);
    if (beta != 0) value = Apply(Opcode::kAdd, value, Scale(Convert(operands[2], wide.type), beta));
    if (has_bias) {
      const InstructionId vector = Convert(operands.back(), wide.type);
      value = Apply(Opcode::kAdd, value,
                    out_.Add(Opcode::kBroadcast, wide, {&vector, 1}, {out_.Typed(AttributeKey::kDimensions, minor)}));
    }
    if (has_relu) value = Apply(Opcode::kMaximum, value, Fill(wide, 0));
    return Convert(value, result_.type);
  }

 private:
  const Shape& Like(const Shape& shape, ElementType type) const {
    return **out_.module().ArrayShape(
        {.type = type, .dimensions = shape.dimensions, .minor_to_major = shape.minor_to_major});
  }

  InstructionId AddDot(const std::array<Side, 2>& sides, const Shape& shape) {
    std::vector<Attribute> attributes;
    for (const auto& [key, list] : {std::pair(AttributeKey::kLhsBatchDims, &sides[0].batch),
                                    std::pair(AttributeKey::kLhsContractingDims, &sides[0].contracted),
                                    std::pair(AttributeKey::kRhsBatchDims, &sides[1].batch),
                                    std::pair(AttributeKey::kRhsContractingDims, &sides[1].contracted)}) {
      if (!list->empty()) attributes.push_back(out_.Typed(key, *list));
    }
    const std::string precisions = absl::AsciiStrToLower(
        absl::StrReplaceAll(ToAbsl(ConfigList(*call_, "operand_precision")), {{"\"", ""}, {"\\", ""}, {" ", ""}}));
    if (precisions.find("high") != std::string::npos &&
        std::ranges::all_of(precisions, [](unsigned char each) { return absl::ascii_islower(each) || each == ','; }))
      attributes.emplace_back(AttributeKey::kOther,
                              out_.module().arena().Copy(Concat("operand_precision={", precisions, "}")));
    return out_.Add(Opcode::kDot, shape, out_.operands().first(2), std::move(attributes));
  }

  InstructionId Apply(Opcode opcode, InstructionId a, InstructionId b) {
    return out_.Add(opcode, out_.ShapeOf(a), std::array{a, b});
  }

  InstructionId Convert(InstructionId value, ElementType type) {
    const Shape& shape = Like(out_.ShapeOf(value), type);
    return out_.ShapeOf(value).type == type ? value : out_.Add(Opcode::kConvert, shape, {&value, 1});
  }

  InstructionId Fill(const Shape& shape, double value) {
    const Attribute literal(AttributeKey::kConstantValue, out_.module().arena().Copy(absl::StrFormat("%.17g", value)));
    const InstructionId scalar = out_.Add(Opcode::kConstant, out_.Array(shape.type, {}), {}, {literal});
    return out_.Add(Opcode::kBroadcast, shape, {&scalar, 1},
                    {out_.Typed(AttributeKey::kDimensions, std::span<const int64_t>())});
  }

  InstructionId Scale(InstructionId value, double factor) {
    return factor == 1 ? value : Apply(Opcode::kMultiply, value, Fill(out_.ShapeOf(value), factor));
  }

  InstructionView call_;
  const Shape& result_;
  Rewriter out_;
};

}  // namespace

bool IsSmallCublasCall(InstructionView call) {
  if (call->opcode() != Opcode::kCustomCall || call->operands().size() < 2 || call->shape().elements.size() > 2)
    return false;
  const std::string_view target = CustomCallTarget(*call);
  if (target != "__cublas$gemm" && target != "__cublas$lt$matmul") return false;
  const Shape& lhs = call.operand_shape(0);
  const std::vector<int64_t> contracted = NumbersIn(ConfigList(*call, "lhs_contracting_dimensions"));
  if (!DimensionSet::Checked(contracted, lhs.rank())) return false;
  int64_t terms = 1;
  for (const int64_t each : contracted) terms *= lhs.size_of(each);
  const std::span<const Shape* const> results = call->shape().elements;
  return IsSmallProduct(lhs, call.operand_shape(1), results.empty() ? call->shape() : *results.front(), terms);
}

InstructionId ExpandCublasCall(InstructionView call, std::span<const InstructionId> operands, Epilogues epilogues,
                               ComputationWriter& writer) {
  return CublasExpander(call, operands, writer).Run(epilogues);
}

}  // namespace hlofuse::takeover
