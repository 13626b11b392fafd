#include "hlofuse/fusion/step/work.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/facts/streaming.h"
#include "hlofuse/fusion/step/collectives.h"
#include "hlofuse/fusion/step/products.h"
#include "hlofuse/fusion/step/tuning.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

double SizeOf(const Shape& shape) { return static_cast<double>(shape.padded_byte_size); }

// Libraries are handed their scratch memory as a last result of plain bytes.
double BytesWithoutWorkspace(const Shape& result) {
  if (result.elements.size() < 2) return SizeOf(result);
  const Shape& last = *result.elements.back();
  const bool is_workspace = last.rank() == 1 && (last.type == ElementType::kS8 || last.type == ElementType::kU8);
  return SizeOf(result) - (is_workspace ? SizeOf(last) : 0);
}

Work TrafficOfCall(InstructionView call) {
  Work work;
  absl::flat_hash_set<InstructionId> read;
  for (const InstructionId each : call->operands())
    work.bytes_read += read.insert(each).second ? SizeOf(call.sibling(each)->shape()) : 0;
  work.bytes_written =
      call->opcode() == Opcode::kCustomCall ? BytesWithoutWorkspace(call->shape()) : SizeOf(call->shape());
  if (call->opcode() == Opcode::kCopyStart) work.bytes_written = work.bytes_read;  // Its tuple holds both ends.
  return work;
}

// A parameter that is only sliced is not read whole, nor is one that is updated in place written whole.
Work TrafficOfFusion(InstructionView fusion) {
  const Computation& body = fusion.body();
  IdVector<InstructionId, double> needed(body.size());
  for (const InstructionId id : body.ids() | std::views::reverse) {
    const Instruction& each = body[id];
    for (size_t at = 0; at < each.operands().size(); ++at) {
      const double whole = SizeOf(body.operand_shape(each, at));
      double part = whole;
      if (at == 0 && (each.opcode() == Opcode::kDynamicSlice || each.opcode() == Opcode::kSlice))
        part = SizeOf(each.shape());
      if (at == 0 && each.opcode() == Opcode::kDynamicUpdateSlice) part = 0;
      if (each.opcode() == Opcode::kBitcast && id != body.root) part = needed[id];
      needed[each.operand(at)] = std::min(whole, needed[each.operand(at)] + part);
    }
  }
  Work work;
  for (const InstructionId each : body.parameters) work.bytes_read += needed[each];
  work.bytes_written = BytesWithoutWorkspace(fusion->shape());
  const InstructionView root = fusion.fused_root();
  const InstructionId only = root.id();
  for (const InstructionId each : root->opcode() == Opcode::kTuple ? root->operands() : std::span(&only, 1)) {
    const InstructionView output = BehindBitcasts(root.sibling(each));
    if (output->opcode() == Opcode::kDynamicUpdateSlice)
      work.bytes_written -= SizeOf(output->shape()) - SizeOf(output.operand_shape(1));
  }
  work.bytes_written = std::max(0.0, work.bytes_written);
  return work;
}

double MemoryUs(double bytes, double share_of_bandwidth, const Device& device) {
  return 1e6 * bytes / (share_of_bandwidth * static_cast<double>(device.bandwidth_bytes_per_s));
}

Work InPasses(Work work, double passes, const Device& device) {
  work.launch_us = step_tuning::kKernelLaunchUs;
  work.time_us = passes * (work.launch_us + MemoryUs(work.bytes(), step_tuning::kStreamingShareOfBandwidth, device));
  return work;
}

Work AsProductWork(Work work, const MatrixProduct& product, double peak_flops_per_s, const Device& device) {
  work.kind = product.kind;
  work.flops = product.flops;
  work.peak_flops_per_s = peak_flops_per_s;
  if (peak_flops_per_s == 0) work.unpriced = "the device's rate for matrix products is not known";
  if (product.flops == 0 && work.bytes_read > 0 && work.bytes_written > 0)
    work.unpriced = "its dimensions cannot be read";
  if (!work.is_priced()) return work;
  const double share =
      product.kind == CallKind::kAttention ? step_tuning::kAttentionShareOfPeak : step_tuning::kMatmulShareOfPeak;
  work.launch_us = step_tuning::kMatmulLaunchUs;
  work.time_us = work.launch_us + std::hypot(1e6 * product.flops / (share * peak_flops_per_s),
                                             MemoryUs(work.bytes(), step_tuning::kMatmulShareOfBandwidth, device));
  return work;
}

int BitonicStages(InstructionView sort) {
  if (sort->opcode() != Opcode::kSort || sort->operands().empty()) return 0;
  const Shape& keys = sort.operand_shape(0);
  const bool has_dimension = !sort->dimensions().empty() && static_cast<size_t>(sort->dimensions()[0]) < keys.rank();
  const int64_t length = has_dimension ? keys.size_of(sort->dimensions()[0]) : 1;
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(length, 1) - 1)));
}

