#include "hlofuse/emitters/launch/array_layout.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/limits.h"

namespace hlofuse::launch {
namespace {

// Calls `visit` with each element's place in row-major order and its place in memory.
template <typename Visitor>
void ForEachElement(const ArrayLayout& layout, Visitor visit) {
  const size_t rank = layout.dimensions.size();
  std::vector<size_t> strides(rank);
  size_t count = 1;
  for (const int64_t each : layout.minor_to_major) {
    strides[static_cast<size_t>(each)] = count;
    count *= static_cast<size_t>(layout.dimensions[static_cast<size_t>(each)]);
  }
  std::vector<int64_t> index(rank);
  for (size_t logical = 0, place = 0; logical < count; ++logical) {
    visit(logical, place);
    for (size_t d = rank; d-- > 0;) {
      place += strides[d];
      if (++index[d] < layout.dimensions[d]) break;
      place -= strides[d] * static_cast<size_t>(std::exchange(index[d], 0));
    }
  }
}

bool IsRowMajorAlready(const ArrayLayout& layout) {
  const int bits = BitWidth(layout.type);
  return bits >= 8 && bits == layout.stored_bits && std::ranges::is_sorted(layout.minor_to_major, std::greater());
}

}  // namespace

bool ArrayLayout::is_valid() const {
  constexpr double kMaxBits = 0x1p62;
  // An array with no elements must not overflow the product of its other dimensions either.
  double bits = stored_bits;
  for (const int64_t each : dimensions) bits *= each < 0 ? INFINITY : static_cast<double>(std::max<int64_t>(each, 1));
  return Family(type) != TypeFamily::kOther && HoldsElement(stored_bits, type) && dimensions.size() <= kMaxRank &&
         IsPermutation(minor_to_major, dimensions.size()) && bits <= kMaxBits;
}

int64_t ArrayLayout::element_count() const {
  return std::accumulate(dimensions.begin(), dimensions.end(), int64_t{1}, std::multiplies());
}

std::string ToMemory(const ArrayLayout& layout, std::string_view row_major) {
  if (IsRowMajorAlready(layout)) return std::string(row_major);
  const auto width = static_cast<size_t>(ByteWidth(layout.type));
  const auto stored = static_cast<size_t>(layout.stored_bits);
  const unsigned mask = (1U << std::min({BitWidth(layout.type), layout.stored_bits, 8})) - 1;
  std::string memory(static_cast<size_t>(layout.byte_size()), '\0');
  ForEachElement(layout, [&](size_t logical, size_t place) {
    char& first = memory[place * stored / 8];
    if (width > 1) {
      std::memcpy(&first, &row_major[logical * width], width);
    } else {
      first = static_cast<char>(first | (static_cast<unsigned>(row_major[logical]) & mask) << place * stored % 8);
    }
  });
  return memory;
}

std::string ToRowMajor(const ArrayLayout& layout, std::string_view memory) {
  if (IsRowMajorAlready(layout)) return std::string(memory);
  const auto width = static_cast<size_t>(ByteWidth(layout.type));
  const auto stored = static_cast<size_t>(layout.stored_bits);
  const int unused = 8 - std::min({BitWidth(layout.type), layout.stored_bits, 8});
  std::string row_major(static_cast<size_t>(layout.element_count()) * width, '\0');
  ForEachElement(layout, [&](size_t logical, size_t place) {
    const char& first = memory[place * stored / 8];
    if (width > 1) {
      std::memcpy(&row_major[logical * width], &first, width);
      return;
    }
    const auto at_top = static_cast<uint8_t>(static_cast<uint8_t>(first) >> place * stored % 8 << unused);
    const bool is_signed = Family(layout.type) == TypeFamily::kSigned;
    row_major[logical] = static_cast<char>(is_signed ? static_cast<int8_t>(at_top) >> unused : at_top >> unused);
  });
  return row_major;
}

}  // namespace hlofuse::launch
