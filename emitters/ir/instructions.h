// The PTX instructions that LLVM 19 does not select for us, written as inline assembly. Each has a twin in
// host/twins.cc.
#pragma once

#include <cstdint>
#include <optional>

#include "hlofuse/emitters/ir/code.h"

namespace hlofuse::emit {

// A pair is two narrow floats in one integer. An instruction that makes one from two f32 takes the high half first.
enum class Ptx : uint8_t {
  kDivide,
  kSquareRoot,
  kExp2,
  kLog2,
  kTruncateToS32,
  kTruncateToU32,
  kPermuteBytes,
  kMultiplyWide,
  kRoundToF16Pair,
  kRoundToBF16Pair,
  kSaturateToE4M3Pair,
  kSaturateToE5M2Pair,
  kE4M3PairToF16Pair,
  kFmaF16Pair,
  kFmaBF16Pair,
  kMaxF16Pair,
  kMaxBF16Pair,
  kMinF16Pair,
  kMinBF16Pair,
  // These take an address in global memory, and then the values to add there.
  kAtomicAddF16,
  kAtomicAddBF16,
  kAtomicAddF16Pairs,
  kAtomicAddBF16Pairs,
  kAtomicAddF32s,
};

constexpr bool IsAtomicAdd(Ptx instruction) { return instruction >= Ptx::kAtomicAddF16; }

// Of the GPU that the builder's function is for, as in 90 for sm_90.
int ComputeCapability(const Builder& b);
bool HasInstruction(const Builder& b, Ptx instruction);

Value* EmitPtx(Builder& b, Ptx instruction, llvm::ArrayRef<Value*> operands);

// Nothing unless EmitPtx could have made it.
std::optional<Ptx> PtxOf(const llvm::Instruction& instruction);
int FloatOperations(Ptx instruction);

}  // namespace hlofuse::emit
