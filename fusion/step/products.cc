#include "hlofuse/fusion/step/products.h"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "hlofuse/fusion/explain.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/convolution_labels.h"
#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

bool Mentions(std::string_view text, std::string_view part) { return absl::StrContains(ToAbsl(text), ToAbsl(part)); }

double ElementsOf(const Shape& shape) { return static_cast<double>(shape.first_array().element_count); }

// The product of these dimensions' sizes, or zero if the shape lacks one.
double ExtentOf(const Shape& shape, std::span<const int64_t> dimensions) {
  double extent = 1;
  for (const int64_t each : dimensions)
    extent *= each >= 0 && each < std::ssize(shape.dimensions) ? static_cast<double>(shape.size_of(each)) : 0;
  return extent;
}

double DotFlops(InstructionView dot) {
  const Shape& lhs = dot.operand_shape(0);
  if (dot->opcode() == Opcode::kCustomCall) {
    const std::vector<int64_t> contracted = NumbersIn(ConfigList(*dot, "lhs_contracting_dimensions"));
    return contracted.empty() ? 0 : 2 * ElementsOf(dot->shape()) * ExtentOf(lhs, contracted);
  }
  std::vector<int64_t> contracted = NumbersIn(dot->attributes().Text(AttributeKey::kLhsContractingDims));
  if (contracted.empty()) contracted = NumbersIn(OtherAttribute(*dot, "lhs_contracting_dims"));
  const double flops = 2 * ElementsOf(dot->shape()) * ExtentOf(lhs, contracted);
  // Where the groups split a contracted dimension, each has a result of its own and only its share of the sum.
  const std::vector<int64_t> ragged = NumbersIn(OtherAttribute(*dot, "lhs_ragged_dims"));
  const bool splits_sum = !ragged.empty() && std::ranges::count(contracted, ragged.front()) > 0;
  return splits_sum ? flops / std::max(1.0, ExtentOf(dot->shape(), {{0}})) : flops;
}

// cuDNN's gradients are described by the forward pass, whose work they repeat.
double ConvolutionFlops(InstructionView convolution) {
  const std::string_view target = CustomCallTarget(*convolution);
  const Shape& result = convolution->shape().first_array();
  const bool gives_filter = Mentions(target, "BackwardFilter");
  const Shape& filter = gives_filter ? result : convolution.operand_shape(1);
  const Shape& output =
      Mentions(target, "BackwardInput") || gives_filter ? convolution.operand_shape(gives_filter ? 1 : 0) : result;
  const std::optional<ConvolutionLabels> labels = ReadConvolutionLabels(*convolution);
  if (!labels) return 0;
  const double features = ExtentOf(filter, {{static_cast<int64_t>(labels->filter.find('o'))}});
  if (features == 0) return 0;
  double flops = 2 * ElementsOf(output) * ElementsOf(filter) / features;
  // Nobody multiplies the zeros that a dilation puts into the input.
  for (size_t d = 0; d < convolution->attributes().WindowRank(); ++d)
    flops /= static_cast<double>(std::max<int64_t>(1, convolution->attributes().WindowAt(d).base_dilation));
  return flops;
}

struct Attention {
  double scores = 0;  // Over all batches and heads.
  double keys = 0;
  double key_width = 0;
  double value_width = 0;
  double window = 0;  // Keys that a query sees, or zero for all.
  bool is_causal = false;
};

double ConfigNumber(const Instruction& call, std::string_view key) {
  const std::string_view text = ConfigValue(call, key);
  const std::vector<int64_t> numbers = NumbersIn(text);
  return numbers.empty() || text.starts_with('-') ? 0 : static_cast<double>(numbers.front());
}

Attention ReadCudnnAttention(InstructionView call) {
  const std::vector<int64_t> sizes = NumbersIn(ConfigList(*call, "dimensions"));  // Of the scores.
  if (sizes.empty() || call->operands().size() < 3 || call.operand_shape(0).rank() == 0 ||
      call.operand_shape(2).rank() == 0)
    return {};
  Attention attention{.scores = 1,
                      .keys = static_cast<double>(sizes.back()),
                      .key_width = static_cast<double>(call.operand_shape(0).dimensions.back()),
                      .value_width = static_cast<double>(call.operand_shape(2).dimensions.back()),
                      .window = ConfigNumber(*call, "sliding_window_length"),
                      .is_causal = Mentions(ConfigValue(*call, "mask_type"), "CAUSAL")};
  for (const int64_t each : sizes) attention.scores *= static_cast<double>(each);
  return attention;
}

