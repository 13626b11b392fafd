// Columns and figures for the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/terminal.h"

namespace hlofuse::cli {

std::string HumanBytes(double bytes);
// With one decimal.
std::string Tenths(double number);
std::string Whole(double number);
// `1 launch`, `2 launches`
std::string Counted(double count, std::string_view one, std::string_view several);
// `+12.5%`. From nothing to something it is `new`.
std::string Change(double from, double to);

// `Label    text`, and a line break. The text is made printable.
std::string LabelledLine(const Palette& palette, std::string_view label, std::string_view text);

// The text, made printable and broken into lines at its spaces. Lines after the first are indented.
std::string Paragraph(std::string_view text, size_t first_column = 0);

// Every cell is made printable.
class Table {
 public:
  // The first `numeric_columns` are set to the right.
  Table(size_t numeric_columns, std::vector<std::string> headings);

  void Add(std::vector<std::string> cells);
  // After a blank line. A column with nothing in it is left out.
  std::string Render(const Palette& palette) const;

 private:
  size_t numeric_columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace hlofuse::cli
