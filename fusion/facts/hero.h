// A hero is the instruction that decides how a kernel's threads map to elements. These are the rules on heroes that
// the predicates and the matchers share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/tiling.h"
#include "hlofuse/fusion/verdict.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// An unnested reduce, a tiled transpose, or a concatenate of few operands.
struct Hero {
  Emitter emitter = Emitter::kLoop;
  bool race_free = true;
  const Shape* operand = nullptr;  // Of a concatenate, the largest.
  int64_t shared_memory_bytes = 0;
  ReductionDimensions reduction = {};
  TransposeDescription transpose = {};
};

std::optional<Hero> AsHero(InstructionView instruction, const Device& device);

// One result of a kernel.
struct Output {
  const Instruction* root = nullptr;
  const Hero* hero = nullptr;  // Null if it has none. A reduce with an epilogue counts only if it is race-free.

  bool has(Emitter emitter) const { return hero != nullptr && hero->emitter == emitter; }
  bool is_tiled() const { return has(Emitter::kReduction) || has(Emitter::kTranspose); }
  // What the threads run over.
  const Shape& loop_shape() const { return is_tiled() ? *hero->operand : root->shape(); }
};

// The emitter that XLA gives a fusion, whether or not it can lower it. In-place updates count as loops.
Emitter ChooseEmitter(std::span<const Output> outputs);

Verdict HeroesAreCompatible(const Output& a, const Output& b);
Verdict LoopShapesAreCompatible(const Output& a, const Output& b);

// The would-be heroes of one kind that a root reaches through intermediate ops. There must be exactly one.
template <typename IdType>
struct Candidates {
  IdType only = {};
  bool several = false;

  bool empty() const { return !only && !several; }
  void Add(const Candidates& other) {
    several = several || other.several || (only && other.only && only != other.only);
    only = several ? IdType() : only ? only : other.only;
  }
  friend bool operator==(const Candidates&, const Candidates&) = default;
};

}  // namespace hlofuse
