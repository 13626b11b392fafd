#include "hlofuse/emitters/ptx.h"

#include <mutex>

#include "llvm-c/Target.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Error.h"

namespace hlofuse::emit {
namespace {

std::unique_ptr<llvm::TargetMachine> MakeMachine(const std::string& triple, const Architecture& architecture) {
  static std::once_flag once;  // LLVM's list of targets belongs to the process.
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  std::string error;
  llvm::TargetOptions options;
  // So that a value is the same in every kernel that computes it.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // A higher level doubles the time here. The emitters simplify indices and widen accesses, and ptxas does the rest.
  return std::unique_ptr<llvm::TargetMachine>(llvm::TargetRegistry::lookupTarget(triple, error)
                                                  ->createTargetMachine(triple, architecture.name,
                                                                        architecture.ptx_version, options, std::nullopt,
                                                                        std::nullopt, llvm::CodeGenOptLevel::None));
}

// The emitters widen what one op reads. Strided slices of an array each read a piece of the same vectors.
bool HasNarrowLoads(const llvm::Module& module) {
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& each : llvm::instructions(function)) {
      const auto* load = llvm::dyn_cast<llvm::LoadInst>(&each);
      if (load != nullptr && load->getAlign().value() > module.getDataLayout().getTypeStoreSize(load->getType()) &&
          llvm::isa<llvm::GetElementPtrInst>(load->getPointerOperand()) && !load->getPointerOperand()->hasOneUse()) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

// Through the C interface, since the headers of the other take longer to compile than all the emitters.
void RunPasses(llvm::Module& module, llvm::TargetMachine& machine, llvm::StringRef passes) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  llvm::cantFail(llvm::unwrap(LLVMRunPasses(llvm::wrap(&module), passes.str().c_str(),
                                            reinterpret_cast<LLVMTargetMachineRef>(&machine), options)));
  LLVMDisposePassBuilderOptions(options);
}

absl::StatusOr<std::string> PtxCompiler::Compile(llvm::Module& module) {
  if (machine_ == nullptr) machine_ = MakeMachine(module.getTargetTriple(), architecture_);
  if (absl::Status status = libdevice_.LinkInto(module, *machine_); !status.ok()) return status;
  RunPasses(module, *machine_, "always-inline,function(early-cse)");
  if (HasNarrowLoads(module)) RunPasses(module, *machine_, "function(load-store-vectorizer)");
  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  machine_->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile);
  passes.run(module);
  return std::string(ptx);
}

}  // namespace hlofuse::emit
