#include "cli/kernels/blueprints.h"

#include "cli/files.h"
#include "cli/input.h"
#include "hlofuse/emitters/compile.h"
#include "hlofuse/fusion/native/blueprint_text.h"

namespace hlofuse::cli {

absl::Status WriteBlueprints(const Options& options, bool dynamic_shared_memory) {
  const absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  if (absl::Status status = CheckCanPlanFor(input->target.device()); !status.ok()) return status;
  const absl::StatusOr<std::string> text =
      native::PrintBlueprints(input->module, emit::WithSharedMemory(input->target.device(), dynamic_shared_memory));
  if (!text.ok()) return text.status();
  PendingFiles files;
  const absl::Status status = files.Write(options.output, *text);
  return status.ok() ? files.Commit() : status;
}

}  // namespace hlofuse::cli