// Of a bitonic sort, whose steps each wait for the one before. Short rows spend more on them than on memory.
double ExchangesUs(InstructionView sort, const Device& device) {
  const int stages = BitonicStages(sort);
  if (stages == 0) return 0;
  const double pairs = static_cast<double>(sort.operand_shape(0).element_count) / 2;
  const double step_ns = std::max(kTuning.barrier_ns + step_tuning::kOpsOfExchange / device.clock_ghz,
                                  2 * pairs * step_tuning::kOpsOfExchange / PeakFlopsPerNs(device));
  return 1e-3 * step_ns * stages * (stages + 1) / 2;
}

// The passes that a sort makes over its arrays; zero if it is none.
int SortPasses(InstructionView sort) {
  if (sort->operands().empty()) return 0;
  const absl::string_view target = ToAbsl(CustomCallTarget(*sort));
  const Shape& keys = sort.operand_shape(0);
  if (sort->opcode() == Opcode::kTopK || target == "TopK" || target == "__gpu$TopK") return 1;
  if (absl::StartsWith(target, "__cub$") || absl::StrContains(target, "cub_sort"))
    return std::max(1, BitWidth(keys.type) / step_tuning::kRadixBitsPerPass);
  if (sort->opcode() != Opcode::kSort) return 0;
  // XLA's is bitonic. Each stage past a tile's length has a pass for each stride that is as long, and one for the rest.
  const int stages = std::max(0, BitonicStages(sort) - step_tuning::kSortTileBits);
  return 1 + stages * (stages + 3) / 2;
}

Work AsSortWork(Work work, int passes, double exchanges_us, const Device& device) {
  work.kind = CallKind::kSort;
  work = InPasses(work, passes, device);
  work.time_us = std::max(work.time_us, passes * work.launch_us + exchanges_us);
  return work;
}

// Why a pass over its operands and results would be no fair estimate; empty if it is one.
std::string_view WhyUnpriced(const Instruction& call) {
  using enum Opcode;
  switch (call.wrapped_opcode()) {
    case kCustomCall:
      return CustomCallTarget(call) == "__cudnn$norm" ? "" : "its work is not known";
    case kCholesky:
    case kScan:
    case kTriangularSolve:
      return "its work is not known";
    case kInfeed:
    case kOutfeed:
    case kRecv:
    case kSend:
      return "it waits for another device or for the host";
    default:
      return "";
  }
}

}  // namespace

std::string_view Name(CallKind kind) {
  constexpr std::string_view kNames[] = {"matmul", "convolution", "attention", "collective", "sort", "other"};
  return kNames[static_cast<size_t>(kind)];
}

Work PriceLibraryCall(InstructionView call, const Device& device) {
  if (Category(call->wrapped_opcode()) == OpCategory::kCollective) return PriceCollective(call, device);
  Work work = TrafficOfCall(call);
  if (const std::optional<MatrixProduct> product = AsProduct(call))
    return AsProductWork(work, *product, PeakFlopsPerSecondOf(call, device), device);
  if (const int passes = SortPasses(call); passes > 0)
    return AsSortWork(work, passes, ExchangesUs(call, device), device);
  if (CustomCallTarget(*call) == "AllocateBuffer") return {};
  work.unpriced = WhyUnpriced(*call);
  if (!work.is_priced()) return work;
  // An FFT takes a pass for each dimension that it transforms.
  const size_t passes = std::max<size_t>(1, NumbersIn(OtherAttribute(*call, "fft_length")).size());
  return InPasses(work, static_cast<double>(passes), device);
}

std::optional<Work> PriceCustomFusion(InstructionView fusion, const Device& device) {
  std::optional<MatrixProduct> products;
  double least_seconds = 0;
  int sort_passes = 0;
  double exchanges_us = 0;
  for (const InstructionId id : fusion.body().ids()) {
    const InstructionView each = fusion.fused_root().sibling(id);
    if (Category(each->opcode()) == OpCategory::kCollective) return PriceCollective(each, device);
    sort_passes += SortPasses(each);
    exchanges_us += ExchangesUs(each, device);
    const std::optional<MatrixProduct> product = AsProduct(each);
    if (!product) continue;
    products = MatrixProduct{product->kind, product->flops + (products ? products->flops : 0)};
    const double peak = PeakFlopsPerSecondOf(each, device);
    if (peak > 0) least_seconds += product->flops / peak;
  }
  if (products) {
    return AsProductWork(TrafficOfFusion(fusion), *products, least_seconds > 0 ? products->flops / least_seconds : 0,
                         device);
  }
  if (sort_passes > 0) return AsSortWork(TrafficOfFusion(fusion), sort_passes, exchanges_us, device);
  const std::string_view kind = FusionBackendKind(*fusion);
  if (kind == "__custom_fusion" || kind == "__dynamic_memcpy") return InPasses(TrafficOfFusion(fusion), 1, device);
  return std::nullopt;
}

}  // namespace hlofuse
