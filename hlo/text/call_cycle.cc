#include "hlofuse/hlo/text/call_cycle.h"

#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

using CalleeNames = absl::flat_hash_map<std::string_view, std::vector<std::string_view>>;

void CollectCallees(std::string_view body, std::vector<std::string_view>& callees) {
  for (Scanner scanner(body); !scanner.AtEnd();) {
    const std::string_view word = scanner.Word();
    if (!word.empty() && Syntax(AttributeKeyNamed(word)) == AttributeSyntax::kCallees && scanner.Consume('=')) {
      const bool is_list = scanner.Consume('{');
      do {
        callees.push_back(scanner.Name());
      } while (is_list && scanner.Consume(','));
    } else if (word.empty() && scanner.Current() == '"') {
      scanner.SkipString();
    } else if (word.empty()) {
      scanner.MoveTo(scanner.offset() + 1);
    }
  }
}

// A computation is a name, perhaps a signature, and then braces that follow a space.
CalleeNames ReadCallGraph(std::string_view text, size_t from) {
  CalleeNames graph;
  Scanner scanner(text, from);
  while (!scanner.AtEnd()) {
    scanner.ConsumeWord("ENTRY");
    const std::string_view name = scanner.Name();
    const size_t open = text.find(" {", scanner.offset());
    if (open == std::string_view::npos) break;
    scanner.MoveTo(open + 1);
    scanner.SkipBracketed();
    CollectCallees(scanner.Since(open), graph[name]);
  }
  return graph;
}

}  // namespace

std::string DescribeCallCycle(std::string_view text, size_t first_computation, std::string_view caller,
                              std::string_view callee) {
  CalleeNames graph = ReadCallGraph(text, first_computation);
  absl::flat_hash_map<std::string_view, std::string_view> reached_from = {{callee, caller}};
  std::vector<std::string_view> queue = {callee};
  for (size_t next = 0; next < queue.size() && !reached_from.contains(caller); ++next) {
    for (const std::string_view each : graph[queue[next]]) {
      if (reached_from.emplace(each, queue[next]).second) queue.push_back(each);
    }
  }
  if (!reached_from.contains(caller)) return "";
  std::vector<std::string_view> path = {caller};
  while (path.back() != callee) path.push_back(reached_from[path.back()]);
  std::string cycle(caller);
  for (const std::string_view each : path | std::views::reverse) cycle += Concat(" -> ", each);
  return cycle;
}

}  // namespace hlofuse
