// The `hlofuse-launch` program: runs a folder of PTX on a machine that has only the driver.
#include <string>

#include "nlohmann/json.hpp"

#include "CLI/CLI.hpp"
#include "cli/exit.h"
#include "cli/files.h"
#include "cli/kernels/folders.h"
#include "hlofuse/emitters/launch/cuda.h"

namespace hlofuse::cli {
namespace {

constexpr char kProgram[] = "hlofuse-launch";

struct LaunchOptions {
  std::string folder;
  std::string inputs;
  std::string outputs;
  bool benchmark = false;
};

absl::Status Report(const launch::Measurements& measured) {
  nlohmann::ordered_json launches = nlohmann::json::array();
  for (const auto& [kernel, time_us] : measured.launches) {
    launches.push_back({{"kernel", kernel->instruction},
                        {"emitter", kernel->emitter},
                        {"time_us", time_us},
                        {"estimated_time_us", kernel->time_us},
                        {"bytes", kernel->bytes},
                        {"share_of_copy_bandwidth", kernel->bytes / time_us * 1e6 / measured.copy_bytes_per_s}});
  }
  const nlohmann::ordered_json report = {
      {"device", measured.device}, {"copy_bytes_per_s", measured.copy_bytes_per_s}, {"launches", launches}};
  return WriteFile("-", report.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

absl::Status Launch(const LaunchOptions& options) {
  absl::StatusOr<launch::Program> program = ReadProgram(options.folder);
  if (!program.ok()) return program.status();
  if (!options.outputs.empty()) {
    absl::Status status = RunOnFolders(*program, options.inputs, options.outputs, [] { return launch::OpenCuda(); });
    if (!status.ok() || !options.benchmark) return status;
  }
  // Timing needs no values, so what a library call would have given stays zero.
  launch::Manifest& manifest = program->manifest;
  std::erase_if(manifest.steps, [](const launch::Step& each) { return each.kind == launch::Step::Kind::kExternal; });
  manifest.results.clear();
  if (options.inputs.empty()) manifest.arguments.clear();
  launch::Measurements measured;
  const absl::Status status = RunOnFolders(*program, options.inputs, "", [&] { return launch::OpenCuda(&measured); });
  return status.ok() ? Report(measured) : status;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs what `hlofuse-emit ptx` wrote, on the first NVIDIA GPU.", kProgram);
  app.set_version_flag("--version", "hlofuse-launch " HLOFUSE_VERSION);
  app.footer("Examples:\n  hlofuse-launch kernels/ --inputs in/ --outputs out/\n  hlofuse-launch kernels/ --benchmark");
  LaunchOptions options;
  app.add_option("DIR", options.folder, "The folder that holds manifest.json")->required();
  app.add_option("--inputs", options.inputs,
                 "The folder of arg0.npy, arg1.npy and so on; a benchmark can do with zeros");
  CLI::App& actions = *app.add_option_group("What to do")->require_option(1, 2);
  actions.add_option("--outputs", options.outputs, "The folder for out0.npy, out1.npy and so on");
  actions.add_flag("--benchmark", options.benchmark, "Time each of the entry's kernels, and print the times as JSON");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadUsage;
  }
  return ExitCode(kProgram, Launch(options));
}

}  // namespace
}  // namespace hlofuse::cli

int main(int argc, char** argv) {
  return hlofuse::cli::RunMain(hlofuse::cli::kProgram, hlofuse::cli::Main, argc, argv);
}
