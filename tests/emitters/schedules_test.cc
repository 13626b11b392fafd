// A module with our kernels in it gives the interpreter's values when every array lies where buffer assignment must put
// it. `build/bin/random-module SEED schedule` prints a module as it is given.
#include <cstring>
#include <map>

#include "gmock/gmock.h"

#include "hlofuse/emitters/packing.h"
#include "hlofuse/emitters/xla_module.h"
#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/alias_text.h"
#include "hlofuse/hlo/tuple_leaves.h"
#include "tests/support/execution.h"
#include "tests/support/modules.h"
#include "tests/support/random_schedule.h"

namespace hlofuse {
namespace {

using scheduled::ValueId;

constexpr uint32_t kScheduleShards = 4;
constexpr uint32_t kSchedulesOfShard = 40;
constexpr uint32_t kLoopsOfShard = 10;
constexpr uint32_t kSortsOfShard = 12;

// One piece of memory for each buffer. Our kernels run on the host, and XLA's in the interpreter.
class ScheduleRunner {
 public:
  ScheduleRunner(const emit::XlaModule& emitted, bool backwards)
      : emitted_(emitted),
        module_(emitted.replanned.module),
        buffers_(scheduled::CheckBuffers(module_).value()),
        host_(OpenHost({.backwards = backwards}).value()) {}

  Arrays Run(const Arrays& arguments) {
    const ComputationId entry = module_.entry();
    for (size_t at = 0; at < arguments.size(); ++at)
      Write(buffers_.Of({entry, module_[entry].parameters[at]}).front(), arguments[at]);
    return Read(Follow(entry));
  }

 private:
  launch::Executor::Address AddressOf(ValueId id) {
    const scheduled::Value& value = buffers_.values[id];
    auto [found, is_new] = addresses_.try_emplace(value.buffer);
    if (is_new) found->second = host_->Allocate(static_cast<size_t>(RoundUp(value.shape->byte_size, 16))).value();
    return found->second;
  }

  void Write(ValueId id, const Array& array) {
    ASSERT_TRUE(host_->Write(AddressOf(id), emit::PackElements(*array.shape, array.elements)).ok());
  }

  Arrays Read(InstructionView instruction) {
    Arrays arrays;
    for (const Shape* shape : ArrayShapes(instruction->shape())) {
      std::string bytes(static_cast<size_t>(shape->byte_size), 0);
      EXPECT_TRUE(host_->Read(AddressOf(buffers_.Of(instruction.ref())[arrays.size()]), bytes).ok());
      Array& array = arrays.emplace_back(shape, std::vector<Element>(static_cast<size_t>(shape->element_count)));
      const auto width = static_cast<size_t>(ByteWidth(shape->type));
      for (size_t at = 0; at < array.elements.size(); ++at)
        std::memcpy(&array.elements[at].bits, &bytes[at * width], width);
    }
    return arrays;
  }

  uint64_t Scalar(InstructionView instruction) { return Read(instruction).front().elements.front().bits; }

  // Returns the root.
  InstructionView Follow(ComputationId id) {
    for (const InstructionId at : module_[id].ids()) {
      const InstructionView each(module_, {id, at});
      const auto callees = scheduled::ScheduledCallees(*each);
      if (each->opcode() == Opcode::kWhile) {
        while (Scalar(Follow(callees[0])) != 0) Follow(callees[1]);
      } else if (!callees.empty()) {
        Follow(callees[each->opcode() == Opcode::kCall ? 0 : Scalar(each.operand(0))]);
      } else if (each->opcode() == Opcode::kCustomCall) {
        Launch(each);
      } else if (each->opcode() == Opcode::kConstant ||
                 (!scheduled::IsRenaming(*each) && each->opcode() != Opcode::kOptimizationBarrier)) {
        Evaluate(each);
      }
    }
    return {module_, {id, module_[id].root}};
  }

  void Evaluate(InstructionView instruction) {
    Module alone = module_;
    ComputationWriter writer(alone);
    std::vector<InstructionId> parameters;
    Arrays operands;
    for (const InstructionId each : instruction->operands()) {
      Instruction parameter(Opcode::kParameter, instruction.sibling(each)->shape(), "p");
      parameter.set_parameter_number(parameters.size());
      parameters.push_back(writer.Add(parameter));
      operands.push_back(Read(instruction.sibling(each)).front());
    }
    const InstructionId root = writer.Add(*instruction, parameters);
    const Arrays results = Interpret(alone, alone.Add(writer.Finish("alone", root)), operands).value();
    for (size_t at = 0; at < results.size(); ++at) Write(buffers_.Of(instruction.ref())[at], results[at]);
  }

