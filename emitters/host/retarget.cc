#include "hlofuse/emitters/host/retarget.h"

#include <cmath>
#include <vector>

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

#include "hlofuse/emitters/host/twins.h"
#include "hlofuse/emitters/ir/instructions.h"
#include "hlofuse/emitters/ir/memory.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/kernel/block.h"
#include "hlofuse/hlo/element.h"

namespace hlofuse::emit {
namespace {

// The C library has neither of these.
template <typename Float>
Float ReciprocalRoot(Float value) {
  return 1 / std::sqrt(value);
}
uint32_t RoundToBFloat(float value) { return static_cast<uint32_t>(FromDouble(ElementType::kBF16, value).bits); }

class Retargeter {
 public:
  Retargeter(llvm::Module& module, const HostRuntime& runtime)
      : module_(module), runtime_(runtime), b_(module.getContext()) {}

  absl::StatusOr<bool> Run(llvm::Function& kernel) {
    std::vector<llvm::Instruction*> instructions;
    for (llvm::Instruction& each : llvm::instructions(kernel)) instructions.push_back(&each);
    if (runtime_.meter.is_counting()) {
      for (llvm::BasicBlock& each : kernel) CountOperations(each);
    }
    for (llvm::Instruction* each : instructions) MeterAccess(*each);
    for (llvm::Instruction* each : instructions) {
      b_.SetInsertPoint(each);
      if (const auto* call = llvm::dyn_cast<llvm::CallInst>(each);
          call != nullptr && call->isInlineAsm() && !PtxOf(*call))
        return absl::UnimplementedError("the host has no twin of some inline assembly");
      if (Value* replacement = ReplacementFor(*each)) {
        each->replaceAllUsesWith(replacement);
        each->eraseFromParent();
      }
    }
    if (llvm::GlobalVariable* shared = module_.getNamedGlobal(kSharedMemoryName)) {
      shared->replaceAllUsesWith(Address(runtime_.shared.data(), kSharedSpace));
      shared->eraseFromParent();
    }
    for (llvm::Function& each : module_) {
      llvm::StringRef name = each.getName();
      if (name.starts_with("llvm.nvvm.") && !each.use_empty())
        return absl::UnimplementedError("the host has nothing for " + name.str());
      if (name.consume_front("__nv_")) each.setName(name.str());
    }
    AddEntry(kernel);
    return sites_ > 0;
  }

 private:
  template <typename Pointee>
  llvm::Constant* Address(Pointee* pointer, unsigned space = 0) {
    return llvm::ConstantExpr::getIntToPtr(b_.getInt64(reinterpret_cast<uintptr_t>(pointer)), b_.getPtrTy(space));
  }

  template <typename Function>
  Value* Call(Function* function, llvm::Type* result, llvm::ArrayRef<Value*> arguments) {
    llvm::SmallVector<llvm::Type*> parameters;
    for (Value* each : arguments) parameters.push_back(each->getType());
    return b_.CreateCall(llvm::FunctionType::get(result, parameters, false), Address(function), arguments);
  }

  Value* CallTwin(Ptx instruction, const llvm::CallInst& call) {
    Value* number = b_.getInt32(static_cast<uint32_t>(instruction));
    if (IsAtomicAdd(instruction)) {
      Value* last = nullptr;
      for (unsigned at = 1; at < call.arg_size(); ++at) {
        Value* address = b_.CreateConstGEP1_64(call.getArgOperand(at)->getType(), call.getArgOperand(0), at - 1);
        last = Call(RunAtomicTwin, b_.getVoidTy(), {number, address, ToBits(b_, call.getArgOperand(at), 32)});
      }
      return last;
    }
    llvm::SmallVector<Value*> arguments = {number};
    for (Value* each : call.args()) arguments.push_back(ToBits(b_, each, 32));
    arguments.resize(4, b_.getInt32(0));
    const auto bits = static_cast<int>(call.getType()->getPrimitiveSizeInBits());
    return b_.CreateBitCast(ToBits(b_, Call(RunTwin, b_.getInt64Ty(), arguments), bits), call.getType());
  }

