#include "hlofuse/fusion/scheduled/ptx_call.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::scheduled {
namespace {

// XLA checks that an instruction's scheduling_name is its name.
std::string WithoutSchedulingName(std::string_view metadata) {
  constexpr std::string_view kField = "scheduling_name=";
  const size_t start = metadata.rfind(kField);
  const size_t quote = start == std::string_view::npos ? start : metadata.find('"', start + kField.size() + 1);
  if (quote == std::string_view::npos) return std::string(metadata);
  return Concat(metadata.substr(0, start), metadata.substr(metadata.find_first_not_of(' ', quote + 1)));
}

const KernelPart& LargestPart(const Launch& launch) {
  return *std::ranges::max_element(launch.plan.parts, {}, &KernelPart::block_count);
}

// A copy that only gives a result its own memory says nothing, so what it copies stands for it.
const Instruction& HeroOf(const Launch& launch) {
  const native::Body& body = launch.lowering->body;
  InstructionView hero(body.module(), LargestPart(launch).hero);
  const auto is_computed_here = [&](InstructionView op) {
    return std::ranges::any_of(body.ids(),
                               [&](native::OpId id) { return body[id].ref == op.ref() && !body[id].is_input(); });
  };
  while ((hero->opcode() == Opcode::kCopy || hero->opcode() == Opcode::kBitcast) && is_computed_here(hero.operand(0)))
    hero = hero.operand(0);
  return *hero;
}

// `hlofuse_resident_reduce`, or `hlofuse_scatter`.
std::string NameOf(const Launch& launch) {
  const std::string_view emitter = Name(LargestPart(launch).emitter);
  const std::string_view op = Name(HeroOf(launch).opcode());
  return absl::StrReplaceAll(Concat("hlofuse_", emitter, op == emitter ? "" : Concat("_", op)), {{"-", "_"}});
}

}  // namespace

Instruction MakePtxCall(Module& module, const Launch& launch, std::string_view fallback_metadata) {
  const native::Body& body = launch.lowering->body;
  std::vector<const Shape*> shapes;
  for (const native::OpId each : body.results()) shapes.push_back(body[each].shape);
  if (launch.plan.scratch_bytes > 0)
    shapes.push_back(*module.ArrayShape({.type = ElementType::kU8, .dimensions = {&launch.plan.scratch_bytes, 1}}));

  std::string aliases;
  for (size_t result = 0; result < body.results().size(); ++result) {
    if (const native::OpId input = launch.lowering->blueprint.overwritten[result])
      aliases += Concat(aliases.empty() ? "{" : ", {", shapes.size() > 1 ? Concat(result) : "", "}: (",
                        body[input].number, ", {})");
  }
  std::string_view metadata = HeroOf(launch).attributes().Text(AttributeKey::kMetadata);
  if (metadata.find("op_name=") == std::string_view::npos && !fallback_metadata.empty()) metadata = fallback_metadata;

  std::vector<Attribute> attributes;
  const auto add = [&](AttributeKey key, const std::string& text) {
    attributes.emplace_back(key, module.arena().Copy(text));
  };
  add(AttributeKey::kCustomCallTarget, Concat("custom_call_target=", kPtxCallTarget));
  if (!aliases.empty())
    add(AttributeKey::kOutputToOperandAliasing, Concat("output_to_operand_aliasing={", aliases, "}"));
  attributes.emplace_back(AttributeKey::kOther, "api_version=API_VERSION_TYPED_FFI");
  if (!metadata.empty()) add(AttributeKey::kMetadata, "metadata=" + WithoutSchedulingName(metadata));
  return {Opcode::kCustomCall, shapes.size() > 1 ? module.TupleShape(shapes) : *shapes.front(),
          module.FreshName(NameOf(launch)), module.arena().Copy<Attribute>(attributes)};
}

}  // namespace hlofuse::scheduled
