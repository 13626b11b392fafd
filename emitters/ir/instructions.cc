#include "hlofuse/emitters/ir/instructions.h"

#include <string>

#include "llvm/IR/InlineAsm.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::emit {
namespace {

struct PtxForm {
  const char* operation;
  const char* types;
  char result;  // As a constraint of inline assembly.
  int least_capability = 0;
  int float_operations = 0;
};

// By Ptx.
constexpr PtxForm kPtxForms[] = {
    {"div.full", "f32", 'f', 0, 1},
    {"sqrt.approx", "f32", 'f', 0, 1},
    {"ex2.approx", "f32", 'f'},  // These two count with the multiplication that changes their base.
    {"lg2.approx", "f32", 'f'},
    {"cvt.rzi", "s32.f32", 'r'},
    {"cvt.rzi", "u32.f32", 'r'},
    {"prmt", "b32", 'r'},
    {"mul.wide", "s32", 'l'},
    {"cvt.rn", "f16x2.f32", 'r', 80},
    {"cvt.rn", "bf16x2.f32", 'r', 80},
    {"cvt.rn.satfinite", "e4m3x2.f32", 'h', 89},
    {"cvt.rn.satfinite", "e5m2x2.f32", 'h', 89},
    {"cvt.rn", "f16x2.e4m3x2", 'r', 89},
    {"fma.rn", "f16x2", 'r', 0, 2},
    {"fma.rn", "bf16x2", 'r', 80, 2},
    {"max.NaN", "f16x2", 'r', 80, 2},
    {"max.NaN", "bf16x2", 'r', 80, 2},
    {"min.NaN", "f16x2", 'r', 80, 2},
    {"min.NaN", "bf16x2", 'r', 80, 2},
    {"red.global.add.noftz", "f16", 0},
    {"red.global.add.noftz", "bf16", 0, 90},
    {"red.global.add.noftz", "f16x2", 0},
    {"red.global.add.noftz", "bf16x2", 0, 90},
    {"red.global.add", "f32", 0},
};
static_assert(std::size(kPtxForms) == static_cast<size_t>(Ptx::kAtomicAddF32s) + 1);

const PtxForm& FormOf(Ptx instruction) { return kPtxForms[static_cast<size_t>(instruction)]; }

std::string AssemblyOf(Ptx instruction, size_t operand_count) {
  const PtxForm& form = FormOf(instruction);
  const size_t listed = operand_count - (IsAtomicAdd(instruction) ? 1 : 0);
  std::string list = "$1";
  for (size_t number = 2; number <= listed; ++number) list += Concat(", $", number);
  if (!IsAtomicAdd(instruction)) return Concat(form.operation, ".", form.types, " $0, ", list, ";");
  return listed == 1 ? Concat(form.operation, ".", form.types, " [$0], $1;")
                     : Concat(form.operation, ".v", listed, ".", form.types, " [$0], {", list, "};");
}

char ConstraintOf(const llvm::Type& type) {
  return type.isPointerTy() ? 'l' : type.isFloatTy() ? 'f' : type.isIntegerTy(16) ? 'h' : 'r';
}

}  // namespace

int ComputeCapability(const Builder& b) {
  llvm::StringRef name = b.GetInsertBlock()->getParent()->getFnAttribute("target-cpu").getValueAsString();
  int capability = 0;
  if (name.consume_front("sm_")) name.consumeInteger(10, capability);
  return capability;
}

bool HasInstruction(const Builder& b, Ptx instruction) {
  return ComputeCapability(b) >= FormOf(instruction).least_capability;
}

Value* EmitPtx(Builder& b, Ptx instruction, llvm::ArrayRef<Value*> operands) {
  const char result = FormOf(instruction).result;
  const bool writes_memory = IsAtomicAdd(instruction);
  std::string constraints = writes_memory ? "" : std::string{'=', result, ','};
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* each : operands) constraints += {ConstraintOf(*types.emplace_back(each->getType())), ','};
  constraints.pop_back();
  llvm::Type* type = writes_memory   ? b.getVoidTy()
                     : result == 'f' ? b.getFloatTy()
                                     : b.getIntNTy(result == 'h'   ? 16
                                                   : result == 'l' ? 64
                                                                   : 32);
  llvm::CallInst* call =
      b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(type, types, false),
                                        AssemblyOf(instruction, operands.size()), constraints, writes_memory),
                   operands);
  // So that LLVM merges equal ones, and drops those that are not used.
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  if (!writes_memory) call->setDoesNotAccessMemory();
  return call;
}

std::optional<Ptx> PtxOf(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call == nullptr || !call->isInlineAsm()) return std::nullopt;
  const llvm::StringRef text = llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->getAsmString();
  for (size_t number = 0; number < std::size(kPtxForms); ++number) {
    const auto each = static_cast<Ptx>(number);
    if (text.starts_with(FormOf(each).operation) && text == AssemblyOf(each, call->arg_size())) return each;
  }
  return std::nullopt;
}

int FloatOperations(Ptx instruction) { return FormOf(instruction).float_operations; }

}  // namespace hlofuse::emit
