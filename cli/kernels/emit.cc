// The `hlofuse-emit` program: lowers a module's kernels, and writes or runs them.
#include "hlofuse/emitters/emit.h"

#include <cstdio>
#include <string>
#include <thread>

#include "CLI/CLI.hpp"
#include "cli/exit.h"
#include "cli/input.h"
#include "cli/kernels/blueprints.h"
#include "cli/kernels/folders.h"
#include "cli/kernels/xla.h"
#include "hlofuse/emitters/host.h"
#include "hlofuse/emitters/launch/cuda.h"

namespace hlofuse::cli {
namespace {

constexpr char kProgram[] = "hlofuse-emit";

struct RunOptions {
  std::string backend = "host";
  std::string inputs = ".";
  std::string outputs;
  bool backwards = false;
  bool count = false;
};

absl::StatusOr<launch::Program> EmitInput(const Options& options, const EmitOptions& emitting) {
  const absl::StatusOr<Input> input = LoadInput(options);
  return input.ok() ? Emit(input->module, input->target.device(), emitting) : input.status();
}

absl::Status Write(const launch::Program& program, const std::string& folder) {
  if (absl::Status status = WriteProgram(program, folder); !status.ok()) return status;
  const auto external = std::ranges::count(program.manifest.steps, launch::Step::Kind::kExternal, &launch::Step::kind);
  if (external > 0)
    std::fprintf(stderr, "%s: note: the manifest leaves %td library calls or loops to its caller\n", kProgram,
                 external);
  return absl::OkStatus();
}

absl::Status Run(const launch::Program& program, const RunOptions& run) {
  std::vector<LaunchCounts> counts;
  absl::Status status = RunOnFolders(program, run.inputs, run.outputs, [&] {
    return run.backend == "cuda" ? launch::OpenCuda() : OpenHost({run.backwards, run.count ? &counts : nullptr});
  });
  if (!counts.empty())
    std::puts("bytes loaded  bytes stored    float ops      sectors     at least shared turns    conflicts  kernel");
  for (const LaunchCounts& each : counts) {
    for (const int64_t number : {each.bytes_loaded, each.bytes_stored, each.float_operations, each.sectors,
                                 each.least_sectors, each.shared_turns, each.bank_conflicts}) {
      std::printf("%12jd ", intmax_t{number});
    }
    std::printf(" %s\n", each.instruction.c_str());
  }
  return status;
}

int Main(int argc, char** argv) {
  CLI::App app("Lowers the fusions of an HLO module to GPU kernels. Only `xla` plans them afresh.", kProgram);
  app.set_version_flag("--version", "hlofuse-emit " HLOFUSE_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Examples:\n  hlofuse fuse model.hlo --emitters native | hlofuse-emit ptx - -o kernels/\n"
      "  hlofuse-emit run fused.hlo --backend host --inputs in/ --outputs out/\n"
      "  hlofuse-emit xla compiled.hlo -o ours.hlo --report report.json");
  Options options;
  EmitOptions emitting{.threads = static_cast<int>(std::thread::hardware_concurrency())};
  RunOptions running;

  CLI::App* llvm = app.add_subcommand("llvm", "Write a .ll file for each kernel, and manifest.json");
  CLI::App* ptx = app.add_subcommand("ptx", "Write a .ptx file for each kernel, and manifest.json");
  CLI::App* run = app.add_subcommand("run", "Run the entry's kernels");
  CLI::App* xla =
      app.add_subcommand("xla", "Put our kernels into a module that XLA has scheduled, as PTX custom calls");
  CLI::App* blueprint = app.add_subcommand("blueprint", "Show what each kernel's blocks do, stage by stage");
  for (CLI::App* each : {llvm, ptx, run, xla, blueprint}) {
    each->add_option("FILE", options.input, "HLO text, or - for standard input")->required();
    each->add_option("--device", options.device,
                     "A name that `hlofuse devices` knows, an XLA target config file, or auto")
        ->capture_default_str();
    if (each != blueprint)
      each->add_option("--threads", emitting.threads, "The most threads to compile on; by default, one for each core")
          ->check(CLI::PositiveNumber.description(""));
    if (each == llvm || each == ptx)
      each->add_option("-o,--output", options.output, "The folder to write to")->required();
    if (each != xla)
      each->add_flag("--dynamic-shared-memory", emitting.dynamic_shared_memory,
                     "Let a kernel take over 48 KiB of shared memory, which makes the manifest's format 2");
    if (each != llvm && each != blueprint)
      each->add_option("--libdevice", emitting.libdevice, "The path of libdevice.10.bc; by default, under CUDA_HOME");
  }
  std::string report;
  for (CLI::App* each : {xla, blueprint})
    each->add_option("-o,--output", options.output, "The file to write to; by default, standard output");
  xla->add_option("--report", report, "A file for JSON that says which kernels were replaced, and why others were not");
  run->add_option("--backend", running.backend, "This machine's processor, or its first NVIDIA GPU")
      ->check(CLI::IsMember({"host", "cuda"}))
      ->capture_default_str();
  run->add_option("--inputs", running.inputs, "The folder of arg0.npy, arg1.npy and so on")->capture_default_str();
  run->add_option("--outputs", running.outputs, "The folder for out0.npy, out1.npy and so on")->required();
  run->add_flag("--backwards", running.backwards, "On the host, run blocks and threads in the opposite order");
  run->add_flag("--count", running.count,
                "On the host, check each access, and count bytes, sectors and bank conflicts");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadUsage;
  }
  if (*blueprint) return ExitCode(kProgram, WriteBlueprints(options, emitting.dynamic_shared_memory));
  if (*xla) return ExitCode(kProgram, WriteXlaModule(options, emitting, report));
  emitting.format = *ptx || (*run && running.backend == "cuda") ? CodeFormat::kPtx : CodeFormat::kLlvm;
  const absl::StatusOr<launch::Program> program = EmitInput(options, emitting);
  return ExitCode(kProgram, !program.ok() ? program.status()
                            : *run        ? Run(*program, running)
                                          : Write(*program, options.output));
}

}  // namespace
}  // namespace hlofuse::cli

int main(int argc, char** argv) {
  return hlofuse::cli::RunMain(hlofuse::cli::kProgram, hlofuse::cli::Main, argc, argv);
}
