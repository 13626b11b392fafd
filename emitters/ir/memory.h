// Loads and stores, as wide as what is known of their indices allows.
#pragma once

#include <span>

#include "hlofuse/emitters/ir/code.h"
#include "hlofuse/hlo/element_type.h"

namespace hlofuse::emit {

// NVPTX's address spaces.
inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;

// An array in global or shared memory, aligned to 16 bytes. Of slots that share a byte, the first is the lowest.
struct MemRef {
  Value* start = nullptr;
  ElementType type = ElementType::kF32;
  int slot_bits = 32;
  bool is_read_only = false;
  bool is_volatile = false;  // Other blocks write it while this one runs.
  int64_t slot_count = 0;    // Of an input or a result.
};

Values Load(Code& code, const MemRef& memref, std::span<const Index> slots);
void Store(Code& code, const MemRef& memref, std::span<const Index> slots, std::span<Value* const> values);

// The slot must take whole bytes.
Value* AddressOf(Code& code, const MemRef& memref, Index slot);

bool HasAtomicFloatAdd(const Builder& b, const MemRef& memref);
// Into a result, as many at once as the GPU can.
void AddFloatsAtomically(Code& code, const MemRef& memref, std::span<const Index> slots,
                         std::span<Value* const> values);

// Replaces a slot's element by a function of it, whatever other threads do to it or to its neighbours meanwhile.
// It takes 64 bits at most.
void UpdateAtomically(Code& code, const MemRef& memref, Index slot, absl::FunctionRef<Value*(Value*)> update);

}  // namespace hlofuse::emit
