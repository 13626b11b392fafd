// Finds what the user names: an instruction of the input, a kernel, or FILE:LINE.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse::cli {

// An instruction of the fused module.
struct Place {
  InstructionRef instruction;
  InstructionRef launch;   // The kernel that computes it; outside all kernels, the instruction that made its value.
  bool is_output = false;  // Whether the launch writes it to memory.
};

struct Selection {
  std::vector<Place> places;          // Never empty. An instruction that was copied has several.
  std::vector<InstructionRef> named;  // The launches that bear the very name.
  bool is_line = false;
};

// Copies of an instruction get new names, and keep its place in the input's text.
using Offsets = absl::flat_hash_set<uint32_t>;

// Whether it does work of its own: it is no fusion, plumbing or view.
bool IsOperation(const Instruction& instruction);

class Lookup {
 public:
  // Both must outlive it.
  Lookup(const Module& original, const Module& fused);

  // The error for an unknown name offers the nearest known ones.
  absl::StatusOr<Selection> Find(std::string_view query) const;
  std::vector<Place> PlacesAt(const Offsets& offsets) const;

 private:
  std::vector<Place> PlacesWhere(absl::FunctionRef<bool(const Instruction&)> wanted) const;
  absl::StatusOr<Selection> FindName(std::string_view name) const;
  absl::StatusOr<Selection> FindLine(std::string_view file, int64_t line) const;
  absl::Status UnknownName(std::string_view name) const;
  absl::Status UnknownLine(std::string_view file, int64_t line) const;

  const Module& original_;
  const Module& fused_;
  std::vector<Place> places_;
};

}  // namespace hlofuse::cli
