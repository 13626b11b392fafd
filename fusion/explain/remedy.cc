// What the author of a program could change, for each reason and each bound.
#include "hlofuse/fusion/explain.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

std::string OrTryNative(std::string_view remedy, Emitters emitters) {
  return Concat(remedy, emitters == Emitters::kXla ? ", or try --emitters native." : ".");
}

}  // namespace

std::string Remedy(Reason reason, Emitters emitters) {
  using enum Reason;
  switch (reason) {
    case kNotFusible:
      return "Nothing fuses across control flow or a side effect; unroll a short loop, or use a select for a cheap "
             "branch.";
    case kCustomFusion:
      return "Move the neighbouring ops into that kernel's source, or turn its generator off and compare.";
    case kLibraryCall:
      return "Pass the call a smaller array, or write it and its neighbours as one custom kernel.";
    case kNoEmitter:
      return "Write the op with others that fuse, or give its arrays static shapes.";
    case kNotRaceFree:
      return "Reshape the long dimension into two, and reduce them one after the other.";
    case kDimensionsNotContiguous:
    case kReductionTooSmall:
      return "Lay the array out so that the reduced dimensions are last, and at least a warp long.";
    case kAlreadyMultiOutput:
    case kVariadicOutput:
      return "Compute the value that is needed apart from the producer's other results.";
    case kInPlaceOutput:
    case kNotInPlaceUpdates:
      return "Write the update as a select, which fuses, or do the arithmetic on the update before it is written.";
    case kScatterAsProducer:
      return "If the scatter is the gradient of a gather along one axis, use a mask and a sum, which fuse.";
    case kReadsUpdatedBuffer:
      return "Write into a second array, or read only the window that is replaced.";
    case kComputesUpdatedBuffer:
      return "Carry the array from step to step; or if it is the zeros under a gather's gradient, use a mask and a "
             "sum.";
    case kDifferentReductions:
      return OrTryNative("Reduce both over the same dimensions of one shape", emitters);
    case kPhysicalTranspose:
    case kDifferentTransposes:
    case kUntiledTranspose:
    case kTransposeAndReduction:
    case kTilingLost:
      return "Keep the arrays in one dimension order, so that a transpose goes away.";
    case kDifferentLoopShapes:
      return OrTryNative("Give the results one shape, by padding or stacking them", emitters);
    case kReductionFeedsOutput:
    case kReductionWouldLoop:
    case kTwoLargeReductions:
      return OrTryNative("Take the statistics in one pass, apply them after the next op if that is linear", emitters);
    case kSharedMemory:
    case kTooManyReductions:
      return "Stack the operands, so that one reduction or transpose does the work of several.";
    case kTooManyBuffers:
      return "Stack the many small arrays into a few large ones.";
    case kCodeTooLarge:
      return "Roll the repeated steps into a loop, or store a value that is read at many offsets.";
    case kControlEdge:
      return "Remove the ordering between them, which often comes from an update in place or a collective.";
    case kCycle:
      return "Remove what lies between them, or move it before the first or after the second.";
    case kSearchLimit:
      return "Analyze a smaller part of the program, where the search can finish.";
    case kTooFewBlocks:
      return "Give the arrays more rows, or leave the kernels apart: one launch would leave most cores idle.";
    case kRepeatsWork:
      return "Leave them apart, or lay the arrays out so that each block needs only its own rows of the first result.";
    case kStateTooLarge:
      return "Put a batch dimension first in every carried array, and move sums over the batch out of the loop.";
    case kWholeKernel:
      return "Move the neighbouring ops into the loop's body; beside a top-k, do them on what it keeps.";
    case kForbidden:
      return "Leave out the --forbid.";
    case kSlower:
      return "Leave them apart, as the merge would repeat work or lose parallelism; --force shows that plan.";
    case kNotTaken:
      return "Try --force; a planner passes over a merge that blocks a better one, or that holds memory for longer.";
    case kBarrier:
      return "Remove the barrier, which jax.checkpoint also adds, if the memory that it saves can be spared.";
    case kVariadicProducer:
      return "Split an argmax or the like into reductions of one result each, if reading the input twice costs less.";
    case kStoredView:
      return "Let the module be fused; a broadcast stays in memory only for a user that needs the whole array.";
    case kDifferentComputations:
    case kOffLimits:
      return "Move both into one computation on the device, by unrolling the loop or inlining the call.";
    // These answer a predicate, and keep no two kernels apart.
    case kAllowed:
    case kNotAReduce:
    case kNotATiledTranspose:
    case kNotAScatter:
    case kNotInputFusible:
    case kNotNestableVariadic:
    case kNotLoopFusible:
    case kNotAMultiOutputRoot:
      break;
  }
  return "None is needed.";
}

std::string Remedy(Bound bound, Emitters emitters) {
  switch (bound) {
    case Bound::kLaunch:
      return OrTryNative("It takes less time than its launch. Stack small arrays into large ones", emitters);
    case Bound::kMemory:
      return "It runs at the memory's speed. Remove a boundary, or use a narrower type.";
    case Bound::kCompute:
      return "Its arithmetic outlasts its memory traffic. Use cheaper ops, or fewer.";
    case Bound::kOccupancy:
      return "It has too few blocks to fill the device. Batch the work, or reduce in two steps.";
    case Bound::kAccess:
      break;
  }
  return "Its reads are strided or repeated. Keep each array in the order in which it is read.";
}

}  // namespace hlofuse
