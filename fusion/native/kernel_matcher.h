// Applies the matcher to a module's fusions and single instructions.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/native/match.h"

namespace hlofuse::native {

// What a fusion's backend config calls these emitters. The name of the kernel's kind follows.
inline constexpr std::string_view kBackendKindPrefix = "__hlofuse_";

bool IsNativeFusion(const Instruction& instruction);
// Whether it is a custom fusion that Triton, cuDNN or the like will lower.
bool IsForeignFusion(const Instruction& instruction);

// The module and the device must outlive it.
class KernelMatcher {
 public:
  KernelMatcher(const Module& module, const Device& device)
      : device_(device), costs_(module, device, Emitters::kNative), body_(module) {}

  // Fills in body().
  Verdict Read(InstructionView kernel) { return ReadKernel(kernel, costs_, body_, culprit_); }
  const Body& body() const { return body_; }

  Verdict Match(InstructionView kernel, Matched& matched);
  // Likewise, but the plan has its lowering, and a refusal is put into words.
  absl::Status Lower(InstructionView kernel, Matched& matched);

 private:
  void ReadCallees(const Body& body, Lowering& lowering);

  const Device& device_;
  OpCosts costs_;
  Body body_;
  InstructionRef culprit_;
};

}  // namespace hlofuse::native
