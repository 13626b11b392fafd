#include "hlofuse/hlo/frontend_attributes.h"

#include <algorithm>
#include <string>

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {

void EraseFrontendAttributes(std::vector<Attribute>& attributes, Arena& arena,
                             absl::FunctionRef<bool(std::string_view)> unwanted) {
  const auto found = std::ranges::find(attributes, AttributeKey::kFrontendAttributes, &Attribute::key);
  if (found == attributes.end()) return;
  Scanner scanner(found->value_text());
  std::string kept;
  bool erased = false;
  scanner.Expect('{');
  scanner.ListUntil('}', [&] {
    const size_t start = scanner.NextOffset();
    const bool erase = unwanted(scanner.Word());
    scanner.Expect('=');
    scanner.AttributeValue();
    erased |= erase;
    if (!erase) kept += Concat(kept.empty() ? "" : ",", scanner.Since(start));
  });
  if (!erased || scanner.failed()) return;
  if (kept.empty()) {
    attributes.erase(found);
  } else {
    *found = {found->key(), arena.Copy(Concat(found->name(), "={", kept, "}"))};
  }
}

}  // namespace hlofuse
