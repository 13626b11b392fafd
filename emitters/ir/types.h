// How an element is held in a register.
//
// pred is i1, an integer has its own width, and a complex number is a vector of two. A float narrower than f32 is an
// integer that holds its bits, and is widened for each operation.
#pragma once

#include "hlofuse/emitters/ir/code.h"
#include "hlofuse/hlo/element.h"

namespace hlofuse::emit {

llvm::Type* RegisterType(Builder& b, ElementType type);
Value* ConstantOf(Builder& b, ElementType type, Element element);

// To and from an integer of any width, whose low bits are the element's.
Value* ToBits(Builder& b, Value* value, int bits);
Value* FromBits(Builder& b, Value* bits, ElementType type);

}  // namespace hlofuse::emit