  // The host fills each result that is not said to be in place with garbage, the scratch memory too.
  void Launch(InstructionView instruction) {
    const std::vector<scheduled::Call>& calls = emitted_.replanned.calls;
    const auto call = std::ranges::find(calls, instruction->name(), &scheduled::Call::name);
    const emit::XlaModule::Kernel& kernel =
        emitted_.kernels[emitted_.kernel_of_call[static_cast<size_t>(call - calls.begin())]];
    const KernelPlan& plan = call->launch.plan;
    launch::KernelEntry entry{.symbol = kernel.symbol,
                              .blocks = plan.block_count(),
                              .threads = plan.threads_per_block,
                              .shared_memory_bytes = plan.shared_memory_bytes,
                              .input_count = instruction->operands().size(),
                              .result_count = buffers_.Of(instruction.ref()).size()};
    for (const Alias& each : ReadAliases(instruction->attributes().Text(AttributeKey::kOutputToOperandAliasing)))
      entry.in_place.push_back({each.in_result.empty() ? 0 : each.in_result.front(), each.operand});
    std::vector<launch::Executor::Address> arguments;
    for (const InstructionId each : instruction->operands())
      arguments.push_back(AddressOf(buffers_.Of(instruction.sibling(each).ref()).front()));
    for (const ValueId each : buffers_.Of(instruction.ref())) arguments.push_back(AddressOf(each));
    EXPECT_EQ(host_->Launch(entry, kernel.code, arguments), absl::OkStatus()) << instruction->name();
  }

  const emit::XlaModule& emitted_;
  const Module& module_;
  scheduled::Buffers buffers_;
  std::unique_ptr<launch::Executor> host_;
  std::map<scheduled::BufferId, launch::Executor::Address> addresses_;
};

// With few cores, small arrays are cut up as large ones are on a real device.
Device DeviceOfSchedule(uint32_t seed) {
  Device device = H100().device();
  if (seed % 3 == 0) device.core_count = 4;
  return device;
}

class RandomSchedules : public testing::TestWithParam<uint32_t> {};

scheduled::Replanned ExpectSameValues(const Module& module, uint32_t seed) {
  SCOPED_TRACE(seed);
  const Arrays arguments = RandomArguments(module, seed);
  emit::XlaModule emitted = emit::EmitXlaModule(module, DeviceOfSchedule(seed), {.format = CodeFormat::kLlvm}).value();
  const Arrays expected = Interpret(module, module.entry(), arguments).value();
  EXPECT_EQ(FirstDifference(expected, ScheduleRunner(emitted, seed % 2 == 1).Run(arguments)), "");
  EXPECT_EQ(scheduled::CheckBuffers(ParseOrThrow(Print(emitted.replanned.module))).status(), absl::OkStatus());
  return std::move(emitted.replanned);
}

TEST_P(RandomSchedules, GiveTheSameValuesInSharedBuffers) {
  for (uint32_t seed = GetParam() * kSchedulesOfShard; seed < (GetParam() + 1) * kSchedulesOfShard; ++seed)
    ExpectSameValues(RandomSchedule(seed), seed);
}

TEST_P(RandomSchedules, GiveTheSameValuesWithLoopsInOneKernel) {
  int whole = 0;
  for (uint32_t seed = GetParam() * kLoopsOfShard; seed < (GetParam() + 1) * kLoopsOfShard; ++seed)
    whole += ExpectSameValues(RandomScheduledLoop(seed), seed).kept_loops.empty() ? 1 : 0;
  EXPECT_GE(whole, kLoopsOfShard / 2);
}

TEST_P(RandomSchedules, GiveTheSameValuesWithSelectionsForSorts) {
  const auto is_selection = [](const scheduled::Call& each) { return each.launch.plan.emitter() == Emitter::kTopK; };
  int64_t selections = 0;
  for (uint32_t seed = GetParam() * kSortsOfShard; seed < (GetParam() + 1) * kSortsOfShard; ++seed)
    selections += std::ranges::count_if(ExpectSameValues(RandomScheduledTopK(seed), seed).calls, is_selection);
  EXPECT_GE(selections, kSortsOfShard / 3);
}

INSTANTIATE_TEST_SUITE_P(Emitters, RandomSchedules, testing::Range(0U, kScheduleShards));

TEST(RandomSchedules, HaveKernelsOfEachKindThatOverwriteAnInput) {
  std::map<Emitter, int> overwriting;
  int with_counters = 0;
  for (uint32_t seed = 0; seed < kScheduleShards * kSchedulesOfShard; ++seed) {
    const scheduled::Replanned replanned = scheduled::Replan(RandomSchedule(seed), DeviceOfSchedule(seed)).value();
    for (const scheduled::Call& call : replanned.calls) {
      const auto is_set = [](native::OpId each) { return static_cast<bool>(each); };
      overwriting[call.launch.plan.emitter()] +=
          std::ranges::any_of(call.launch.lowering->blueprint.overwritten, is_set) ? 1 : 0;
      with_counters += call.launch.plan.scratch_bytes > 0 ? 1 : 0;
    }
  }
  using enum Emitter;
  for (const Emitter each : {kLoop, kReduction, kInPlaceUpdate, kScatter, kResident})
    EXPECT_GT(overwriting[each], 0) << Name(each);
  EXPECT_GT(with_counters, 0);
}

}  // namespace
}  // namespace hlofuse
