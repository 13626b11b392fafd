// HLO's opcodes, and what is known of each from the opcode alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hlofuse {

enum class Opcode : uint8_t {
#define HLOFUSE_OPCODE(enumerator, spelling, arity, category, types) enumerator,
#include "hlofuse/hlo/opcode.def"
#undef HLOFUSE_OPCODE
};

enum class OpCategory : uint8_t {
  kElementwise,  // Each result element comes from the operands' elements at the same index.
  kIndexing,     // Moves or combines elements in a way that a fused kernel can follow.
  kPlumbing,     // Names or groups values, and launches nothing.
  kControl,      // Runs another computation.
  kLibrary,      // A kernel or library call of its own.
  kCollective,
  kAsync,
  kEffect,  // Has a side effect whatever its attributes say.
};

// The element types that an op takes.
enum class OperandTypes : uint8_t { kAny, kInexact, kReal, kInteger, kBits };

inline constexpr int kVariadic = -1;

struct OpcodeInfo {
  std::string_view name;
  int arity;
  OpCategory category;
  OperandTypes types;
};

inline constexpr OpcodeInfo kOpcodes[] = {
#define HLOFUSE_OPCODE(enumerator, spelling, arity, category, types) \
  {spelling, arity, OpCategory::category, OperandTypes::types},
#include "hlofuse/hlo/opcode.def"
#undef HLOFUSE_OPCODE
};

constexpr const OpcodeInfo& Info(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }
constexpr std::string_view Name(Opcode opcode) { return Info(opcode).name; }
constexpr OpCategory Category(Opcode opcode) { return Info(opcode).category; }

// False for the ops that the verifier forbids to name a computation, so that walks can skip their attributes.
constexpr bool MayHaveCallees(Opcode opcode) {
  const OpCategory category = Category(opcode);
  return (category != OpCategory::kElementwise && category != OpCategory::kIndexing &&
          category != OpCategory::kPlumbing) ||
         opcode == Opcode::kMap || opcode == Opcode::kReduce || opcode == Opcode::kReduceWindow ||
         opcode == Opcode::kScatter;
}

std::optional<Opcode> OpcodeNamed(std::string_view name);

}  // namespace hlofuse
