// absl::StrCat for std::string_view too, which Debian's Abseil takes for a foreign type.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace hlofuse {

inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }

template <typename... Pieces>
std::string Concat(const Pieces&... pieces) {
  const auto adapt = []<typename Piece>(const Piece& piece) -> decltype(auto) {
    if constexpr (std::is_same_v<Piece, std::string_view>) {
      return ToAbsl(piece);
    } else {
      return (piece);
    }
  };
  return absl::StrCat(adapt(pieces)...);
}

template <typename... Pieces>
absl::Status InvalidInput(const Pieces&... pieces) {
  return absl::InvalidArgumentError(Concat(pieces...));
}

}  // namespace hlofuse