  Value* ReplacementFor(llvm::Instruction& instruction) {
    if (const std::optional<Ptx> ptx = PtxOf(instruction))
      return CallTwin(*ptx, llvm::cast<llvm::CallInst>(instruction));
    llvm::Type* type = instruction.getType();
    if (llvm::isa<llvm::FPTruncInst>(instruction) && type->isBFloatTy())
      return b_.CreateBitCast(
          b_.CreateTrunc(Call(RoundToBFloat, b_.getInt32Ty(), instruction.getOperand(0)), b_.getInt16Ty()), type);
    // With the two casts gone, no bfloat is left for the host to hold.
    if (auto* inner = llvm::isa<llvm::BitCastInst>(instruction)
                          ? llvm::dyn_cast<llvm::BitCastInst>(instruction.getOperand(0))
                          : nullptr)
      return inner->getType()->isBFloatTy() ? inner->getOperand(0) : nullptr;
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (call == nullptr || call->getCalledFunction() == nullptr) return nullptr;
    if (call->getCalledFunction()->getName().starts_with("__nv_rsqrt"))
      return type->isFloatTy() ? Call(ReciprocalRoot<float>, type, call->getOperand(0))
                               : Call(ReciprocalRoot<double>, type, call->getOperand(0));
    switch (call->getIntrinsicID()) {
      case llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x:
        return b_.CreateLoad(type, Address(&runtime_.threads.position().thread));
      case llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
        return b_.CreateLoad(type, Address(&runtime_.threads.position().block));
      case llvm::Intrinsic::nvvm_barrier0:
        return Call(HostThreads::Barrier, type, {Address(&runtime_.threads), b_.getInt32(++sites_)});
      case llvm::Intrinsic::nvvm_shfl_sync_bfly_i32:
        return Call(HostThreads::Shuffle, type,
                    {Address(&runtime_.threads), b_.getInt32(++sites_), call->getOperand(1), call->getOperand(2)});
      case llvm::Intrinsic::nvvm_membar_gl:
        return b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
      default:
        return nullptr;
    }
  }

  void CountOperations(llvm::BasicBlock& block) {
    int count = 0;
    for (const llvm::Instruction& each : block) {
      if (const std::optional<Ptx> ptx = PtxOf(each)) {
        count += FloatOperations(*ptx);
      } else if (each.getType()->isFloatingPointTy() &&
                 llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CallInst>(each)) {
        ++count;
      }
    }
    b_.SetInsertPoint(block.getTerminator());
    Value* total = Address(&runtime_.meter.counts().float_operations);
    b_.CreateStore(b_.CreateAdd(b_.CreateLoad(b_.getInt64Ty(), total), b_.getInt64(static_cast<uint64_t>(count))),
                   total);
  }

  void MeterAccess(llvm::Instruction& access) {
    const std::optional<Ptx> ptx = PtxOf(access);
    if (ptx ? !IsAtomicAdd(*ptx)
            : !llvm::isa<llvm::LoadInst, llvm::StoreInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(access))
      return;
    const bool is_load = llvm::isa<llvm::LoadInst>(access);
    const unsigned position = llvm::isa<llvm::StoreInst>(access) ? 1 : 0;
    Value* address = access.getOperand(position);
    llvm::Type* moved = is_load ? access.getType() : access.getOperand(1 - position)->getType();
    const unsigned count = ptx ? llvm::cast<llvm::CallInst>(access).arg_size() - 1 : 1;
    const bool is_shared = address->getType()->getPointerAddressSpace() == kSharedSpace;
    Value* array = llvm::getUnderlyingObject(address, /*MaxLookup=*/0);
    const uint32_t site = runtime_.meter.AddSite(
        {static_cast<uint32_t>(moved->getPrimitiveSizeInBits() / 8) * count, BytesOf(*array), is_shared, !is_load});
    b_.SetInsertPoint(&access);
    access.setOperand(position, Call(AccessMeter::Access, address->getType(),
                                     {Address(&runtime_.meter), b_.getInt32(site), array, address}));
  }

  // Zero for what is neither an argument nor a variable, so that no access to it passes.
  size_t BytesOf(const Value& array) const {
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(&array))
      return runtime_.buffers[argument->getArgNo()].size();
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&array);
    if (variable == nullptr) return 0;
    return variable->getName() == kSharedMemoryName
               ? runtime_.shared.size()
               : module_.getDataLayout().getTypeAllocSize(variable->getValueType()).getFixedValue();
  }

  void AddEntry(llvm::Function& kernel) {
    kernel.setAttributes({});
    llvm::Function* entry = llvm::Function::Create(llvm::FunctionType::get(b_.getVoidTy(), {b_.getPtrTy()}, false),
                                                   llvm::Function::ExternalLinkage, kHostEntry, module_);
    b_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", entry));
    std::vector<Value*> arguments;
    for (const llvm::Argument& each : kernel.args())
      arguments.push_back(
          b_.CreateLoad(each.getType(), b_.CreateConstGEP1_64(each.getType(), entry->getArg(0), each.getArgNo())));
    b_.CreateCall(&kernel, arguments);
    b_.CreateRetVoid();
  }

  llvm::Module& module_;
  const HostRuntime& runtime_;
  Builder b_;
  uint32_t sites_ = 0;
};

}  // namespace

absl::StatusOr<bool> RetargetToHost(llvm::Module& module, llvm::Function& kernel, const HostRuntime& runtime) {
  return Retargeter(module, runtime).Run(kernel);
}

}  // namespace hlofuse::emit
