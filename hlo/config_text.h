// The few values that are read out of `backend_config` and `frontend_attributes`, which otherwise stay text.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// How often a while loop's body runs, where XLA has worked that out.
std::optional<int64_t> KnownTripCount(const Instruction& instruction);

// The emitter that a fusion's config names, such as `__triton`; empty if it names none.
std::string_view FusionBackendKind(const Instruction& instruction);

// Whether a call is marked to run on the host, and not on the GPU.
bool IsHostCall(const Instruction& instruction);

// Whether it is marked to run on a stream other than the main one, or to wait for such a stream.
bool RunsOnOwnStream(const Instruction& instruction);

// False for a call with a backend config, and for one that is marked for the host, for a stream, or as not inlineable.
bool IsInlineableCall(const Instruction& call);

// Whether it calls the body of a shard_map, which Shardy finds by the callee's name.
bool IsManualComputationCall(const Module& module, const Instruction& call);

// Whether it is a loop or input fusion, whose body is all that there is to it.
bool IsPlainFusion(const Instruction& instruction);

// What a fusion's config calls hlofuse's own emitters. The name of the kernel's kind follows.
inline constexpr std::string_view kNativeKindPrefix = "__hlofuse_";
bool IsNativeFusion(const Instruction& instruction);
// Whether it is a custom fusion that Triton, cuDNN or the like will lower.
bool IsForeignFusion(const Instruction& instruction);

// Whether a compare orders floats by their bits, so that NaNs and both zeros each have a place.
bool ComparesInTotalOrder(const Instruction& compare);

// Whether a scatter promises that no two of its windows overlap.
bool HasUniqueIndices(const Instruction& scatter);

}  // namespace hlofuse
