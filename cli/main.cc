// The `hlofuse` program: reads the command line, runs a command, and turns its status into an exit code.
#include <algorithm>
#include <cmath>
#include <csignal>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"

#include "CLI/CLI.hpp"
#include "cli/command.h"
#include "cli/exit.h"
#include "cli/heap.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse::cli {
namespace {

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

std::vector<std::string> ReasonCodes() {
  return {
#define HLOFUSE_REASON(enumerator, code, message) code,
#include "hlofuse/fusion/reason.def"
#undef HLOFUSE_REASON
  };
}

// `analyze`, `why` and `diff` read dump folders too.
CLI::App& AddStudyCommand(CLI::App& app, Options& options, const std::string& name, const std::string& help,
                          const std::vector<std::string>& examples) {
  CLI::App& command = AddCommand(app, options, name, help, "");
  std::string footer = "Examples:";
  for (const std::string& each : examples) footer += "\n  hlofuse " + name + " " + each;
  command.footer(footer);
  command.get_option("FILE")->description("HLO text, a folder that XLA dumped to, or - for standard input");
  command.get_option("--device")->each([&](const std::string&) { options.device_given = true; });
  command.add_option("--module", options.module, "Of a dump folder's modules, the one whose name holds this text");
  AddPlanningOptions(command, options);
  return command;
}

void AddConstraints(CLI::App& command, Options& options) {
  command.add_option("--force", options.forced, "Plan again with A and B in one kernel, if no rule refuses")
      ->type_name("A B")
      ->allow_extra_args(false);
  command.add_option("--forbid", options.forbidden, "Plan again with A and B kept apart")
      ->type_name("A B")
      ->allow_extra_args(false);
}

CLI::App& AddAnalyzeCommand(CLI::App& app, Options& options) {
  CLI::App& command = AddStudyCommand(
      app, options, "analyze", "Report where a step's time and memory go, and what looks wrong",
      {"model.hlo", "dump/ --module train_step --format html -o report.html", "model.hlo --filter model.py:42 --top 0",
       "dump/ --profile trace/", "model.hlo --forbid model.py:42 model.py:43 --compare a100-sxm-80",
       "model.hlo --format dot --around fusion.12 | dot -Tsvg > fusion.svg"});
  AddChoice(command, "--format", options.format,
            {{"text", Format::kText}, {"json", Format::kJson}, {"html", Format::kHtml}, {"dot", Format::kDot}},
            "The report's format");
  command.add_option("--top", options.top, "Rows of each table, or 0 for all; by default 3 as text, and otherwise all")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option(
      "--filter", options.filter,
      "Only kernels and calls with this in their name, source or op names, or this emitter, bound or kind");
  command.add_option("--reason", options.reason, "Only boundaries with this reason code")
      ->check(CLI::IsMember(ReasonCodes()).description(""));
  CLI::Option* around =
      command.add_option("--around", options.around, "Only what is near this kernel, instruction or FILE:LINE");
  command.add_option("--radius", options.radius, "How many boundaries away is near; 1 by default")
      ->check(CLI::NonNegativeNumber.description(""))
      ->needs(around);
  AddChoice(command, "--by", options.grouping,
            {{"function", Grouping::kFunction}, {"line", Grouping::kLine}, {"bound", Grouping::kBound}},
            "Also add the kernels and calls up in groups");
  command
      .add_option("--profile", options.profile,
                  "Add and rank by the measured times in this JAX trace, or folder of one")
      ->type_name("TRACE");
  AddConstraints(command, options);
  command
      .add_option("--compare", options.compared, "Also price the module on this device, or with xla or native emitters")
      ->allow_extra_args(false);
  return command;
}

CLI::App& AddWhyCommand(CLI::App& app, Options& options) {
  CLI::App& command = AddStudyCommand(app, options, "why", "Say why two things do or do not share a kernel",
                                      {"model.hlo model.py:42 model.py:43", "dump/ input_reduce_fusion.3 divide.17"});
  command.add_option("A", options.asked.first, "An instruction, a kernel, or FILE:LINE")->required();
  command.add_option("B", options.asked.second, "Another")->required();
  AddChoice(command, "--format", options.format, {{"text", Format::kText}, {"json", Format::kJson}},
            "The answer's format");
  AddConstraints(command, options);
  return command;
}

std::string FinitePercentage(std::string text) {
  if (text.ends_with('%')) text.pop_back();
  double percent = 0;
  if (!absl::SimpleAtod(text, &percent) || !std::isfinite(percent)) throw CLI::ValidationError("must be a number");
  return text;
}

CLI::App& AddDiffCommand(CLI::App& app, Options& options) {
  CLI::App& command = AddStudyCommand(app, options, "diff", "Show what changed between two modules' kernels",
                                      {"old.hlo new.hlo", "old_dump/ new_dump/ --module train_step --fail-above 2"});
  command.get_option("FILE")->description("The old module, or a folder that XLA dumped to");
  command.add_option("NEW", options.new_input, "The same after the change")->required();
  AddChoice(command, "--format", options.format, {{"text", Format::kText}, {"json", Format::kJson}},
            "The report's format");
  command.add_option("--top", options.top, "Changes to show, or 0 for all; by default 20 as text, and all as JSON")
      ->check(CLI::NonNegativeNumber.description(""));
  command
      .add_option("--fail-above", options.fail_above,
                  "Exit with 1 if the estimated time of the step, or of its fusible work, grew by more")
      ->type_name("PERCENT")
      ->transform(FinitePercentage);
  return command;
}

CLI::App& AddFuseCommand(CLI::App& app, Options& options) {
  CLI::App& fuse =
      AddCommand(app, options, "fuse", "Decide the fusions and write the fused module", "model.hlo -o fused.hlo");
  AddPlanningOptions(fuse, options);
  fuse.add_option("--stats", options.stats, "Write the time of each phase to this JSON file");
  fuse.add_flag("--keep-calls", options.keep_calls, "Fuse across calls, then put them back and merge equal functions");
  fuse.add_flag("--strip-debug-info", options.strip_debug_info, "Leave out metadata, origins and the stack frames");
  return fuse;
}

CLI::App& AddOptCommand(CLI::App& app, Options& options) {
  CLI::App& opt = AddCommand(app, options, "opt", "Parse, verify, run passes and print", "model.hlo --passes cse,dce");
  AddPlanningOptions(opt, options);
  opt.add_option("--passes", options.passes, "Passes to run, in order")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(PassNames()));
  return opt;
}

