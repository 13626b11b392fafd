// A module's kernels, and all that it takes to launch them. docs/emitters.md describes its form on disk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/emitters/launch/array_layout.h"

namespace hlofuse::launch {

// A result whose buffer must be that of an input.
struct InPlace {
  size_t result = 0;
  size_t input = 0;
};

// Its arguments are pointers, aligned to 16 bytes: the inputs, the results, and the scratch memory if it has any.
struct KernelEntry {
  std::string instruction;
  std::string symbol;
  std::string file;
  std::string emitter;
  int64_t blocks = 1;
  int64_t threads = 1;
  int64_t shared_memory_bytes = 0;  // Static, so a launch asks for none.
  int64_t scratch_bytes = 0;        // Zero them before the first launch.
  size_t input_count = 0;
  size_t result_count = 0;
  std::vector<InPlace> in_place;
  // Estimates.
  double bytes = 0;
  double time_us = 0;
  // In place of the static. Above 48 KiB, a function's attribute must allow it before the launch.
  std::optional<int64_t> dynamic_shared_memory_bytes = std::nullopt;
};

inline constexpr int64_t kBufferAlignment = 16;

struct BufferEntry {
  int64_t bytes = 0;                      // A multiple of kBufferAlignment.
  std::string constant;                   // The file that it starts as, if any.
  std::optional<int64_t> constant_bytes;  // That file's size. Release 0.1 did not write it.
};

struct ArrayEntry {
  size_t buffer = 0;
  ArrayLayout layout;
};

struct Step {
  // An external step is a library call, a loop or the like, which is the caller's to carry out.
  enum class Kind : uint8_t { kLaunch, kCopy, kExternal };

  Kind kind = Kind::kLaunch;
  std::string instruction;
  std::string opcode;
  size_t kernel = 0;
  std::vector<size_t> inputs;  // Buffers.
  std::vector<size_t> results;
};

struct Manifest {
  std::string module;
  std::string device;
  std::string architecture;
  std::vector<KernelEntry> kernels;  // Those in loops and branches too.
  std::vector<BufferEntry> buffers;
  // Of the entry, with tuples flattened.
  std::vector<ArrayEntry> arguments;
  std::vector<ArrayEntry> results;
  std::vector<Step> steps;
};

struct Program {
  Manifest manifest;
  std::map<std::string, std::string> files;  // By the names in the manifest.
};

inline constexpr std::string_view kManifestFile = "manifest.json";

std::string ToJson(const Manifest& manifest);
// What it accepts refers only to its own kernels and buffers, and to files in its own folder.
absl::StatusOr<Manifest> ParseManifest(std::string_view json);

// Fails if a constant's file is missing, or has not the size that the manifest gives.
absl::Status CheckConstants(const Program& program);

}  // namespace hlofuse::launch
