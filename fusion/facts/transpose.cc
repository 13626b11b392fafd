#include "hlofuse/fusion/facts/transpose.h"

#include <algorithm>

#include "hlofuse/fusion/facts/arithmetic.h"

namespace hlofuse {
namespace {

// XLA parity.
constexpr int64_t kBankBits = 32;
constexpr int64_t kPaddedTileElements = kTileSide * (kTileSide + 1);
constexpr int64_t kMinPackedBanks = 10;
constexpr int64_t kMaxUnmovedBits = 64;
constexpr int64_t kMinUnmovedRowBits = 128;
constexpr int64_t kMinSide = 16;
constexpr int64_t kMinNarrowSide = 8;
constexpr int64_t kMinNarrowArea = 8192;

TransposeDescription Normalize(const Shape& operand, std::span<const int64_t> permutation) {
  // Each operand dimension's number once those of size 1 are dropped.
  DimensionList numbers(operand.rank());
  int64_t next = 0;
  for (size_t d = 0; d < operand.rank(); ++d) numbers[d] = operand.dimensions[d] == 1 ? -1 : next++;

  TransposeDescription result;
  DimensionList run_starts;
  int64_t previous = -2;
  for (const int64_t each : permutation) {
    const int64_t number = numbers[static_cast<size_t>(each)];
    if (number < 0) continue;
    if (number == previous + 1) {
      result.result_sizes.back() *= operand.size_of(each);
    } else {
      result.result_sizes.push_back(operand.size_of(each));
      run_starts.push_back(number);
    }
    previous = number;
  }
  for (const int64_t start : run_starts) {
    result.permutation.push_back(std::ranges::count_if(run_starts, [&](int64_t other) { return other < start; }));
  }
  result.element_bits = BitWidth(operand.type);
  return result;
}

int64_t OperandSize(const TransposeDescription& transpose, size_t dimension) {
  const auto at = std::ranges::find(transpose.permutation, static_cast<int64_t>(dimension));
  return transpose.result_sizes[static_cast<size_t>(at - transpose.permutation.begin())];
}

bool KeepsPlace(const TransposeDescription& transpose, size_t dimension) {
  return transpose.permutation[dimension] == static_cast<int64_t>(dimension);
}

bool CanPack(const TransposeDescription& transpose) {
  if (transpose.element_bits >= kBankBits || transpose.result_sizes.back() == 0 || LastOperandSize(transpose) == 0)
    return false;
  const PackedTile tile = PackedTileOf(transpose);
  const auto fills_banks = [&](int64_t count) {
    return count >= kMinPackedBanks * tile.elements_per_bank && count % tile.elements_per_bank == 0;
  };
  return fills_banks(tile.along_operand * tile.along_unmoved) && fills_banks(tile.along_result) &&
         transpose.result_sizes.back() % tile.along_result % tile.elements_per_bank == 0;
}

}  // namespace

int64_t LastOperandSize(const TransposeDescription& transpose) {
  return OperandSize(transpose, transpose.permutation.size() - 1);
}

PackedTile PackedTileOf(const TransposeDescription& transpose) {
  const size_t second_last = transpose.permutation.size() - 2;
  const int64_t per_bank = kBankBits / transpose.element_bits;
  const int64_t side = kTileSide * per_bank;
  const int64_t along_operand = std::min(LastOperandSize(transpose), side);
  const int64_t unmoved = KeepsPlace(transpose, second_last) ? transpose.result_sizes[second_last] : 1;
  return {per_bank, along_operand, std::min(unmoved, side / along_operand),
          std::min(transpose.result_sizes.back(), side)};
}

std::optional<TransposeDescription> DescribeTiledTranspose(InstructionView instruction) {
  if (instruction->opcode() != Opcode::kTranspose) return std::nullopt;
  const Shape& operand = instruction.operand_shape(0);
  if (!operand.has_default_layout || !instruction->shape().has_default_layout) return std::nullopt;
  TransposeDescription transpose = Normalize(operand, instruction->dimensions());
  const size_t rank = transpose.permutation.size();
  if (rank < 2) return std::nullopt;

  const int64_t bits = transpose.element_bits;
  const int64_t last = transpose.result_sizes.back();
  if (KeepsPlace(transpose, rank - 1)) {
    const int64_t rows = std::min(OperandSize(transpose, rank - 2), transpose.result_sizes[rank - 2]);
    if (bits * last > kMaxUnmovedBits || bits * last * rows < kMinUnmovedRowBits) return std::nullopt;
    transpose.form = TransposeDescription::Form::kLastDimensionStays;
    transpose.shared_memory_bytes = CeilDiv(kPaddedTileElements * bits * last, 8);
  } else if (CanPack(transpose)) {
    transpose.form = TransposeDescription::Form::kPacked;
    transpose.shared_memory_bytes = kTileSide * kTileSide * (kBankBits / 8) * (kBankBits / bits);
  } else {
    const int64_t other = LastOperandSize(transpose);
    const int64_t shorter = std::min(last, other);
    if (bits == 4 || (shorter < kMinSide && (shorter < kMinNarrowSide || last * other < kMinNarrowArea)))
      return std::nullopt;
    transpose.shared_memory_bytes = CeilDiv(kPaddedTileElements * bits, 8);
  }
  return transpose;
}

}  // namespace hlofuse
