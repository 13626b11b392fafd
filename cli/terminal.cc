#include "cli/terminal.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr std::chrono::milliseconds kPatience(300);  // A shorter wait is not noticed.
constexpr size_t kProgressColumns = 79;              // A line that wraps cannot be erased.
constexpr const char* kEraseLine = "\r\x1b[K";

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool IsTerminal(int descriptor) { return isatty(descriptor) != 0 && Environment("TERM") != "dumb"; }

}  // namespace

Palette::Palette(const std::string& output)
    : has_colours_(output == "-" && IsTerminal(STDOUT_FILENO) && Environment("NO_COLOR").empty()) {}

std::string Palette::Paint(std::string_view code, std::string_view text) const {
  return has_colours_ ? Concat("\x1b[", code, "m", text, "\x1b[0m") : std::string(text);
}

Progress::~Progress() {
  if (shown_) std::fputs(kEraseLine, stderr);
}

void Progress::Show(size_t done, std::string_view what) {
  if (std::chrono::steady_clock::now() - start_ < kPatience || !IsTerminal(STDERR_FILENO)) return;
  shown_ = true;
  const std::string line = Concat("reading ", done + 1, " of ", steps_, ": ", Printable(what));
  std::fprintf(stderr, "%s%s", kEraseLine, line.substr(0, kProgressColumns).c_str());
}

}  // namespace hlofuse::cli
