// Applies the matcher to a module's fusions and single instructions.
#pragma once

#include "absl/status/statusor.h"

#include "hlofuse/fusion/native/match.h"

namespace hlofuse::native {

// The module and the device must outlive it.
class KernelMatcher {
 public:
  KernelMatcher(const Module& module, const Device& device)
      : device_(device), costs_(module, device, Emitters::kNative), body_(module) {}

  // Fills in body().
  Verdict Read(InstructionView kernel) { return ReadKernel(kernel, costs_, body_, culprit_); }
  const Body& body() const { return body_; }

  // A lone op that no emitter takes, such as a general gather, is left to the caller as a library call is.
  bool NeedsKernel(InstructionView instruction);

  Verdict Match(InstructionView kernel, Matched& matched);
  // Likewise for the body of a fusion that is yet to be written.
  Verdict Match(ComputationId body, Matched& matched);
  // Likewise, but the plan has its lowering, and a refusal is put into words.
  absl::Status Lower(InstructionView kernel, Matched& matched);
  // Gives the plan of an accepted body its lowering, which takes the blueprint.
  std::shared_ptr<Lowering> AddLowering(const Body& body, Matched& matched);

 private:
  void ReadCallees(const Body& body, Lowering& lowering);

  const Device& device_;
  OpCosts costs_;
  Body body_;
  InstructionRef culprit_;
};

}  // namespace hlofuse::native
