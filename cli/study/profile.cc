#include "cli/study/profile.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "cli/study/trace.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kMostModulesListed = 8;

// A launch by each name that a trace may know it by.
class LaunchNames {
 public:
  explicit LaunchNames(const Study& study) {
    std::set<InstructionRef> launches(study.list.library_calls.begin(), study.list.library_calls.end());
    for (const Kernel& each : study.list.kernels) launches.insert(each.instruction);
    for (const InstructionRef each : launches) Add(study.module[each].name(), each);
    for (const Launcher& launcher : FindLaunchers(study.module)) {
      for (const Instruction& each : study.module[launcher.computation].instructions) {
        if (each.opcode() != Opcode::kAsyncStart || !each.fused_computation()) continue;
        const InstructionRef started{each.fused_computation(), study.module[each.fused_computation()].root};
        if (launches.contains(started)) Add(each.name(), started);
      }
    }
  }

  // Under CUDA graphs the op is a whole command buffer, and only the kernel's name is left to go by.
  InstructionRef Find(const TraceEvent& event) const {
    if (const auto found = by_op_.find(event.op); found != by_op_.end()) return found->second;
    if (!event.op.starts_with("command_buffer")) return {};
    const auto found = by_kernel_.find(event.kernel.substr(0, event.kernel.rfind(".kd")));
    return found == by_kernel_.end() ? InstructionRef() : found->second;
  }

 private:
  void Add(std::string_view name, InstructionRef launch) {
    by_op_.emplace(name, launch);
    by_kernel_.emplace(absl::StrReplaceAll(ToAbsl(name), {{".", "_"}, {"-", "_"}}), launch);
  }

  std::map<std::string, InstructionRef> by_op_;
  std::map<std::string, InstructionRef> by_kernel_;
};

// Of the programs that bear the module's name, the one whose ops are most like its own.
absl::StatusOr<std::string> ChooseProgram(const Trace& trace, std::string_view module, const LaunchNames& names) {
  std::set<std::string> modules;
  std::map<std::string, std::set<std::pair<std::string, InstructionRef>>> ops;
  for (const TraceEvent& each : trace.events) {
    modules.insert(each.module);
    if (each.module == module) ops[each.program].emplace(each.op, names.Find(each));
  }
  if (ops.empty()) {
    std::vector<std::string> listed;
    for (const std::string& each : modules | std::views::take(kMostModulesListed)) listed.push_back(Printable(each));
    return InvalidInput("the trace does not run '", Printable(module), "'; it has ", absl::StrJoin(listed, ", "),
                        modules.size() > listed.size() ? " and more" : "");
  }
  const auto likeness = [](const auto& program) {
    const auto known = std::ranges::count_if(program.second, [](const auto& each) { return bool{each.second}; });
    return 2 * known - std::ssize(program.second);
  };
  return std::ranges::max_element(ops, {}, likeness)->first;
}

// The length of the shortest list of kernels that the events repeat.
size_t PeriodOf(std::span<const TraceEvent> events) {
  std::vector<size_t> borders(events.size());  // Of each prefix, its longest proper prefix that also ends it.
  for (size_t at = 1, border = 0; at < events.size(); ++at) {
    while (border > 0 && events[at].kernel != events[border].kernel) border = borders[border - 1];
    border += events[at].kernel == events[border].kernel ? 1 : 0;
    borders[at] = border;
  }
  return events.size() - borders.back();
}

using Run = std::span<const TraceEvent>;

// The sum of its kernels' medians. A run with an unusual number of kernels was cut short, or was being tuned.
double TypicalUs(std::vector<Run>& runs) {
  std::ranges::sort(runs, {}, &Run::size);
  const size_t length = runs[runs.size() / 2].size();
  std::erase_if(runs, [&](Run each) { return each.size() != length; });
  double us = 0;
  std::vector<double> times;
  for (size_t at = 0; at < length; ++at) {
    times.clear();
    for (const Run each : runs) times.push_back(each[at].duration_us);
    std::ranges::sort(times);
    us += (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  }
  return us;
}

// An op's kernels follow one another on their stream. Only where no other op comes between can two runs meet. What
// belongs to no launch is kept under a null one.
std::map<InstructionRef, std::vector<Run>> FindRuns(std::span<const TraceEvent> events, const LaunchNames& names,
                                                    const KernelList& list) {
  std::set<InstructionRef> single_launches;
  for (const Kernel& each : list.kernels) {
    if (each.plan) single_launches.insert(each.instruction);
  }
  std::map<InstructionRef, std::vector<Run>> runs;
  while (!events.empty()) {
    const Run stream = std::ranges::equal_range(events, events.front().stream, {}, &TraceEvent::stream);
    events = events.subspan(stream.size());
    for (Run rest = stream; !rest.empty();) {
      const InstructionRef launch = names.Find(rest.front());
      const Run streak(rest.begin(),
                       std::ranges::find_if(rest, [&](const TraceEvent& each) { return names.Find(each) != launch; }));
      rest = rest.subspan(streak.size());
      const size_t period = single_launches.contains(launch) ? 1
                            : streak.size() == stream.size() ? PeriodOf(streak)
                                                             : streak.size();
      for (size_t first = 0; first + period <= streak.size(); first += period)
        runs[launch].push_back(streak.subspan(first, period));
    }
  }
  return runs;
}

double TotalUsOf(std::span<const TraceEvent> events) {
  double us = 0;
  for (const TraceEvent& each : events) us += each.duration_us;
  return us;
}

}  // namespace

absl::StatusOr<Profile> LoadProfile(const std::string& path, const Study& study) {
  if (study.planned) {
    return InvalidInput(
        "a profile times XLA's own kernels, and these are hlofuse's plan; give the text of the compiled "
        "function or a dump folder, with no --force or --forbid");
  }
  absl::StatusOr<Trace> trace = ReadTrace(path);
  if (!trace.ok()) return trace.status();
  const LaunchNames names(study);
  const std::string_view module = study.module.header().name;
  const absl::StatusOr<std::string> program = ChooseProgram(*trace, module, names);
  if (!program.ok()) return program.status();
  std::erase_if(trace->events,
                [&](const TraceEvent& each) { return each.module != module || each.program != *program; });

  Profile profile{.file = trace->file};
  const double all_us = TotalUsOf(trace->events);
  for (auto& [launch, runs] : FindRuns(trace->events, names, study.list)) {
    if (launch) {
      profile.measured_us[launch] = TypicalUs(runs);
      continue;
    }
    for (const Run each : runs) profile.unmatched_share += all_us > 0 ? TotalUsOf(each) / all_us : 0;
  }
  if (profile.measured_us.empty())
    return InvalidInput("none of the trace's ops is in this '", Printable(module), "'; it is from another compilation");
  return profile;
}

}  // namespace hlofuse::cli
