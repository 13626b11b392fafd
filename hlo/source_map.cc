#include "hlofuse/hlo/source_map.h"

#include <charconv>

#include "absl/strings/escaping.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

int64_t LeadingNumber(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// Visits the fields of `{key=value key="value"}`, up to the first that is malformed.
template <typename Visitor>
void ForEachField(std::string_view text, Visitor visit) {
  Scanner scanner(text);
  if (!scanner.Consume('{')) return;
  for (std::string_view key = scanner.Word(); !key.empty() && scanner.Consume('='); key = scanner.Word()) {
    const size_t start = scanner.NextOffset();
    if (scanner.Current() == '"') {
      scanner.SkipString();
    } else if (scanner.Current() == '{') {
      scanner.SkipBracketed();
    } else {
      scanner.Word();
    }
    visit(key, scanner.Since(start));
    scanner.Consume(',');
  }
}

// Visits the id and the rest of each row.
template <typename Visitor>
void ForEachRow(const Module& module, std::string_view title, Visitor visit) {
  for (const DebugTable& table : module.header().debug_tables) {
    if (table.title != title) continue;
    for (const std::string_view row : table.rows) {
      Scanner scanner(row);
      const int64_t id = scanner.Integer();
      visit(id, row.substr(scanner.NextOffset()));
    }
  }
}

}  // namespace

bool IsInstalled(std::string_view file) {
  return file.find("site-packages") != std::string_view::npos || file.find("dist-packages") != std::string_view::npos;
}

SourceMap::SourceMap(const Module& module) {
  absl::flat_hash_map<int64_t, std::string_view> files;
  absl::flat_hash_map<int64_t, std::string_view> functions;
  absl::flat_hash_map<int64_t, SourceLocation> locations;
  ForEachRow(module, "FileNames", [&](int64_t id, std::string_view text) { files[id] = Unquote(text); });
  ForEachRow(module, "FunctionNames", [&](int64_t id, std::string_view text) { functions[id] = Unquote(text); });
  ForEachRow(module, "FileLocations", [&](int64_t id, std::string_view text) {
    SourceLocation& location = locations[id];
    ForEachField(text, [&](std::string_view key, std::string_view value) {
      if (key == "file_name_id") location.file = files[LeadingNumber(value)];
      if (key == "function_name_id") location.function = functions[LeadingNumber(value)];
      if (key == "line") location.line = LeadingNumber(value);
    });
  });
  // XLA prints a parent's id one too high. The first frame has no parent, so it shows by how much.
  int64_t parent_bias = 0;
  ForEachRow(module, "StackFrames", [&](int64_t id, std::string_view text) {
    Frame frame;
    ForEachField(text, [&](std::string_view key, std::string_view value) {
      const int64_t number = LeadingNumber(value);
      if (key == "file_location_id") frame.location = locations[number];
      if (key != "parent_frame_id" || number <= 0) return;
      if (frames_.size() == 1) parent_bias = 1;
      if (const auto found = frames_by_id_.find(number - parent_bias); found != frames_by_id_.end())
        frame.caller = found->second;
    });
    frame.own = IsInstalled(frame.location.file) ? frames_[frame.caller].own : frames_.size();
    frames_by_id_[id] = frames_.size();
    frames_.push_back(frame);
  });
  calls_.Add({});
  for (size_t at = 1; at < module.call_sites().size(); ++at) {
    const CallSite& site = module.call_sites()[CallSiteId(at)];
    calls_.Add(Read(site.attributes, site.parent));
  }
}

std::string_view SourceMap::Unquote(std::string_view quoted) {
  if (quoted.size() < 2 || quoted.front() != '"') return {};
  const std::string_view text = quoted.substr(1, quoted.size() - 2);
  if (text.find('\\') == std::string_view::npos) return text;
  std::string& unescaped = unescaped_.emplace_back();
  return absl::CUnescape(ToAbsl(text), &unescaped) ? std::string_view(unescaped) : text;
}

SourceMap::Metadata SourceMap::Read(Attributes attributes, CallSiteId site) {
  Metadata metadata{.site = site};
  Provenance& provenance = metadata.provenance;
  ForEachField(attributes.Text(AttributeKey::kMetadata), [&](std::string_view key, std::string_view value) {
    if (key == "op_name") provenance.op_name = Unquote(value);
    if (key == "source_file") provenance.location.file = Unquote(value);
    if (key == "source_line") provenance.location.line = LeadingNumber(value);
    if (key != "stack_frame_id") return;
    if (const auto found = frames_by_id_.find(LeadingNumber(value)); found != frames_by_id_.end())
      metadata.frame = found->second;
  });
  if (const Frame& frame = frames_[metadata.frame]; metadata.frame != 0)
    provenance.location = frame.own != 0 ? frames_[frame.own].location : frame.location;
  const SourceLocation& call = calls_[site].provenance.location;
  if (!call.file.empty() && (provenance.location.file.empty() || IsInstalled(provenance.location.file)))
    provenance.location = call;
  return metadata;
}

Provenance SourceMap::Of(const Instruction& instruction) {
  return Read(instruction.attributes(), instruction.call_site()).provenance;
}

bool SourceMap::AnyFrame(const Instruction& instruction, absl::FunctionRef<bool(const SourceLocation&)> wanted) {
  constexpr int kMaxFrames = 1000;  // Python's own limit on recursion. It keeps a search of the module linear.
  Metadata metadata = Read(instruction.attributes(), instruction.call_site());
  for (int depth = 0; depth < kMaxFrames; ++depth, metadata = calls_[metadata.site]) {
    for (size_t at = metadata.frame; at != 0 && depth < kMaxFrames; ++depth, at = frames_[at].caller) {
      if (wanted(frames_[at].location)) return true;
    }
    if (wanted(metadata.provenance.location)) return true;
    if (metadata.site == kOutsideCalls) break;
  }
  return false;
}

}  // namespace hlofuse
