// What the instructions of ir/instructions.h do, on the host. Those that a GPU approximates are exact here.
#pragma once

#include <cstdint>

namespace hlofuse::emit {

// `instruction` is a Ptx. The operands and the result are the bits of registers.
uint64_t RunTwin(uint32_t instruction, uint32_t x, uint32_t y, uint32_t z);

// For one of the values of an atomic add. Only one thread runs at a time.
void RunAtomicTwin(uint32_t instruction, char* address, uint32_t value);

}  // namespace hlofuse::emit
