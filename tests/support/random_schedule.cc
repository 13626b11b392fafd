#include "tests/support/random_schedule.h"

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/xla/predicates/in_place.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"
#include "tests/support/random_loops.h"
#include "tests/support/random_patterns.h"

namespace hlofuse {
namespace {

// `A` and `B` are arrays, `I` is a small scalar, and `N` the arrays' size. `$` starts a fresh name, and `$r` is the
// result.
constexpr const char* kRecipes[] = {
    "$r = add(A, B)",
    "$r = xor(A, B)",
    "$r = subtract(A, B)",
    "$r = negate(A)",
    "$r = s32[N,N] transpose(A), dimensions={1,0}",
    "$r = reverse(A), dimensions={0}",
    "$h = slice(A), slice={[0:1], [0:N]}\n$t = slice(A), slice={[1:N], [0:N]}\n"
    "$c = concatenate($t, $h), dimensions={0}\n$r = add($c, B)",
    "$z = s32[] constant(0)\n$p = pad(A, $z), padding=0_0x1_-1\n$r = subtract($p, B)",
    "$z = s32[] constant(0)\n$s = reduce(A, $z), dimensions={1}, to_apply=sum\n"
    "$b = s32[N,N] broadcast($s), dimensions={0}\n$r = subtract(B, $b)",
    "$z = s32[] constant(0)\n$s = reduce(A, $z), dimensions={0}, to_apply=sum\n"
    "$b = s32[N,N] broadcast($s), dimensions={1}\n$r = xor(B, $b)",
    "$z = s32[] constant(0)\n$s = reduce(A, $z), dimensions={0,1}, to_apply=sum\n"
    "$b = s32[N,N] broadcast($s), dimensions={}\n$r = add(B, $b)",
    "$z = s32[] constant(0)\n$m = xor(A, B)\n$s = reduce($m, $z), dimensions={1}, to_apply=sum\n"
    "$u = s32[1,N] bitcast($s)\n$r = dynamic-update-slice($m, $u, I, $z)",
    "$z = s32[] constant(0)\n$w = dynamic-slice(B, I, $z), dynamic_slice_sizes={2,N}\n$n = not($w)\n"
    "$r = dynamic-update-slice(A, $n, I, $z)",
    "$z = s32[] constant(0)\n$w = slice(B), slice={[1:2], [0:N]}\n$r = dynamic-update-slice(A, $w, $z, $z)",
    "$i = s32[3,1] iota(), iota_dimension=0\n$w = slice(B), slice={[1:4], [0:N]}\n$u = s32[3,1,N] bitcast($w)\n"
    "$r = scatter(A, $i, $u), update_window_dims={1,2}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, "
    "index_vector_dim=1, to_apply=sum",
    "$r = s32[N,N] broadcast(I), dimensions={}",
    "$r = opt-barrier(A)",
};

class ScheduleText {
 public:
  explicit ScheduleText(uint32_t seed) : random_(seed), size_(Concat(kSizes[Below(std::size(kSizes))])) {}

  std::string Run() {
    const size_t count = 2 + Below(3);
    std::vector<std::string> arrays;
    std::vector<std::string> aliases;
    std::string lines = Concat("index = s32[] parameter(", count, ")\n");
    for (size_t at = 0; at < count; ++at) {
      lines += Concat(arrays.emplace_back(Fresh()), " = ", Array(), " parameter(", at, ")\n");
      if (Below(4) > 0) aliases.push_back(Concat("{", at, "}: (", at, ", {}, may-alias)"));
    }
    const std::string results = AddWork(arrays, "index", 0, lines);
    return Concat("HloModule random, is_scheduled=true, input_output_alias={", absl::StrJoin(aliases, ", "), "}\n",
                  "sum {\na = s32[] parameter(0)\nb = s32[] parameter(1)\nROOT s = add(a, b)\n}\n", callees_,
                  "ENTRY main {\n", lines, "ROOT results = tuple(", results, ")\n}\n");
  }

 private:
  static constexpr int kSizes[] = {8, 32, 48, 96, 200};
  static constexpr int kMostDepth = 2;

  size_t Below(size_t limit) { return random_() % limit; }
  std::string Fresh() { return Concat("v", ++names_); }
  std::string Array() const { return Concat("s32[", size_, ",", size_, "]"); }
  const std::string& Recent(const std::vector<std::string>& arrays) {
    return arrays[arrays.size() - 1 - Below(Below(3) == 0 ? arrays.size() : std::min<size_t>(3, arrays.size()))];
  }

  // Returns as many results as there were arrays, as a list.
  std::string AddWork(std::vector<std::string> arrays, const std::string& index, int depth, std::string& lines) {
    std::vector<std::string> results(arrays.size());
    for (size_t steps = 3 + Below(8); steps > 0; --steps) {
      const std::string a = Recent(arrays);
      const std::string b = Recent(arrays);
      const std::string name = Fresh();
      if (depth < kMostDepth && Below(9) == 0) {
        AddControlFlow(name, Concat(index, ", ", a, ", ", b), index, depth + 1, lines);
        for (const int at : {1, 2})
          lines += Concat(arrays.emplace_back(Fresh()), " = get-tuple-element(", name, "), index=", at, "\n");
        continue;
      }
      lines += absl::StrReplaceAll(kRecipes[Below(std::size(kRecipes))],
                                   {{"A", a}, {"B", b}, {"I", index}, {"N", size_}, {"$", name}}) +
               "\n";
      arrays.push_back(name + "r");
    }
    for (std::string& each : results) each = Recent(arrays);
    return absl::StrJoin(results, ", ");
  }

