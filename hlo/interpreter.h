// Computes a module's values on the host. It is the reference that kernels are held to, so it is plain and slow.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

struct Array {
  const Shape* shape = nullptr;
  std::vector<Element> elements;  // Row-major, whatever the shape's layout.
};

// A value's arrays, with tuples flattened.
using Arrays = std::vector<Array>;

// `arguments` are the arrays of all the parameters, in order. Fails on a library call other than a dot or a sort, on a
// gather or a scatter that is not simplified, and on an elided constant.
absl::StatusOr<Arrays> Interpret(const Module& module, ComputationId computation, std::span<const Array> arguments);

}  // namespace hlofuse
