#include "hlofuse/emitters/ir/gpu.h"

#include "llvm/IR/IntrinsicsNVPTX.h"

#include "hlofuse/emitters/ir/types.h"

namespace hlofuse::emit {

Value* ThreadNumber(Builder& b) {
  return b.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x, {}, {}, nullptr, "thread");
}
Value* BlockNumber(Builder& b) {
  return b.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}, {}, nullptr, "block");
}
void Barrier(Builder& b) { b.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, {}, {}); }
void Fence(Builder& b) { b.CreateIntrinsic(llvm::Intrinsic::nvvm_membar_gl, {}, {}); }

Value* Shuffle(Builder& b, Value* value, int64_t distance) {
  const auto shuffle_word = [&](Value* word) {
    return b.CreateIntrinsic(
        llvm::Intrinsic::nvvm_shfl_sync_bfly_i32, {},
        {b.getInt32(~0U), word, b.getInt32(static_cast<uint32_t>(distance)), b.getInt32(kWarpSize - 1)});
  };
  llvm::Type* type = value->getType();
  const auto bits = static_cast<unsigned>(type->getPrimitiveSizeInBits());
  if (bits <= 32) return b.CreateBitCast(b.CreateTrunc(shuffle_word(ToBits(b, value, 32)), b.getIntNTy(bits)), type);
  Value* words = b.CreateBitCast(value, llvm::FixedVectorType::get(b.getInt32Ty(), bits / 32));
  for (uint64_t at = 0; at < bits / 32; ++at)
    words = b.CreateInsertElement(words, shuffle_word(b.CreateExtractElement(words, at)), at);
  return b.CreateBitCast(words, type);
}

}  // namespace hlofuse::emit
