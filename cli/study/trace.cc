#include "cli/study/trace.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <set>
#include <system_error>
#include <tuple>

#include "absl/strings/numbers.h"
#include "nlohmann/json.hpp"

#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr const char* kWantedTrace = "give the .trace.json.gz that jax.profiler.trace wrote, or its folder";

// JAX names each run's folder by its time.
absl::StatusOr<std::string> LatestTraceUnder(const std::string& folder) {
  std::error_code error;
  std::set<std::tuple<std::filesystem::path, bool, std::filesystem::path>> found;
  for (std::filesystem::recursive_directory_iterator at(folder, error), end; at != end && !error; at.increment(error)) {
    const std::string name = at->path().filename().string();
    if (!name.starts_with('.') && (name.ends_with("trace.json.gz") || name.ends_with("trace.json")))
      found.emplace(at->path().parent_path(), !name.starts_with("perfetto"), at->path());
  }
  if (error) return absl::UnavailableError(Concat("cannot read '", Printable(folder), "': ", error.message()));
  if (found.empty()) return InvalidInput("the folder '", Printable(folder), "' holds no trace; ", kWantedTrace);
  return std::get<2>(*found.rbegin()).string();
}

// zlib passes a file that is not compressed through.
absl::StatusOr<std::string> ReadCompressed(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file)
    return absl::UnavailableError(
        Concat("cannot read '", Printable(path), "': ", std::generic_category().message(errno)));
  std::string text;
  std::array<char, 1 << 16> block{};
  for (int count = 0; (count = gzread(file.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<size_t>(count));
    if (text.size() > kMaxTextBytes)
      return InvalidInput("'", Printable(path), "' holds more than the limit of ", kMaxTextBytes,
                          " bytes; trace fewer steps");
  }
  int code = Z_OK;
  const char* message = gzerror(file.get(), &code);
  if (code != Z_OK) return InvalidInput("the trace is cut short or damaged: ", Printable(message));
  return text;
}

// Takes each event as it is parsed, so that the host's many events are never all in memory.
class EventCollector {
 public:
  using TraceJson = nlohmann::json;

  void Take(const TraceJson& event) {
    const auto arguments = event.find("args");
    if (arguments == event.end()) return;
    const std::pair stream(static_cast<int64_t>(Number(event, "pid")), static_cast<int64_t>(Number(event, "tid")));
    const std::string name = Text(event, "name");
    if (Text(event, "ph") == "M") {
      const std::string label = Text(*arguments, "name");
      if (name == "process_name" && label.find("/device:GPU:") != std::string::npos) gpus_.insert(stream.first);
      // The profiler's own lines, such as `XLA Ops`, repeat the kernels of the streams.
      if (name == "thread_name" && label.find("Stream") == std::string::npos) other_lines_.insert(stream);
    } else if (Text(event, "ph") == "X" && arguments->contains("hlo_op")) {
      events_.push_back({stream, Number(event, "ts"), Number(event, "dur"), name, Text(*arguments, "hlo_op"),
                         Text(*arguments, "hlo_module"), Text(*arguments, "program_id")});
    }
  }

  std::vector<TraceEvent> Finish() && {
    std::erase_if(events_, [&](const TraceEvent& each) {
      return !gpus_.contains(each.stream.first) || other_lines_.contains(each.stream);
    });
    std::ranges::sort(events_, {}, [](const TraceEvent& each) {
      return std::tie(each.stream, each.start_us, each.duration_us, each.op, each.kernel);
    });
    return std::move(events_);
  }

 private:
  static std::string Text(const TraceJson& object, const char* key) {
    const auto found = object.find(key);
    if (found == object.end()) return "";
    return found->is_string() ? found->get<std::string>() : found->is_number() ? found->dump() : "";
  }

  static double Number(const TraceJson& object, const char* key) {
    constexpr double kLargest = 1e18;
    const auto found = object.find(key);
    double number = 0;
    if (found != object.end() && found->is_number()) number = found->get<double>();
    if (found != object.end() && found->is_string() && !absl::SimpleAtod(found->get<std::string>(), &number)) return 0;
    return number > 0 ? std::min(number, kLargest) : 0;
  }

  std::set<int64_t> gpus_;
  std::set<std::pair<int64_t, int64_t>> other_lines_;
  std::vector<TraceEvent> events_;
};

}  // namespace

absl::StatusOr<Trace> ReadTrace(const std::string& path) {
  using TraceJson = nlohmann::json;
  std::error_code unknown;
  const absl::StatusOr<std::string> file = std::filesystem::is_directory(path, unknown) ? LatestTraceUnder(path) : path;
  if (!file.ok()) return file.status();
  const absl::StatusOr<std::string> text = ReadCompressed(*file);
  if (!text.ok()) return text.status();
  EventCollector collector;
  constexpr int kEventDepth = 2;  // In a list, in the whole.
  const auto keep = [&](int depth, TraceJson::parse_event_t what, const TraceJson& value) {
    if (what != TraceJson::parse_event_t::object_end || depth == 0 || depth > kEventDepth || !value.contains("ph"))
      return true;
    collector.Take(value);
    return false;
  };
  if (TraceJson::parse(*text, keep, /*allow_exceptions=*/false).is_discarded())
    return InvalidInput("'", Printable(*file), "' is not whole JSON in UTF-8; ", kWantedTrace);
  Trace trace{*file, std::move(collector).Finish()};
  if (trace.events.empty())
    return InvalidInput("'", Printable(*file),
                        "' shows no XLA op on a GPU; trace a step that runs on one, and wait "
                        "for its result inside jax.profiler.trace");
  return trace;
}

}  // namespace hlofuse::cli
