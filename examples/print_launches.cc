// Builds a softmax through the library, plans it, and prints each launch.
#include <iostream>
#include <utility>

#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/builder.h"

using namespace hlofuse;

static absl::StatusOr<Module> BuildSoftmax(int64_t rows, int64_t columns) {
  Builder b("softmax");
  const Shape& scalar = b.Array(ElementType::kF32, {});
  b.BeginComputation("sum");
  const InstructionId left = b.Parameter(scalar);
  const InstructionId right = b.Parameter(scalar);
  const ComputationId sum = b.EndComputation(b.Elementwise(Opcode::kAdd, {left, right}));

  const Shape& matrix = b.Array(ElementType::kF32, {rows, columns});
  const InstructionId scores = b.Opaque(matrix, {b.Parameter(matrix)});  // A matrix multiply, say.
  const InstructionId weights = b.Elementwise(Opcode::kExponential, {scores});
  const InstructionId totals = b.Reduce(weights, b.Constant(scalar, "0"), {1}, sum);
  const InstructionId result = b.Elementwise(Opcode::kDivide, {weights, b.Broadcast(totals, {rows, columns}, {0})});
  return std::move(b).Build(result);
}

static absl::Status PrintLaunches() {
  const absl::StatusOr<Module> module = BuildSoftmax(4096, 1024);
  if (!module.ok()) return module.status();
  const absl::StatusOr<Device> device = FindDevice("h100-sxm");
  if (!device.ok()) return device.status();
  const absl::StatusOr<Plan> plan = PlanFusion(*module, Target::Xla(*device));
  if (!plan.ok()) return plan.status();

  for (const Group& group : plan->groups()) {
    const KernelPlan& kernel = group.kernel();
    std::cout << Name(kernel.emitter()) << ", " << kernel.block_count() << " blocks of " << kernel.threads_per_block
              << ", an estimated " << group.cost().time_us() << " us:";
    for (const InstructionRef member : group.members()) std::cout << ' ' << (*module)[member].name();
    std::cout << '\n';
  }
  return absl::OkStatus();
}

int main() {
  const absl::Status status = PrintLaunches();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
