// Elementwise ops on single elements, with XLA's results at the edges.
#pragma once

#include <optional>
#include <span>

#include "hlofuse/hlo/element.h"

namespace hlofuse {

// `operand_type` is the last operand's. Nothing if the op is not defined on that type.
std::optional<Element> ApplyElementwise(const Instruction& op, ElementType operand_type,
                                        std::span<const Element> operands);

Element ConvertElement(Element element, ElementType from, ElementType to);

}  // namespace hlofuse
