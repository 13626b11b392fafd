// From a kernel's LLVM module to its PTX.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

#include "hlofuse/emitters/kernel/kernel.h"
#include "hlofuse/emitters/libdevice.h"

namespace hlofuse::emit {

// For one thread, and for modules of one context, which must outlive it.
class PtxCompiler {
 public:
  PtxCompiler(Architecture architecture, std::string libdevice)
      : architecture_(std::move(architecture)), libdevice_(std::move(libdevice)) {}

  // Changes the module.
  absl::StatusOr<std::string> Compile(llvm::Module& module);

 private:
  Architecture architecture_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  Libdevice libdevice_;
};

// The passes are written as for `opt -passes`.
void RunPasses(llvm::Module& module, llvm::TargetMachine& machine, llvm::StringRef passes);

}  // namespace hlofuse::emit
