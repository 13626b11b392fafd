#include "hlofuse/emitters/libdevice.h"

#include <cstdlib>
#include <vector>

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include "hlofuse/emitters/ptx.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::emit {
namespace {

constexpr char kBelowToolkit[] = "/nvvm/libdevice/libdevice.10.bc";

std::string SearchForLibdevice() {
  std::vector<std::string> toolkits;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const char* value = std::getenv(variable)) toolkits.emplace_back(value);
  }
  toolkits.insert(toolkits.end(), {"/usr/local/cuda", "/usr/lib/cuda"});
  for (const std::string& each : toolkits) {
    if (llvm::sys::fs::exists(each + kBelowToolkit)) return each + kBelowToolkit;
  }
  return {};
}

}  // namespace

absl::Status Libdevice::Load() {
  if (path_.empty()) path_ = SearchForLibdevice();
  if (path_.empty())
    return absl::NotFoundError(
        Concat("libdevice was not found: set CUDA_HOME to a folder that has ", kBelowToolkit + 1));
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> file = llvm::MemoryBuffer::getFile(path_);
  if (!file) return absl::NotFoundError(Concat("cannot read libdevice at '", path_, "': ", file.getError().message()));
  bitcode_ = std::move(*file);
  return absl::OkStatus();
}

absl::Status Libdevice::Extract(const llvm::Function& declaration, llvm::TargetMachine& machine) {
  if (absl::Status status = bitcode_ == nullptr ? Load() : absl::OkStatus(); !status.ok()) return status;
  const std::string name = declaration.getName().str();
  const llvm::Module& kernel = *declaration.getParent();
  llvm::Expected<std::unique_ptr<llvm::Module>> library = llvm::getLazyBitcodeModule(*bitcode_, kernel.getContext());
  if (!library) return InvalidInput("'", path_, "' is not libdevice: ", llvm::toString(library.takeError()));
  auto module = std::make_unique<llvm::Module>(name, kernel.getContext());
  for (llvm::Module* each : {module.get(), library->get()}) {
    each->setTargetTriple(kernel.getTargetTriple());
    each->setDataLayout(kernel.getDataLayout());
  }
  module->getOrInsertFunction(name, declaration.getFunctionType());
  if (llvm::Linker::linkModules(*module, std::move(*library), llvm::Linker::LinkOnlyNeeded) ||
      module->getFunction(name)->isDeclaration())
    return InvalidInput("libdevice at '", path_, "' lacks ", name);
  for (llvm::GlobalValue& each : module->global_values()) {
    if (!each.isDeclaration())
      each.setLinkage(each.getName() == name ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage);
  }
  while (!module->named_metadata_empty()) module->eraseNamedMetadata(&*module->named_metadata_begin());
  // nvvm-reflect settles the library's questions about the GPU, and says that subnormal values are kept.
  RunPasses(*module, machine,
            "function(nvvm-reflect),always-inline,function(sroa,instsimplify,simplifycfg,early-cse),globaldce");
  functions_[name] = std::move(module);
  return absl::OkStatus();
}

absl::Status Libdevice::LinkInto(llvm::Module& module, llvm::TargetMachine& machine) {
  std::vector<std::string> names;
  for (const llvm::Function& each : module) {
    if (!each.isDeclaration() || each.isIntrinsic()) continue;
    if (functions_.contains(names.emplace_back(each.getName()))) continue;
    if (absl::Status status = Extract(each, machine); !status.ok()) return status;
  }
  for (const std::string& name : names) {
    if (llvm::Linker::linkModules(module, llvm::CloneModule(*functions_[name])))
      return absl::InternalError("cannot link " + name);
    llvm::Function& function = *module.getFunction(name);
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
  return absl::OkStatus();
}

}  // namespace hlofuse::emit
