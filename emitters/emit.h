// Lowers a module's kernels to LLVM IR or to PTX.
//
//   absl::StatusOr<Module> fused = Fuse(module, Target::Native(device));
//   absl::StatusOr<launch::Program> program = Emit(*fused, device);
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

#include "hlofuse/emitters/launch/program.h"
#include "hlofuse/fusion/device.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

enum class CodeFormat : uint8_t {
  kPtx,
  kLlvm,  // For NVPTX, unoptimised, and with libdevice's functions only declared. The host runner takes this.
};

struct EmitOptions {
  CodeFormat format = CodeFormat::kPtx;
  int threads = 1;
  // The path of libdevice.10.bc. If it is empty and a kernel needs it, CUDA_HOME and the usual places are searched.
  std::string libdevice = {};
  // Whether a kernel may take more than 48 KiB of shared memory. If one does, the manifest's format is 2.
  bool dynamic_shared_memory = false;
};

// A kernel for each fusion, and for each instruction outside one that an emitter takes. The module must be verified,
// and the device be NVIDIA's, from sm_75 on. The emitter follows from a fusion's body, whatever its kind says.
absl::StatusOr<launch::Program> Emit(const Module& module, const Device& device, const EmitOptions& options = {});

}  // namespace hlofuse