CLI::App& AddPredicatesCommand(CLI::App& app, Options& options) {
  CLI::App& predicates = AddCommand(app, options, "predicates", "Answer XLA's fusibility predicates, with reasons",
                                    "model.hlo --format json");
  AddChoice(predicates, "--format", options.format, {{"text", Format::kText}, {"json", Format::kJson}},
            "The report's format");
  predicates.add_option("--pairs", options.pairs,
                        "Ask about these pairs: a file with two instruction names on each line");
  return predicates;
}

struct Command {
  std::string_view name;
  CLI::App& (*add)(CLI::App&, Options&);
  absl::Status (*run)(const Options&);
};

constexpr Command kCommands[] = {
    {"analyze", AddAnalyzeCommand, RunAnalyze},
    {"why", AddWhyCommand, RunWhy},
    {"diff", AddDiffCommand, RunDiff},
    {"fuse", AddFuseCommand, RunFuse},
    {"opt", AddOptCommand, RunOpt},
    {"predicates", AddPredicatesCommand, RunPredicates},
    {"devices", AddDevicesCommand, RunDevices},
    {"shape", AddShapeCommand, RunShape},
};

int Main(int argc, char** argv) {
  // A caller may have left this ignored, and a reader that stops early, such as `head`, is no error to report.
  std::signal(SIGPIPE, SIG_DFL);
  CLI::App app("Decides GPU kernel fusion for XLA's HLO.", "hlofuse");
  app.set_version_flag("--version", "hlofuse " HLOFUSE_VERSION);
  app.require_subcommand(1);
  Options options;
  options.planning.threads = static_cast<int>(std::thread::hardware_concurrency());

  // Declaring every command takes longer than planning a small model, so one that is named first is declared alone.
  const auto named = [](std::string_view name) { return std::ranges::find(kCommands, name, &Command::name); };
  const Command* const first = named(argc > 1 ? argv[1] : "");
  for (const Command& each : kCommands) {
    if (first == std::end(kCommands) || first == &each) each.add(app, options);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadUsage;
  }
  TuneHeap(options.input);
  const absl::Status status = named(app.get_subcommands().front()->get_name())->run(options);
  return ExitCode("hlofuse", status);
}

}  // namespace
}  // namespace hlofuse::cli

int main(int argc, char** argv) { return hlofuse::cli::RunMain("hlofuse", hlofuse::cli::Main, argc, argv); }
