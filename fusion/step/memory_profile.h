// The device memory of a step as XLA's buffer assignment would lay it out: how much, when, and for what.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

enum class BufferRole : uint8_t {
  kArgument,
  kConstant,
  kResult,
  kLoopHistory,  // A loop fills it a slice at a time, as a scan does with its outputs and with what a gradient needs.
  kLoopState,
  kTemporary,
};

std::string_view Name(BufferRole role);

struct LiveBuffer {
  InstructionRef writer;  // For a loop's array, the instruction in its body that writes it.
  const Shape* shape;
  BufferRole role;
};

struct MemorySample {
  InstructionRef instruction;
  double live_bytes;
};

struct MemoryProfile {
  // What is allocated. That is more than is ever live by the results that are not written yet, and by gaps in the heap.
  double peak_bytes = 0;
  // In the order of the schedule, with one trip of each loop. It is empty if the buffers could not be followed, and the
  // peak is then EstimatePeakMemoryBytes.
  std::vector<MemorySample> timeline;
  size_t peak_sample = 0;
  std::vector<LiveBuffer> at_peak;  // The largest first.
};

// A module that is not scheduled is taken to run in the order in which it stands, with the copies that it lacks.
MemoryProfile ProfileMemory(const Module& module);

}  // namespace hlofuse
