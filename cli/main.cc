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

template <typename Value>
void AddChoice(CLI::App& command, const std::string& flag, Value& value, const std::map<std::string, Value>& choices,
               const std::string& help) {
  command
      .add_option_function<std::string>(
          flag, [&value, choices](const std::string& name) { value = choices.at(name); }, help)
      ->check(CLI::IsMember(choices));
}

CLI::App& AddCommand(CLI::App& app, Options& options, const std::string& name, const std::string& help,
                     const std::string& example) {
  CLI::App& command = *app.add_subcommand(name, help)->footer("Example:\n  hlofuse " + name + " " + example);
  command.add_option("FILE", options.input, "HLO text, or - for standard input")->required();
  command.add_option("-o,--output", options.output, "Where to write, in place of standard output");
  command.add_option("--device", options.device, "h100-sxm or a100-sxm-80")->capture_default_str();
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

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadUsage;
  }
  TuneHeap(options.input);
  const absl::Status status = (analyze ? RunAnalyze : fuse ? RunFuse : opt ? RunOpt : RunPredicates)(options);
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
