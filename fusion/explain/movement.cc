#include "hlofuse/fusion/explain/movement.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/step/products.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr int64_t kLeastCopiedBytes = 1'000'000;  // Below this a copy costs little more than its launch.
// Atomics on one word run one after another. At this many to a word, most of a wave of threads is waiting.
constexpr double kLeastUpdatesPerWord = 256;
constexpr int64_t kLeastContendedUpdates = 1 << 16;

// Whether all that the kernel does is to put its elements in another order.
bool OnlyReorders(InstructionView kernel) {
  using enum Opcode;
  const Computation& computation = kernel.is_fusion() ? kernel.body() : kernel.computation();
  bool reorders = false;
  for (const Instruction& each : kernel.is_fusion() ? computation.instructions : std::span(&*kernel, 1)) {
    const Opcode opcode = each.opcode();
    if (opcode == kTranspose || opcode == kCopy) {
      reorders |= opcode == kTranspose ||
                  !std::ranges::equal(each.shape().minor_to_major, computation.operand_shape(each, 0).minor_to_major);
    } else if (opcode != kParameter && opcode != kBitcast && opcode != kReshape && opcode != kTuple) {
      return false;
    }
  }
  return reorders;
}

}  // namespace

LayoutCopyCheck::LayoutCopyCheck(const Module& module, ComputationId computation, const Dataflow& flow) {
  for (const InstructionId id : module[computation].ids()) {
    const InstructionView reader(module, {computation, id});
    const std::optional<MatrixProduct> reading = AsProduct(reader);
    const auto add = [&](const MatrixProduct& product, InstructionId neighbour) {
      (product.kind == CallKind::kConvolution ? beside_convolutions_ : beside_other_products_).insert(neighbour);
    };
    const auto gives_filter = [](InstructionView call) { return CustomCallTarget(*call).ends_with("BackwardFilter"); };
    for (size_t at = 0; IsLaunch(*reader) && at < reader->operands().size(); ++at) {
      const InstructionView writer = reader.sibling(flow.WriterOf(reader->operand(at)));
      if (reading && (reading->kind != CallKind::kConvolution || at != 1 || gives_filter(reader)))
        add(*reading, writer.id());
      if (writer->opcode() != Opcode::kCustomCall || gives_filter(writer)) continue;
      if (const std::optional<MatrixProduct> writing = AsProduct(writer)) add(*writing, id);
    }
  }
}

std::optional<std::string> LayoutCopyCheck::Check(InstructionView kernel) const {
  const bool serves_convolution = beside_convolutions_.contains(kernel.id());
  if (!serves_convolution && !beside_other_products_.contains(kernel.id())) return std::nullopt;
  if (kernel->shape().byte_size < kLeastCopiedBytes || !OnlyReorders(kernel)) return std::nullopt;
  return Concat("only copies ", WithoutLayout(kernel->shape().first_array()), " into or out of the layout that ",
                serves_convolution ? "a convolution takes; keep images channels-last, with dimension_numbers=('NHWC', "
                                     "'HWIO', 'NHWC') in lax.conv_general_dilated"
                                   : "a library call takes; keep it with the batch axes of its jnp.einsum first");
}

std::optional<std::string> CheckContention(InstructionView kernel) {
  const InstructionView scatter = kernel.is_fusion() ? BehindBitcasts(kernel.fused_root()) : kernel;
  if (scatter->opcode() != Opcode::kScatter || HasUniqueIndices(*scatter) ||
      OtherAttribute(*scatter, "indices_are_sorted") == "true")
    return std::nullopt;
  const Shape& target = scatter.operand_shape(0);
  const int64_t updates = scatter.operand_shape(scatter->operands().size() - 1).element_count;
  const double per_word =
      static_cast<double>(updates) / static_cast<double>(std::max<int64_t>(1, target.element_count));
  if (updates < kLeastContendedUpdates || per_word < kLeastUpdatesPerWord) return std::nullopt;
  return Concat("sends about ", std::llround(per_word), " atomic updates to each word of ", WithoutLayout(target),
                ", where they wait for one another; with so few bins, sum against jax.nn.one_hot in place of "
                ".at[].add, bincount or segment_sum, or sort the indices and pass indices_are_sorted=True");
}

}  // namespace hlofuse
