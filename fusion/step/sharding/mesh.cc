#include "hlofuse/fusion/step/sharding/mesh.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::sharding {
namespace {

constexpr int64_t kMostDevices = 1 << 20;
constexpr size_t kMostAxes = 64;

// What stands between the first `open` and the next `close`; empty if either is missing.
std::string_view Between(std::string_view text, std::string_view open, std::string_view close) {
  const size_t start = text.find(open);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + open.size());
  const size_t end = text.find(close);
  return end == std::string_view::npos ? std::string_view() : text.substr(0, end);
}

// Zero unless the sizes are those of some devices.
int64_t CountOf(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t each : sizes) {
    if (each < 1 || each > kMostDevices / count) return 0;
    count *= each;
  }
  return count;
}

// At least one.
std::vector<std::string_view> Pieces(std::string_view text, std::string_view separator) {
  if (text.empty()) return {text};
  std::vector<std::string_view> pieces;
  for (const absl::string_view each : absl::StrSplit(ToAbsl(text), ToAbsl(separator)))
    pieces.emplace_back(each.data(), each.size());
  return pieces;
}

}  // namespace

Axes AllAxesOf(const Split& split) { return std::reduce(split.begin(), split.end(), Axes{0}, std::bit_or()); }

Mesh::Mesh(const Module& module) : meshes_(module.header().attributes.Text(AttributeKey::kFrontendAttributes)) {}

int64_t Mesh::SizeOf(Axes axes) const {
  int64_t size = 1;
  for (size_t at = 0; at < axes_.size(); ++at)
    size = std::min(size * ((axes >> at & 1) != 0 ? axes_[at].size : 1), kMostDevices);
  return size;
}

Axes Mesh::AxesOf(Axis axis) {
  Axes axes = 0;
  for (int64_t prime = 2; axis.size > 1; ++prime) {
    if (prime * prime > axis.size) prime = axis.size;
    for (; axis.size % prime == 0; axis.size /= prime, axis.stride *= prime) {
      const auto at = static_cast<size_t>(std::ranges::find(axes_, Axis{prime, axis.stride}) - axes_.begin());
      if (at == kMostAxes) return axes;
      if (at == axes_.size()) axes_.push_back({prime, axis.stride});
      axes |= Axes{1} << at;
    }
  }
  return axes;
}

// `devices=[4,2]<=[2,4]T(1,0)`: the ids in order, reshaped, transposed, and reshaped to the tiles. Ids that are listed
// one by one are taken to be in order.
std::optional<Split> Mesh::ReadOne(std::string_view text) {
  if (text.starts_with("unknown")) return std::nullopt;
  const std::vector<int64_t> tiles = NumbersIn(Between(text, "devices=[", "]"));
  const int64_t count = CountOf(tiles);
  std::vector<int64_t> sizes = NumbersIn(Between(text, "<=[", "]"));
  if (sizes.empty()) sizes = {count};
  if (count == 0 || CountOf(sizes) != count) return std::nullopt;
  device_count_ = std::max(device_count_, count);
  const std::vector<int64_t> order = NumbersIn(Between(text, "]T(", ")"));
  std::vector<Axis> rest;
  for (size_t at = 0; at < sizes.size(); ++at) {
    const size_t from = IsPermutation(order, sizes.size()) ? static_cast<size_t>(order[at]) : at;
    rest.push_back({sizes[from], CountOf(std::span(sizes).subspan(from + 1))});
  }
  Split split;
  for (int64_t tile : tiles) {
    Axes& axes = split.emplace_back();
    for (Axis& each : rest) {
      const int64_t taken = std::gcd(tile, each.size);
      tile /= taken;
      each.size /= taken;
      axes |= AxesOf({taken, each.stride * each.size});
    }
  }
  return split;
}

std::vector<std::optional<Split>> Mesh::Read(std::string_view sharding) {
  std::vector<std::optional<Split>> splits;
  const int leaf_depth = sharding.starts_with("{{") ? 2 : 1;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at < sharding.size(); ++at) {
    if (sharding[at] == '{' && ++depth == leaf_depth) start = at + 1;
    if (sharding[at] == '}' && depth-- == leaf_depth) splits.push_back(ReadOne(sharding.substr(start, at - start)));
  }
  return splits;
}

// The mesh reads `NAME = #sdy.mesh<["x"=2, "y"=4]>`.
Axes Mesh::AxesNamed(std::string_view mesh, std::string_view name) {
  const std::string meshes = absl::StrReplaceAll(ToAbsl(meshes_), {{"\\", ""}});
  std::vector<int64_t> sizes;  // From the named axis on.
  for (const std::string_view each : Pieces(Between(meshes, Concat(mesh, " = #sdy.mesh<["), "]"), ",")) {
    const std::vector<int64_t> numbers = NumbersIn(each);
    if (!numbers.empty() && (!sizes.empty() || Between(each, "\"", "\"") == name)) sizes.push_back(numbers.back());
  }
  if (sizes.empty() || CountOf(sizes) == 0) return 0;
  device_count_ = std::max(device_count_, CountOf(sizes));
  return AxesOf({sizes.front(), CountOf(std::span(sizes).subspan(1))});
}

// `#sdy.sharding_per_value<[<@mesh, [{"x"}, {}]>, ...]>`
std::vector<std::optional<Split>> Mesh::ReadNamed(const Instruction& instruction, std::string_view key) {
  const std::string text = absl::StrReplaceAll(
      ToAbsl(Between(instruction.attributes().Text(AttributeKey::kFrontendAttributes), key, ">]>")), {{"\\", ""}});
  std::vector<std::optional<Split>> splits;
  const std::vector<std::string_view> values = Pieces(text, "<@");
  for (const std::string_view value : std::span(values).subspan(1)) {
    Split split;
    const std::vector<std::string_view> dimensions = Pieces(Between(value, "[", "]"), "}");
    for (const std::string_view dimension : std::span(dimensions).first(dimensions.size() - 1)) {
      Axes& axes = split.emplace_back();
      const std::vector<std::string_view> words = Pieces(dimension, "\"");
      for (size_t at = 1; at < words.size(); at += 2) axes |= AxesNamed(value.substr(0, value.find(',')), words[at]);
    }
    splits.emplace_back(std::move(split));
  }
  return splits;
}

}  // namespace hlofuse::sharding
