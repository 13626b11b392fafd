// A kernel's plan becomes an LLVM module for NVPTX.
#pragma once

#include <memory>

#include "llvm/IR/Module.h"

#include "hlofuse/emitters/compile.h"

namespace hlofuse::emit {

// The module has one function, and declares those of libdevice that it calls.
std::unique_ptr<llvm::Module> EmitKernel(const KernelSource& kernel, const Architecture& architecture,
                                         llvm::LLVMContext& context);

}  // namespace hlofuse::emit
