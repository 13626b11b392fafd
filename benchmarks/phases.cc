// Times each phase, and meters its memory, for each instruction. Arguments that are not the benchmark library's are
// further .hlo files to measure.
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"

#include "benchmarks/heap_meter.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/builder.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

struct Workload {
  explicit Workload(std::string source) : text(std::move(source)) {}

  std::string text;
  Target target = H100();
  Target native_target = NativeH100();
  Module module = ParseOrThrow(text);
  Plan plan = PlanFusion(module, target).value();
  Module fused = Apply(module, plan);
};

struct Phase {
  const char* name;
  void (*run)(const Workload&);
};

constexpr Phase kPhases[] = {
    {"parse", [](const Workload& w) { benchmark::DoNotOptimize(ParseUnverified(w.text)); }},
    {"verify", [](const Workload& w) { benchmark::DoNotOptimize(Verify(w.module)); }},
    {"plan", [](const Workload& w) { benchmark::DoNotOptimize(PlanFusion(w.module, w.target)); }},
    {"apply", [](const Workload& w) { benchmark::DoNotOptimize(Apply(w.module, w.plan)); }},
    {"fuse", [](const Workload& w) { benchmark::DoNotOptimize(Fuse(w.module, w.target)); }},
    {"fuse_native", [](const Workload& w) { benchmark::DoNotOptimize(Fuse(w.module, w.native_target)); }},
    {"print", [](const Workload& w) { benchmark::DoNotOptimize(Print(w.fused)); }},
};

// One long elementwise chain.
Module Chain(size_t length) {
  Builder b("chain");
  InstructionId value = b.Parameter(b.Array(ElementType::kF32, {1024}));
  for (size_t i = 0; i < length; ++i) value = b.Elementwise(i % 2 == 0 ? Opcode::kTanh : Opcode::kNegate, {value});
  return std::move(b).Build(value).value();
}

// One value with very many users.
Module FanOut(size_t size) {
  Builder b("fan_out");
  const Shape& shape = b.Array(ElementType::kF32, {1024});
  const InstructionId shared = b.Elementwise(Opcode::kExponential, {b.Parameter(shape)});
  std::vector<InstructionId> results(size / 2);
  for (InstructionId& each : results) each = b.Elementwise(Opcode::kMultiply, {shared, b.Parameter(shape)});
  const InstructionId root = b.Tuple(results);
  return std::move(b).Build(root).value();
}

// The text is made when a benchmark first needs it, so that a filter also saves that work.
void Register(const std::string& name, const std::function<std::string()>& make_text) {
  const auto workload = std::make_shared<std::optional<Workload>>();
  for (const Phase phase : kPhases) {
    benchmark::RegisterBenchmark((phase.name + ("/" + name)).c_str(), [=](benchmark::State& state) {
      const Workload& w = *workload ? **workload : workload->emplace(make_text());
      for ([[maybe_unused]] auto iteration : state) phase.run(w);
      const auto instructions = static_cast<double>(w.module.instruction_count());
      state.counters["time_per_instruction"] = {
          instructions, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
      state.counters["heap_bytes_per_instruction"] =
          static_cast<double>(PeakHeapGrowth([&] { phase.run(w); })) / instructions;
    })->Unit(benchmark::kMillisecond);
  }
}

void RegisterAll(std::vector<std::filesystem::path> files) {
  files.push_back(SourcePath("examples/gpt2_train.hlo"));
  for (const std::filesystem::path& file : files) Register(file.stem(), [=] { return ReadText(file); });
  for (const size_t size : {1'000, 50'000}) {
    Register("chain_" + std::to_string(size), [=] { return Print(Chain(size)); });
    Register("fan_out_" + std::to_string(size), [=] { return Print(FanOut(size)); });
    Register("random_" + std::to_string(size), [=] { return Print(RandomModule(1, size)); });
  }
}

}  // namespace
}  // namespace hlofuse

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  hlofuse::RegisterAll({argv + 1, argv + argc});
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
