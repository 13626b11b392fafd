// NVIDIA's maths library, which comes as LLVM bitcode.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"

namespace hlofuse::emit {

// Reading the library takes longer than compiling a kernel, so each function is taken out of it and optimised once.
class Libdevice {
 public:
  // With an empty path it is searched for.
  explicit Libdevice(std::string path) : path_(std::move(path)) {}

  // Defines the functions that the module declares, to be inlined. All modules must share a context.
  absl::Status LinkInto(llvm::Module& module, llvm::TargetMachine& machine);

 private:
  absl::Status Load();
  absl::Status Extract(const llvm::Function& declaration, llvm::TargetMachine& machine);

  std::string path_;
  std::unique_ptr<llvm::MemoryBuffer> bitcode_;
  std::map<std::string, std::unique_ptr<llvm::Module>, std::less<>> functions_;
};

}  // namespace hlofuse::emit
