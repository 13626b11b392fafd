// HLO as users hold it: saved on Windows, copied out of a log or a chat, or not HLO at all.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hlofuse {

// Removes a byte-order mark, carriage returns, log prefixes, and all that is outside a Markdown fence. Every line
// keeps its number.
void RemoveWrapping(std::string& text);

// If the text is in a format that is often mistaken for HLO text: its name, and how to get HLO text instead.
std::optional<std::string_view> DescribeForeignFormat(std::string_view text);

}  // namespace hlofuse