  // A computation from a scalar and two arrays to the same.
  std::string AddCallee(int depth) {
    const std::string name = Fresh();
    std::string lines = absl::StrReplaceAll(
        "$p = (s32[], T, T) parameter(0)\n$i = get-tuple-element($p), index=0\n$a = get-tuple-element($p), index=1\n"
        "$b = get-tuple-element($p), index=2\n$one = s32[] constant(1)\n$next = add($i, $one)\n",
        {{"$", name}, {"T", Array()}});
    const std::string results = AddWork({name + "a", name + "b"}, name + "i", depth, lines);
    callees_ += Concat(name, " {\n", lines, "ROOT ", name, "t = tuple(", name, "next, ", results, ")\n}\n");
    return name;
  }

  void AddControlFlow(const std::string& name, const std::string& state, const std::string& index, int depth,
                      std::string& lines) {
    const std::string callee = AddCallee(depth);
    const size_t kind = Below(4);
    if (kind == 0) {
      lines += Concat(name, "t = tuple(", state, ")\n", name, " = call(", name, "t), to_apply=", callee, "\n");
      return;
    }
    const auto with_name = [&](const char* text) {
      return absl::StrReplaceAll(text, {{"$", name}, {"I", index}, {"S", state}, {"Y", Array()}});
    };
    if (kind == 1) {
      const std::string other = AddCallee(depth);
      lines += Concat(
          with_name("$t = tuple(S)\n$one = s32[] constant(1)\n$odd = and(I, $one)\n$ = conditional($odd, $t, $t), "),
          "branch_computations={", callee, ", ", other, "}\n");
      return;
    }
    callees_ += with_name(
        "$test {\n$p = (s32[], Y, Y) parameter(0)\n$i = get-tuple-element($p), index=0\n"
        "$end = s32[] constant(2)\nROOT $more = compare($i, $end), direction=LT\n}\n");
    lines += Concat(with_name("$one = s32[] constant(1)\n$odd = and(I, $one)\n$t = tuple($odd"),
                    state.substr(index.size()), with_name(")\n$ = while($t), condition=$test, body="), callee, "\n");
  }

  std::mt19937 random_;
  std::string size_;
  std::string callees_;
  int names_ = 0;
};

class CopyInserter {
 public:
  explicit CopyInserter(Module& module) : module_(module), writer_(module) {}

  // A result is copied twice, so that all are read before any lands in an argument's buffer.
  void Run(ComputationId id) {
    const Computation computation = module_[id];
    IdVector<InstructionId, InstructionId> new_ids(computation.size());
    for (const InstructionId each : computation.ids()) {
      std::vector<InstructionId> operands;
      for (const InstructionId operand : computation[each].operands()) operands.push_back(new_ids[operand]);
      for (const Alias& alias : InPlaceAliases({module_, {id, each}}))
        operands[alias.operand] = Copy(operands[alias.operand]);
      if (computation[each].opcode() == Opcode::kWhile) operands.front() = Copy(operands.front());
      new_ids[each] = writer_.Add(computation[each], operands);
    }
    const InstructionId root = Copy(Copy(new_ids[computation.root]));
    module_.Replace(id, writer_.Finish(computation.name, root));
  }

 private:
  InstructionId Copy(InstructionId value) {
    const Shape& shape = writer_[value].shape();
    if (shape.is_array()) return writer_.Add({Opcode::kCopy, shape, module_.FreshName("copy")}, {value});
    std::vector<InstructionId> copies;
    for (const Shape* each : shape.elements) {
      const Attribute index = MakeAttribute(AttributeKey::kIndex, std::ssize(copies), module_.arena());
      const Attributes attributes = module_.arena().Copy<Attribute>({&index, 1});
      copies.push_back(
          Copy(writer_.Add({Opcode::kGetTupleElement, *each, module_.FreshName("element"), attributes}, {value})));
    }
    return writer_.Add({Opcode::kTuple, shape, module_.FreshName("tuple")}, copies);
  }

  Module& module_;
  ComputationWriter writer_;
};

Module Schedule(const Module& plain, bool fuses) {
  Module module = fuses ? Apply(plain, PlanFusion(plain, H100()).value()) : plain;
  module.mutable_header() = plain.header();
  for (const Launcher& each : FindLaunchers(module)) CopyInserter(module).Run(each.computation);
  return module;
}

}  // namespace

Module RandomSchedule(uint32_t seed) {
  const Module plain = ParseOrThrow(ScheduleText(seed).Run());
  return Schedule(plain, seed % 4 != 0);
}

Module RandomScheduledLoop(uint32_t seed) {
  std::string text = Print(RandomLoop(seed));
  const char* donation = seed % 2 == 0 ? "" : ", input_output_alias={{0}: (0, {}, may-alias), {1}: (1, {}, may-alias)}";
  return Schedule(ParseOrThrow(text.insert(text.find_first_of(",\n"), Concat(", is_scheduled=true", donation))),
                  seed % 3 != 0);
}

Module RandomScheduledTopK(uint32_t seed) {
  std::string text = Print(RandomUnfusedTopK(seed));
  return Schedule(ParseOrThrow(text.insert(text.find_first_of(",\n"), ", is_scheduled=true")), seed % 3 != 0);
}

}  // namespace hlofuse
