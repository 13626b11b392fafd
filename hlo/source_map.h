// Where in the user's program an instruction came from, by its metadata and the module's stack frame tables.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// The text is the user's own, without its escapes, and may hold any bytes.
struct SourceLocation {
  std::string_view file;  // Empty if unknown.
  int64_t line = 0;
  std::string_view function;

  friend bool operator==(const SourceLocation&, const SourceLocation&) = default;
};

// Whether the file is part of an installed package, and so not the user's own.
bool IsInstalled(std::string_view file);

struct Provenance {
  // The innermost frame that is not in an installed package, if there is one. JAX gives none to the ops inside its own
  // functions, such as softmax, so an inlined op's stack goes on with those of its calls.
  SourceLocation location;
  std::string_view op_name;
};

// Metadata is only a hint, so what is missing or malformed reads as unknown. Must not outlive its module, and nor may
// the text that it returns outlive it.
class SourceMap {
 public:
  explicit SourceMap(const Module& module);

  Provenance Of(const Instruction& instruction);
  // Whether any frame of the instruction's stack is the wanted one.
  bool AnyFrame(const Instruction& instruction, absl::FunctionRef<bool(const SourceLocation&)> wanted);

 private:
  struct Frame {
    SourceLocation location;
    size_t caller = 0;  // Indices of frames. The first stands for none.
    size_t own = 0;
  };
  struct Metadata {
    Provenance provenance;
    size_t frame = 0;
    CallSiteId site = kOutsideCalls;  // The next call out.
  };

  Metadata Read(Attributes attributes, CallSiteId site);
  std::string_view Unquote(std::string_view quoted);

  std::vector<Frame> frames_{1};
  absl::flat_hash_map<int64_t, size_t> frames_by_id_;
  IdVector<CallSiteId, Metadata> calls_;
  std::deque<std::string> unescaped_;
};

}  // namespace hlofuse
