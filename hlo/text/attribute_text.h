// Turns the attributes that the library understands from text into integers, and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/arena.h"
#include "hlofuse/hlo/attribute.h"
#include "hlofuse/hlo/opcode.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {

AttributeKey AttributeKeyNamed(std::string_view name);
// Likewise, but kOther where the name means something else, or nothing, on this opcode.
AttributeKey AttributeKeyOn(Opcode opcode, std::string_view name);

// Reads the value at the cursor into the integers that AttributeSyntax describes. Callees are the caller's to read.
void ReadAttributeValue(Scanner& scanner, AttributeSyntax syntax, std::vector<int64_t>& values);

// Makes an attribute, with its text, from the integers that AttributeSyntax describes.
Attribute MakeAttribute(AttributeKey key, std::span<const int64_t> values, Arena& arena);
Attribute MakeAttribute(AttributeKey key, int64_t value, Arena& arena);
Attribute MakeAttribute(AttributeKey key, ComputationId callee, Arena& arena);

// A copy in which the attribute `key` names another callee.
Attributes WithCallee(Attributes attributes, AttributeKey key, ComputationId callee, Arena& arena);

}  // namespace hlofuse
