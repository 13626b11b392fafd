// A kernel's plan becomes an LLVM module for NVPTX.
#pragma once

#include <memory>
#include <string>

#include "llvm/IR/Module.h"

#include "hlofuse/fusion/kernel_plan.h"

namespace hlofuse::emit {

// A GPU architecture as PTX names it.
struct Architecture {
  std::string name;         // `sm_90a`
  std::string ptx_version;  // `+ptx80`
};

// The plan must have its lowering. The module has one function, and declares those of libdevice that it calls.
std::unique_ptr<llvm::Module> EmitKernel(const KernelPlan& plan, const std::string& name,
                                         const Architecture& architecture, llvm::LLVMContext& context);

}  // namespace hlofuse::emit
