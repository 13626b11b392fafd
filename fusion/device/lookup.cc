// Finds a device by the name that a driver, JAX or a cloud gives it. Only whole names match: A10 is a prefix of A10G
// and of A100, and each is another GPU.
#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "hlofuse/fusion/device/catalogue.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"
#include "hlofuse/hlo/text/edit_distance.h"

namespace hlofuse {
namespace {

constexpr std::string_view kBrandWords[] = {"nvidia",   "tesla", "geforce",  "amd",
                                            "instinct", "intel", "graphics", "tpu"};
constexpr size_t kMaxSuggestions = 3;
constexpr size_t kMaxEditsToSuggest = 2;
constexpr size_t kMaxNameBytes = 120;  // Of those that are quoted or compared edit by edit.

struct Ambiguity {
  std::string_view spellings;
  std::string_view candidates;
};

constexpr Ambiguity kAmbiguities[] = {
    {"A100", "a100-sxm-40, a100-sxm-80 or a100-pcie-80"},
    {"A100 80GB", "a100-sxm-80 or a100-pcie-80"},
    {"A100 SXM|A100 SXM4", "a100-sxm-40 or a100-sxm-80"},
    {"H100|H100 80GB", "h100-sxm or h100-pcie"},
    {"MI200|MI250|gfx90a|MI250X/MI250|MI200 (MCM) OAM LC MBA HPE C2",
     "mi210, mi250x, or an MI250, which the catalogue lacks"},
    {"MI300|gfx942", "mi300x, or an MI300A, MI308X or MI325X, which the catalogue lacks"},
    {"MI350|gfx950", "mi350x or mi355x"},
    {"v5", "tpu-v5e or tpu-v5p"},
    {"RTX 6000", "a6000, rtx-pro-6000, or an RTX 6000 Ada, which the catalogue lacks"},
    {"PVC", "pvc-1100, or another product of that architecture"},
    {"BMG", "bmg-b580, or another product of that architecture"},
};

std::vector<std::string> NameWords(std::string_view name) {
  std::string text = absl::StrReplaceAll(absl::AsciiStrToLower(ToAbsl(name)), {{"(r)", " "}, {"(tm)", " "}});
  std::ranges::replace_if(text, [](unsigned char c) { return !absl::ascii_isalnum(c); }, ' ');
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

std::string StrictKey(std::string_view name) { return absl::StrJoin(NameWords(name), ""); }

std::string LooseKey(std::string_view name) {
  std::vector<std::string> words = NameWords(name);
  std::erase_if(words, [](const std::string& word) { return std::ranges::count(kBrandWords, word) > 0; });
  return absl::StrJoin(words, "");
}

std::vector<std::string> SplitSpellings(std::string_view spellings) {
  return absl::StrSplit(ToAbsl(spellings), '|', absl::SkipEmpty());
}

std::vector<std::string> SpellingsOf(const CatalogueEntry& entry) {
  std::vector<std::string> spellings = SplitSpellings(entry.spellings);
  spellings.push_back(entry.device.id);
  spellings.push_back(entry.device.name);
  return spellings;
}

// Either a device, or the candidates for an ambiguous name, or neither.
struct NameMatch {
  const Device* device = nullptr;
  std::string_view candidates = {};
};

NameMatch MatchName(std::span<const CatalogueEntry> catalogue, std::string_view name) {
  const auto find = [&](std::string (*key_of)(std::string_view)) -> const Device* {
    const std::string key = key_of(name);
    for (const CatalogueEntry& each : catalogue) {
      if (std::ranges::count(SpellingsOf(each), key, key_of) > 0) return &each.device;
    }
    return nullptr;
  };
  if (const Device* device = find(StrictKey)) return {device};
  const std::string key = LooseKey(name);
  for (const Ambiguity& each : kAmbiguities) {
    if (std::ranges::count(SplitSpellings(each.spellings), key, LooseKey) > 0) return {nullptr, each.candidates};
  }
  return {find(LooseKey)};
}

// `v5p-8` is eight of `v5p`. The same ending on a GPU's name is part of that name.
NameMatch MatchTpuSlice(std::span<const CatalogueEntry> catalogue, std::string_view name) {
  name = name.substr(0, name.find_last_not_of(" \t\r\n") + 1);
  const size_t dash = name.find_last_not_of("0123456789");
  if (dash == std::string_view::npos || name[dash] != '-') return {};
  const NameMatch match = MatchName(catalogue, name.substr(0, dash));
  const bool is_tpu =
      match.device != nullptr ? match.device->platform == Platform::kTpu : match.candidates.starts_with("tpu");
  return is_tpu ? match : NameMatch();
}

// The ids of the devices whose names are a few edits away, or are how this one starts.
std::vector<std::string> NearNames(std::span<const CatalogueEntry> catalogue, std::string_view name) {
  constexpr size_t kShortestStart = 4;  // `L4` or `v4` starts too many other things.
  const std::string wanted = LooseKey(name);
  std::vector<std::pair<size_t, const CatalogueEntry*>> near;  // Ties keep the catalogue's order.
  for (const CatalogueEntry& entry : catalogue) {
    size_t edits = kMaxEditsToSuggest + 1;
    for (const std::string& spelling : SpellingsOf(entry)) {
      const std::string key = LooseKey(spelling);
      const bool starts =
          std::min(key.size(), wanted.size()) >= kShortestStart && (wanted.starts_with(key) || key.starts_with(wanted));
      const size_t distance = starts ? 1 : EditDistance(wanted, key);
      if (2 * distance <= wanted.size()) edits = std::min(edits, distance);
    }
    if (edits <= kMaxEditsToSuggest) near.emplace_back(edits, &entry);
  }
  std::ranges::sort(near);
  std::vector<std::string> ids;
  for (size_t i = 0; i < std::min(near.size(), kMaxSuggestions); ++i) ids.push_back(near[i].second->device.id);
  return ids;
}

}  // namespace

absl::StatusOr<Device> FindDevice(std::string_view name) {
  const std::vector<CatalogueEntry> catalogue = Catalogue();
  for (const CatalogueEntry& each : catalogue) {
    if (each.device.id == name) return each.device;  // The usual case, without making any key.
  }
  // ROCm adds features to an architecture, as in `gfx90a:sramecc+:xnack-`.
  const std::string_view bare = StrictKey(name).starts_with("gfx") ? name.substr(0, name.find(':')) : name;
  NameMatch match = MatchName(catalogue, bare);
  if (match.device == nullptr && match.candidates.empty()) match = MatchTpuSlice(catalogue, bare);
  if (match.device != nullptr) return *match.device;

  const std::string shown = Printable(name.substr(0, kMaxNameBytes));
  if (!match.candidates.empty()) return InvalidInput("ambiguous device '", shown, "'; it could be ", match.candidates);
  std::vector<std::string> ids;
  for (const CatalogueEntry& each : catalogue) ids.push_back(each.device.id);
  std::string message = Concat("unknown device '", shown, "'; the known ones are ", absl::StrJoin(ids, ", "));
  const std::vector<std::string> near = NearNames(catalogue, shown);
  if (!near.empty()) message += Concat("\nDid you mean ", absl::StrJoin(near, " or "), "?");
  return absl::NotFoundError(message);
}

std::optional<Device> Identify(Device& device, std::string_view reported_name) {
  device.name = Printable(reported_name.substr(0, kMaxNameBytes));
  device.id = absl::StrJoin(NameWords(device.name), "-");
  if (device.id.empty()) device.id = device.name = Concat(Name(device.platform), "-gpu");
  absl::StatusOr<Device> known = FindDevice(reported_name);
  if (!known.ok() || known->platform != device.platform) return std::nullopt;
  device.id = known->id;
  return *std::move(known);
}

}  // namespace hlofuse
