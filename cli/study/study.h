// The kernels that `analyze`, `why` and `diff` talk about, and how they came from what the user gave.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "hlofuse/fusion/step/step.h"

namespace hlofuse::cli {

// Over all runs.
struct Totals {
  size_t kernels = 0;
  size_t library_calls = 0;
  double launches = 0;
  double bytes = 0;
  double time_us = 0;
  double launching_us = 0;  // Of that time.
  // The four figures above are of kernels alone. Of a group, this is the time of its kernels and its calls.
  double step_us = 0;
  double fusible_us = 0;  // Of the kernels that hold no product or sort. It is set only for a whole module.

  void Add(const Kernel& kernel);
  void Add(const LibraryCall& call);
};

Totals AddUp(const KernelList& list, const StepEstimate& step);
Totals TotalsOf(const Module& module, const Target& target);
inline double TotalUs(const Kernel& kernel) { return kernel.runs * kernel.cost.time_us(); }
void SortCostliestFirst(std::vector<const Kernel*>& kernels);

// The same program under another plan or on another device.
struct Alternative {
  std::string label;
  Totals totals;
};

// One module of a dump folder.
struct FolderEntry {
  std::string name;
  std::string file;
  std::optional<Totals> totals;  // Missing if it could not be read.
  std::string error;
  bool taken = false;
};

struct Study {
  Module original;  // As it was read.
  Module module;    // With its kernels formed.
  Target target;
  Stage stage;
  bool planned = false;  // Whether the kernels are hlofuse's, and not the input's own.
  KernelList list = {};
  StepEstimate step = {};
  PlanOptions planning = {};
  std::vector<NamedPair> forbidden = {};  // By their names in `module`.
  std::vector<Alternative> alternatives = {};
  std::vector<FolderEntry> folder = {};
  std::vector<std::string> notes = {};  // What was taken, and what could not be done.

  // Sets the list and the step from the module.
  void Price();
  Totals totals() const { return AddUp(list, step); }
};

// From a file or a dump folder. A module that is not optimized is fused.
absl::StatusOr<Study> LoadStudy(const Options& options);

// Such as `jit_f (pre-fusion, fused by hlofuse)`.
std::string DescribeModule(const Study& study);

}  // namespace hlofuse::cli
