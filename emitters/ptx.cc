#include "hlofuse/emitters/ptx.h"

#include <mutex>

#include "llvm-c/Target.h"
#include "llvm-c/Transforms/PassBuilder.h"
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
  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  machine_->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile);
  passes.run(module);
  return std::string(ptx);
}

}  // namespace hlofuse::emit
