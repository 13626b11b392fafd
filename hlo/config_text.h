// The few values that are read out of `backend_config` and `frontend_attributes`, which otherwise stay text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// The first value of `key` in a backend config, without its quotes; empty if there is none. The config may be JSON or
// an MLIR dictionary.
std::string_view ConfigValue(const Instruction& instruction, std::string_view key);
// Likewise for a list, without its brackets.
std::string_view ConfigList(const Instruction& instruction, std::string_view key);

// The value of an attribute that has no AttributeKey, such as `dim_labels`; empty if there is none.
std::string_view OtherAttribute(const Instruction& instruction, std::string_view name);

// Each run of digits in the text.
std::vector<int64_t> NumbersIn(std::string_view text);

// Without its quotes; empty unless it is a custom call.
std::string_view CustomCallTarget(const Instruction& instruction);

// Whether it is a custom call that only says something of its operands, such as how they are sharded. XLA launches
// nothing for it.
bool IsAnnotation(const Instruction& instruction);

// How often a while loop's body runs, where XLA has worked that out.
std::optional<int64_t> KnownTripCount(const Instruction& instruction);

// The emitter that a fusion's config names, such as `__triton`; empty if it names none.
std::string_view FusionBackendKind(const Instruction& instruction);

// The whole attribute that names an emitter, as XLA marks the fusions that Triton or cuDNN will lower.
std::string FusionConfigFor(std::string_view backend_kind);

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
