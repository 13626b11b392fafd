// Passes that rewrite a verified module in place, and leave it verified. Each has a file in passes/.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Removes the instructions that no result, side effect or control edge needs, and the computations that nothing calls.
// Parameters stay.
void EliminateDeadCode(Module& module);

// Merges instructions that compute the same value in the same layout. The first keeps its name and its metadata.
void EliminateCommonSubexpressions(Module& module);

// Rewrites each concatenate of more than kMaxConcatenateOperands operands as a tree of narrower ones, since a kernel
// can take only so many arguments.
inline constexpr size_t kMaxConcatenateOperands = 128;  // XLA parity.
void SplitWideConcatenates(Module& module);

// Replaces each call by its callee's instructions, unless IsInlineableCall says no. Fails past a limit on size.
// The module remembers the calls, for InlinedFrom and OutlineCalls; its printed text does not.
absl::Status InlineCalls(Module& module);

// The function that an instruction was inlined from; for a fusion, the innermost that holds all of its work. Empty if
// there is none.
std::string_view InlinedFrom(InstructionView instruction);

// A call that cannot be put back, since `between` lies outside it and would have to run in the middle of it.
struct CallLeftInline {
  std::string_view call;
  std::string_view function;
  std::string_view between;
};

// Puts back the calls that InlineCalls removed, around what their instructions have become, and then merges equal
// functions. The names that it returns live as long as the module.
std::vector<CallLeftInline> OutlineCalls(Module& module);

// Makes calls share one copy of the functions that differ only in names, order and debug information.
void MergeEqualFunctions(Module& module);

// Removes metadata, origins, the module's tables, Shardy's notes on propagation, and what InlineCalls remembers.
void StripDebugInfo(Module& module);

// Undoes loop and input fusions, so that a module can be planned afresh.
absl::Status Defuse(Module& module);

// Makes every array row-major. The entry's arguments and result keep their agreed layouts, and so do bitcasts,
// fusions, and custom calls with layout constraints; transposes are added around those.
void NormalizeLayouts(Module& module);

// Of row-major arrays. Transposes that move no data go the same way.
void TurnReshapesIntoBitcasts(Module& module);

// Whether a gather or a scatter has the form that emitters take: indices of rank 2 with the index vector last, and
// after the indices' dimension one window dimension for each of the operand's.
bool HasSimpleWindows(InstructionView op);
// Gives that form to those of one row-major array.
void SimplifyGathersAndScatters(Module& module);

}  // namespace hlofuse