Attention ReadTransformerEngineAttention(const Instruction& call) {
  constexpr double kFirstCausalMask = 2;  // Before it come no mask, and padding.
  const auto number = [&](std::string_view key) { return ConfigNumber(call, key); };
  return {.scores = number("input_batch") * number("attn_heads") * number("q_max_seqlen") * number("kv_max_seqlen"),
          .keys = number("kv_max_seqlen"),
          .key_width = std::max(number("qk_head_dim"), number("head_dim")),
          .value_width = std::max(number("v_head_dim"), number("head_dim")),
          .window = number("window_size_left"),
          .is_causal = number("mask_type") >= kFirstCausalMask};
}

// Two products forwards. Backwards the scores are computed again, and there are four gradients.
double AttentionFlops(const Attention& attention, bool is_backward) {
  double seen = attention.is_causal ? 0.5 : 1;
  if (attention.window > 0 && attention.window < attention.keys) {
    const double share = attention.window / attention.keys;
    seen = attention.is_causal ? share * (1 - share / 2) : share;
  }
  const double width =
      is_backward ? 3 * attention.key_width + 2 * attention.value_width : attention.key_width + attention.value_width;
  return 2 * attention.scores * seen * width;
}

// The first rate that the device has.
double FirstKnown(std::initializer_list<int64_t> rates, double otherwise) {
  const auto* found = std::ranges::find_if(rates, [](int64_t each) { return each > 0; });
  return found == rates.end() ? otherwise : static_cast<double>(*found);
}

double RateForF32(const Instruction& product, const Device& device) {
  std::string_view algorithm = OtherAttribute(product, "algorithm");
  if (algorithm.empty()) algorithm = ConfigValue(product, "algorithm");
  const std::string name = absl::AsciiStrToLower(ToAbsl(algorithm));
  const double plain = PeakFlopsPerSecond(device);
  // As in dot_bf16_bf16_f32_x6, which takes six products of bf16.
  const double passes = name.size() > 3 && name[name.size() - 2] == 'x' ? std::max(1, name.back() - '0') : 1;
  if (Mentions(name, "dot_bf16")) return FirstKnown({device.bf16_flops_per_s}, plain) / passes;
  if (Mentions(name, "dot_f16")) return FirstKnown({device.f16_flops_per_s}, plain) / passes;
  const bool is_highest = Mentions(name, "dot_f32") ||
                          Mentions(OtherAttribute(product, "operand_precision"), "highest") ||
                          Mentions(ConfigList(product, "operand_precision"), "HIGHEST");
  return is_highest ? plain : FirstKnown({device.tf32_flops_per_s}, plain) / passes;
}

}  // namespace

std::optional<MatrixProduct> AsProduct(InstructionView instruction) {
  using enum Opcode;
  if (instruction->operands().size() < 2) return std::nullopt;
  const Opcode opcode = instruction->opcode();
  const std::string_view target = CustomCallTarget(*instruction);
  const double per_multiply = IsComplex(instruction.operand_shape(0).type) ? 4 : 1;
  if (opcode == kDot || opcode == kRaggedDot || opcode == kScaledDot || target == "__cublas$gemm" ||
      target.starts_with("__cublas$lt$matmul"))
    return MatrixProduct{CallKind::kMatmul, per_multiply * DotFlops(instruction)};
  if (opcode == kConvolution || target.starts_with("__cudnn$conv"))
    return MatrixProduct{CallKind::kConvolution, per_multiply * ConvolutionFlops(instruction)};
  if (target.starts_with("__cudnn$fmha"))
    return MatrixProduct{CallKind::kAttention,
                         AttentionFlops(ReadCudnnAttention(instruction), Mentions(target, "Backward"))};
  if (target.starts_with("te_fused_attn")) {
    return MatrixProduct{CallKind::kAttention,
                         AttentionFlops(ReadTransformerEngineAttention(*instruction), Mentions(target, "backward"))};
  }
  return std::nullopt;
}

double PeakFlopsPerSecondOf(InstructionView product, const Device& device) {
  // The catalogue knows nothing of its matrix units, or even whether it has any.
  if (device.f64_flops_per_s == 0 && device.f16_flops_per_s == 0 && device.bf16_flops_per_s == 0) return 0;
  const auto rank = [](ElementType type) { return std::pair(BitWidth(type), IsFloating(type)); };
  const ElementType type = std::ranges::max(
      {PartType(product.operand_shape(0).first_array().type), PartType(product.operand_shape(1).first_array().type)},
      {}, rank);
  const double plain = PeakFlopsPerSecond(device);
  if (type == ElementType::kF64) return static_cast<double>(device.f64_flops_per_s);
  if (type == ElementType::kF32) return RateForF32(*product, device);
  if (type == ElementType::kBF16) return FirstKnown({device.bf16_flops_per_s}, plain);
  if (type == ElementType::kF16) return FirstKnown({device.f16_flops_per_s}, plain);
  if (IsFloating(type)) return FirstKnown({device.f8_flops_per_s, device.f16_flops_per_s}, plain);
  return BitWidth(type) <= 8 ? FirstKnown({device.int8_ops_per_s}, plain) : plain;
}

}  // namespace hlofuse
