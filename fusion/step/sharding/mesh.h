// How arrays are split over devices, as `sharding=` and Shardy's attributes say.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse::sharding {

// A set of the mesh's axes, a bit for each.
using Axes = uint64_t;
// The axes along which each dimension of an array is split.
using Split = absl::InlinedVector<Axes, 4>;

Axes AllAxesOf(const Split& split);

// Each axis has a prime size, and is known by that and by its stride among the devices' ids. So two shardings agree on
// what is the same axis, whether or not they name it.
class Mesh {
 public:
  explicit Mesh(const Module& module);

  // One for each array of a `sharding=`. A split may have fewer or more dimensions than its array, and is missing where
  // the text leaves it open.
  std::vector<std::optional<Split>> Read(std::string_view sharding);
  // Likewise from the frontend attribute with this key, such as `xla.sdy.in_shardings`.
  std::vector<std::optional<Split>> ReadNamed(const Instruction& instruction, std::string_view key);

  int64_t SizeOf(Axes axes) const;
  int64_t device_count() const { return device_count_; }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;

    friend bool operator==(Axis, Axis) = default;
  };

  std::optional<Split> ReadOne(std::string_view text);
  Axes AxesNamed(std::string_view mesh, std::string_view name);
  Axes AxesOf(Axis axis);

  std::string_view meshes_;  // The module's frontend attributes.
  std::vector<Axis> axes_;
  int64_t device_count_ = 1;
};

}  // namespace hlofuse::sharding
