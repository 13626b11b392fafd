#include "cli/report/table.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kScreenColumns = 116;
constexpr size_t kLabelColumns = 9;
constexpr size_t kMostPaddedColumns = 48;  // One very long name should not widen every row.

}  // namespace

std::string HumanBytes(double bytes) {
  constexpr const char* kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 999.95 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1000;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

std::string Tenths(double number) { return absl::StrFormat("%.1f", number); }
std::string Whole(double number) { return absl::StrFormat("%.0f", number); }

std::string Counted(double count, std::string_view one, std::string_view several) {
  return Concat(Whole(count), " ", count == 1 ? one : several);
}

std::string Change(double from, double to) {
  if (from == 0) return to == 0 ? "+0.0%" : "new";
  return absl::StrFormat("%+.1f%%", 100 * (to - from) / from);
}

std::string LabelledLine(const Palette& palette, std::string_view label, std::string_view text) {
  const std::string padding(kLabelColumns - std::min(label.size(), kLabelColumns - 1), ' ');
  return Concat(label.empty() ? "" : palette.Strong(label), padding, Printable(text), "\n");
}

std::string Paragraph(std::string_view text, size_t first_column) {
  const std::string printable = Printable(text);
  std::string out;
  size_t column = first_column;
  for (const absl::string_view word : absl::StrSplit(printable, ' ', absl::SkipEmpty())) {
    const std::string_view gap = out.empty() ? "" : column + 1 + word.size() > kScreenColumns ? "\n    " : " ";
    column = (gap.size() > 1 ? gap.size() - 1 : column + gap.size()) + word.size();
    out += Concat(gap, word);
  }
  return out + "\n";
}

Table::Table(size_t numeric_columns, std::vector<std::string> headings) : numeric_columns_(numeric_columns) {
  Add(std::move(headings));
}

void Table::Add(std::vector<std::string> cells) {
  for (std::string& each : cells) each = Printable(each);
  rows_.push_back(std::move(cells));
}

std::string Table::Render(const Palette& palette) const {
  std::vector<size_t> widths(rows_.front().size());
  for (size_t column = 0; column < widths.size(); ++column) {
    for (const auto& row : rows_ | std::views::drop(1))
      widths[column] = std::max(widths[column], std::min(row[column].size(), kMostPaddedColumns));
    if (widths[column] > 0) widths[column] = std::max(widths[column], rows_.front()[column].size());
  }
  std::string out = "\n";
  for (const auto& row : rows_) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - std::min(widths[column], row[column].size()), ' ');
      line += column < numeric_columns_ ? Concat("  ", padding, row[column]) : Concat("  ", row[column], padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out += Concat(&row == &rows_.front() ? palette.Strong(line) : line, "\n");
  }
  return out;
}

}  // namespace hlofuse::cli
