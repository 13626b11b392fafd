#include "hlofuse/hlo/opcode.h"

#include "hlofuse/hlo/text/keyword_table.h"

namespace hlofuse {

std::optional<Opcode> OpcodeNamed(std::string_view name) {
  static constexpr KeywordTable<Opcode> kByName(kOpcodes);
  return kByName.Find(name);
}

}  // namespace hlofuse
