// Why a module's kernels are apart, what that costs, and what looks wrong inside them. The module is taken as it
// stands, whoever fused it, and each reason comes from trying the planner's own moves on its kernels.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/plan.h"

namespace hlofuse {

// Values that go through memory from one launch to another. One end may be a library call.
struct Boundary {
  InstructionRef producer;
  InstructionRef consumer;
  double runs = 1;
  // These two are for one run. The time is what would be saved if the boundary went and nothing else changed: the read,
  // the write if nothing else needs it, and a launch if both ends are kernels.
  double bytes = 0;
  int64_t time_ps = 0;
  Verdict verdict;  // Always a refusal.

  double time_us() const { return static_cast<double>(time_ps) * 1e-6; }
};

// Those that can change a result come first.
enum class WarningKind : uint8_t {
  kBrokenRule,
  kRecomputedEquality,
  kRegisterSpill,
  kRecomputation,
  kUncoalesced,
  kNotInPlace,
  kLayoutCopy,
  kContention,
  kLoopOfLaunches,
};

// A stable name for programs, such as `register_spill`.
std::string_view Code(WarningKind kind);

struct Warning {
  WarningKind kind;
  InstructionRef kernel;
  std::string message;
};

// Must not outlive its module.
struct Audit {
  std::vector<Boundary> boundaries;  // Costliest first, over all their runs.
  std::vector<Warning> warnings;     // Those that can change a result, and then the costliest kernel's first.
  // For each kernel that arithmetic bounds, an op of the kind that does most of it.
  std::map<InstructionRef, InstructionRef> heaviest_ops;
};

// `list` is as ListKernels gave it for this module and target. The pairs, at most kMaxConstraints, name instructions of
// this module.
Audit AuditKernels(const Module& module, const Target& target, const KernelList& list,
                   std::span<const NamedPair> forbidden = {});

// The boundary between the two, in either order, or null.
const Boundary* FindBoundary(const Audit& audit, InstructionRef a, InstructionRef b);

struct Explanation {
  Verdict verdict;
  // The shortest chain from one to the other through some third instruction, both ends included. It is empty if there
  // is none, or if it is not what keeps two neighbours apart.
  std::vector<InstructionRef> path;
};

// Why two distinct instructions outside all fusions are not one kernel. For a boundary, the verdict is the audit's.
Explanation Explain(const Module& module, const Target& target, const KernelList& list, const Audit& audit,
                    InstructionRef a, InstructionRef b, std::span<const NamedPair> forbidden = {});

// The same for two instructions of the module that `plan` was made for, whose ids the path has too; a group stands
// there as its last root. The verdict allows if some group holds both. Each call takes time linear in the module.
Explanation Explain(const Module& module, const Plan& plan, InstructionRef a, InstructionRef b);

// What the author of the program could change.
std::string Remedy(Reason reason, Emitters emitters);

// What most of a kernel's estimated time goes to.
enum class Bound : uint8_t {
  kLaunch,
  kMemory,
  kCompute,
  kOccupancy,  // It has fewer blocks than the device has cores.
  kAccess,     // Strided or repeated reads.
};

std::string_view Name(Bound bound);
std::string Remedy(Bound bound, Emitters emitters);
Bound BoundOf(const Kernel& kernel, const Device& device);
// The most operations a second that the cost model allows a kernel.
double PeakFlopsPerSecond(const Device& device);

}  // namespace hlofuse
