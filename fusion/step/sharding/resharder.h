// Writes the slices and collectives that take an array from one split to another.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "hlofuse/fusion/step/sharding/mesh.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse::sharding {

// A computation that adds two scalars, for each element type.
using Adders = std::map<ElementType, ComputationId>;

// Adds one for each type that the module has. Nothing calls them yet.
Adders AddAdders(Module& module);

class Resharder {
 public:
  Resharder(const Mesh& mesh, const Adders& adders, Rewriter& out) : mesh_(mesh), adders_(adders), out_(out) {}

  // One device's part of the array.
  const Shape& LocalShape(const Shape& whole, const Split& split) const;

  // Each device holds a partial sum along the `partial` axes, which `have` does not use.
  InstructionId Reshard(InstructionId value, const Shape& whole, Split have, const Split& want, Axes partial = 0);

  // Where only the sizes are known: gathers the dimensions that are too small, and slices those that are too large.
  InstructionId Resize(InstructionId value, const Shape& wanted);

 private:
  const Shape& WithSizes(const Shape& shape, std::span<const int64_t> sizes) const;
  InstructionId Slice(InstructionId value, const Shape& shape);
  InstructionId Collective(Opcode opcode, InstructionId value, const Shape& shape, int64_t group_size);

  const Mesh& mesh_;
  const Adders& adders_;
  Rewriter& out_;
};

}  // namespace hlofuse::sharding
