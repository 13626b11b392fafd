// The `hlofuse` program: reads the command line, runs a command, and turns its status into an exit code.
#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "CLI/CLI.hpp"
#include "cli/command.h"
#include "cli/heap.h"

namespace hlofuse::cli {
namespace {

constexpr int kExitBadInput = 1;
constexpr int kExitBadUsage = 2;
constexpr const char* kDeviceHelp = "A name that `hlofuse devices` knows, an XLA target config file, or auto";

template <typename Value>
void AddChoice(CLI::App& command, const std::string& flag, Value& value, const std::map<std::string, Value>& choices,
               const std::string& help) {
  command
      .add_option_function<std::string>(
          flag, [&value, choices](const std::string& name) { value = choices.at(name); }, help)
      ->check(CLI::IsMember(choices));
}

void AddDeviceFigures(CLI::App& command, Options& options) {
  command
      .add_option("--device-figure", options.device_figures,
                  "Replace one of the device's figures, as in bandwidth_bytes_per_s=2e12")
      ->delimiter(',')
      ->allow_extra_args(false);
}

CLI::App& AddCommand(CLI::App& app, Options& options, const std::string& name, const std::string& help,
                     const std::string& example) {
  CLI::App& command = *app.add_subcommand(name, help)->footer("Example:\n  hlofuse " + name + " " + example);
  command.add_option("FILE", options.input, "HLO text, or - for standard input")->required();
  command.add_option("-o,--output", options.output, "Where to write, in place of standard output");
  command.add_option("--device", options.device, kDeviceHelp)->capture_default_str();
  AddDeviceFigures(command, options);
  return command;
}

void AddPlanningOptions(CLI::App& command, Options& options) {
  AddChoice(command, "--emitters", options.emitters, {{"xla", Emitters::kXla}, {"native", Emitters::kNative}},
            "Whose emitters will lower the kernels; xla by default");
  AddChoice(command, "--stage", options.stage,
            {{"unoptimized", Stage::kUnoptimized}, {"pre-fusion", Stage::kPreFusion}, {"optimized", Stage::kOptimized}},
            "The module's stage, in place of the detected one");
  command
      .add_option("--threads", options.planning.threads, "The most threads to plan on; by default, one for each core")
      ->check(CLI::PositiveNumber);
  command.add_flag("--horizontal,!--no-horizontal", options.planning.horizontal,
                   "Whether to join independent kernels; on by default");
}

CLI::App& AddDevicesCommand(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("devices", "Show the catalogue of devices, or one device's figures")
                           ->footer("Example:\n  hlofuse devices 'NVIDIA H100 80GB HBM3'");
  CLI::Option* name = command.add_option("NAME,--device", options.device, kDeviceHelp)->each([&](const std::string&) {
    options.one_device = true;
  });
  AddDeviceFigures(command, options);
  command.get_option("--device-figure")->needs(name);
  command.add_option("-o,--output", options.output, "Where to write, in place of standard output");
  AddChoice(command, "--format", options.format, {{"text", Format::kText}, {"json", Format::kJson}},
            "The report's format");
  return command;
}

CLI::App& AddShapeCommand(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("shape", "Show a shape's sizes, or its bitcast to another element width")
                           ->footer("Example:\n  hlofuse shape 'f32[8,128]{1,0:T(8,128)}' --bitcast s16");
  command.add_option("SHAPE", options.shape, "A shape as HLO writes it")->required();
  command.add_option_function<std::string>(
      "--bitcast", [&](const std::string& target) { options.bitcast = target; },
      "An element type to infer the shape for, or a whole shape to verify");
  command.add_option("-o,--output", options.output, "Where to write, in place of standard output");
  return command;
}

int Main(int argc, char** argv) {
  CLI::App app("Decides GPU kernel fusion for XLA's HLO.", "hlofuse");
  app.set_version_flag("--version", "hlofuse " HLOFUSE_VERSION);
  app.require_subcommand(1);
  Options options;
  options.planning.threads = static_cast<int>(std::thread::hardware_concurrency());

  CLI::App& analyze =
      AddCommand(app, options, "analyze", "List the kernels, with their emitters, bytes and estimated times",
                 "model.hlo --top 10");
  AddPlanningOptions(analyze, options);
  AddChoice(analyze, "--format", options.format, {{"text", Format::kText}, {"json", Format::kJson}},
            "The report's format");
  analyze.add_option("--top", options.top, "Show only this many of the costliest kernels")
      ->check(CLI::NonNegativeNumber);

  CLI::App& fuse =
      AddCommand(app, options, "fuse", "Decide the fusions and write the fused module", "model.hlo -o fused.hlo");
  AddPlanningOptions(fuse, options);
  fuse.add_option("--stats", options.stats, "Write the time of each phase to this JSON file");

  CLI::App& opt = AddCommand(app, options, "opt", "Parse, verify, run passes and print", "model.hlo --passes cse,dce");
  AddPlanningOptions(opt, options);
  opt.add_option("--passes", options.passes, "Passes to run, in order")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(PassNames()));

  CLI::App& predicates = AddCommand(app, options, "predicates", "Answer XLA's fusibility predicates, with reasons",
                                    "model.hlo --format json");
  AddChoice(predicates, "--format", options.format, {{"text", Format::kText}, {"json", Format::kJson}},
            "The report's format");
  predicates.add_option("--pairs", options.pairs,
                        "Ask about these pairs: a file with two instruction names on each line");

  CLI::App& devices = AddDevicesCommand(app, options);
  CLI::App& shape = AddShapeCommand(app, options);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadUsage;
  }
  TuneHeap(options.input);
  const absl::Status status = (devices   ? RunDevices
                               : shape   ? RunShape
                               : analyze ? RunAnalyze
                               : fuse    ? RunFuse
                               : opt     ? RunOpt
                                         : RunPredicates)(options);
  if (status.ok()) return 0;
  std::fprintf(stderr, "%s%s\n",
               absl::IsDataLoss(status) ? "" : "hlofuse: error: ", std::string(status.message()).c_str());
  return kExitBadInput;
}

}  // namespace
}  // namespace hlofuse::cli

int main(int argc, char** argv) {
  try {
    return hlofuse::cli::Main(argc, argv);
  } catch (const std::exception& error) {  // In practice, running out of memory.
    std::fprintf(stderr, "hlofuse: error: %s\n", error.what());
    return hlofuse::cli::kExitBadInput;
  }
}
