// Code for the elementwise ops on a thread's lanes, with XLA's results at the edges. Each family has a file.
#pragma once

#include <span>
#include <string_view>

#include "hlofuse/emitters/ir/code.h"
#include "hlofuse/hlo/instruction.h"

namespace hlofuse::emit {

// Each operand has a value for each lane, and `type` is the last one's. Not for a map, nor for a bitcast-convert.
Values EmitElementwise(Builder& b, const Instruction& op, ElementType type, std::span<const Values> operands);
// An op without attributes. A unary one ignores `y`.
Value* EmitArithmetic(Builder& b, Opcode opcode, ElementType type, Value* x, Value* y);
Value* EmitConvert(Builder& b, Value* value, ElementType from, ElementType to);

// integer_ops.cc, for pred too.
Value* EmitIntegerOp(Builder& b, Opcode opcode, ElementType type, Value* x, Value* y);

// float_ops.cc, for f32 and f64.
Value* EmitFloatOp(Builder& b, Opcode opcode, Value* x, Value* y = nullptr);
// Calls libdevice's form of a function of the C library.
Value* CallMath(Builder& b, std::string_view name, llvm::ArrayRef<Value*> arguments);
// `type` is the one that the value was widened from.
Value* EmitReducePrecision(Builder& b, Value* value, ElementType type, int64_t exponent_bits, int64_t mantissa_bits);

// packed_floats.cc. The first two leave the other float types as they are. A narrow one is rounded from an f32 or an
// f64.
Values Widen(Builder& b, Values values, ElementType type);
Values Narrow(Builder& b, Values values, ElementType type);
Values EmitNarrowFloatOp(Builder& b, Opcode opcode, ElementType type, const Values& x, const Values& y);
Value* SelectBF16(Builder& b, Value* condition, Value* x, Value* y);

// narrow_floats.cc, between any narrow float and f32.
Value* WidenOne(Builder& b, Value* value, ElementType type);
Value* NarrowOne(Builder& b, Value* value, ElementType type);
// From f64. Keeps in the last bit whether anything was dropped, so that rounding again gives what rounding once would.
Value* RoundToOddFloat(Builder& b, Value* value);

// complex_ops.cc
Value* EmitComplexOp(Builder& b, Opcode opcode, Value* x, Value* y);
Value* MakeComplex(Builder& b, Value* real, Value* imaginary);

}  // namespace hlofuse::emit
