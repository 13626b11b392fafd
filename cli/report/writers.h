// Finds the launches whose results another reads, through tuples, loops, branches and calls.
#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "hlofuse/hlo/module.h"

namespace hlofuse::cli {

class WriterFinder {
 public:
  // The module must outlive it.
  explicit WriterFinder(const Module& module);

  // Each once. An async op goes by its start.
  std::vector<InstructionRef> WritersFor(InstructionRef reader) const;

 private:
  // An array of a value: the indices into its tuples, the outermost last.
  using Part = std::pair<InstructionRef, std::vector<size_t>>;

  // The places that it is handed on from.
  void AddOrigins(const Part& part, std::vector<Part>& origins) const;

  const Module& module_;
  std::multimap<InstructionRef, InstructionRef> arguments_;  // What each parameter is given.
};

}  // namespace hlofuse::cli
