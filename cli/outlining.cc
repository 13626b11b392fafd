#include "cli/outlining.h"

#include <algorithm>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {

void OutlineAndSayWhyNot(Module& module) {
  constexpr size_t kMaxNotes = 5;
  const std::vector<CallLeftInline> calls = OutlineCalls(module);
  std::string notes;
  for (const CallLeftInline& each : std::span(calls).first(std::min(calls.size(), kMaxNotes))) {
    notes += Concat("hlofuse: note: call '", each.call, "' of '", each.function, "' stays inline, since '",
                    each.between, "' lies outside it and runs in the middle of it\n");
  }
  if (calls.size() > kMaxNotes) notes += Concat("hlofuse: note: ", calls.size(), " calls stay inline in all\n");
  std::fputs(notes.c_str(), stderr);
}

}  // namespace hlofuse::cli
