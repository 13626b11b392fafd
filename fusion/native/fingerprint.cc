#include "hlofuse/fusion/native/fingerprint.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::native {
namespace {

void AppendBody(const Body& body, const Lowering& lowering, std::string& out) {
  for (const OpId id : body.ids()) {
    const Op& op = body[id];
    out += Concat("\n", Name(op.opcode), " ", op.shape->text, op.number);
    for (const Link& each : body.links(id)) out += Concat(",", each.operand.index());
    if (!op.is_input() && !op.is_carried()) AppendAttributes(*op.instruction, out);
    if (AppliesComputation(op.opcode)) AppendBody(lowering.callees.at(op.instruction->to_apply()), lowering, out);
  }
  if (const std::optional<WhileLoop>& loop = body.loop()) {
    out += Concat("?", loop->trips.value_or(-1), ",", loop->condition.index());
    for (const Carried& each : loop->carried) out += Concat("@", each.initial.index(), ",", each.next.index());
  }
  for (const OpId each : body.arguments()) out += Concat("<", each.index());
  for (const OpId each : body.results()) out += Concat(">", each.index());
}

}  // namespace

std::string Fingerprint(const Lowering& lowering) {
  std::string text;
  AppendBody(lowering.body, lowering, text);
  for (const OpId each : lowering.blueprint.overwritten) text += Concat("=", each.index());
  return text;
}

void AppendAttributes(const Instruction& op, std::string& out) {
  for (const Attribute& each : op.attributes()) {
    const AttributeKey key = each.key();
    const bool is_incidental = IsDebugInfo(key) || key == AttributeKey::kBackendConfig ||
                               key == AttributeKey::kSharding || key == AttributeKey::kFrontendAttributes;
    if (!is_incidental && key != AttributeKey::kToApply) out += Concat(" ", each.text());
  }
}

}  // namespace hlofuse::native
