#include "tests/support/random_fusions.h"

#include <algorithm>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/effects.h"
#include "hlofuse/hlo/text/attribute_text.h"

namespace hlofuse {
namespace {

// Instructions that are next to each other can always be wrapped without making a cycle.
class FusionWrapper {
 public:
  FusionWrapper(Module& module, uint32_t seed)
      : module_(module),
        old_(module[module.entry()]),
        random_(seed),
        outer_(module),
        inner_(module),
        outside_(old_.size()),
        last_user_(old_.size(), InstructionId(0)),
        stays_outside_(old_.size()) {
    for (const InstructionId id : old_.ids()) {
      for (const InstructionId each : old_[id].operands()) last_user_[each] = id;
      for (const InstructionId each : old_[id].control_predecessors()) stays_outside_[each] = stays_outside_[id] = 1;
      if (old_[id].opcode() == Opcode::kParameter || HasOwnSideEffect(old_[id])) stays_outside_[id] = 1;
    }
    last_user_[old_.root] = InstructionId(old_.size());
  }

  void Run() {
    for (size_t first = 0, end = 0; first < old_.size(); first = end) {
      const size_t limit = std::min(old_.size(), first + Below(8));
      while (end < limit && stays_outside_[InstructionId(end)] == 0) ++end;
      if (end > first) {
        Wrap(first, end);
      } else {
        const InstructionId bare(end++);
        outside_[bare] = outer_.AddMapped(old_[bare], outside_);
      }
    }
    module_.Replace(module_.entry(), outer_.Finish(old_.name, outside_[old_.root], old_.attributes));
    module_.RemoveUnreachableComputations();
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  Instruction Make(Opcode opcode, const Shape& shape, std::vector<Attribute> attributes = {}) {
    return {opcode, shape, module_.FreshName(Name(opcode)), module_.arena().Copy<Attribute>(attributes)};
  }

  InstructionId Tuple(const std::vector<InstructionId>& elements) {
    std::vector<const Shape*> shapes;
    for (const InstructionId each : elements) shapes.push_back(&inner_[each].shape());
    return inner_.Add(Make(Opcode::kTuple, module_.TupleShape(shapes)), elements);
  }

  InstructionId Element(InstructionId tuple, size_t index) {
    const Attribute position = MakeAttribute(AttributeKey::kIndex, static_cast<int64_t>(index), module_.arena());
    return outer_.Add(Make(Opcode::kGetTupleElement, *outer_[tuple].shape().elements[index], {position}), {tuple});
  }

  // The body's value for an old instruction. One from outside may get several parameters.
  InstructionId Inside(InstructionId id) {
    if (inside_.contains(id) && (id >= first_ || Below(4) != 0)) return inside_[id];
    Instruction parameter = Make(Opcode::kParameter, old_[id].shape());
    parameter.set_parameter_number(operands_.size());
    operands_.push_back(outside_[id]);
    return inside_[id] = inner_.Add(parameter);
  }

  void Wrap(size_t first, size_t end) {
    first_ = InstructionId(first);
    inside_.clear();
    operands_.clear();
    if (first > 0 && outside_[InstructionId(first - 1)] && Below(8) == 0) Inside(InstructionId(first - 1));
    std::vector<InstructionId> results;
    for (size_t at = first; at < end; ++at) {
      const InstructionId id(at);
      std::vector<InstructionId> operands;
      for (const InstructionId each : old_[id].operands()) operands.push_back(Inside(each));
      inside_[id] = inner_.Add(old_[id], operands);
      if (last_user_[id].index() >= end || (at + 1 == end && results.empty())) results.push_back(id);
    }
    for (const auto& [id, unused] : inside_) {
      if (Below(id < first_ ? 40 : old_[id].opcode() == Opcode::kBitcast ? 2 : 8) == 0) results.push_back(id);
    }
    for (size_t at = 0; at < results.size(); ++at) std::swap(results[at], results[Below(at + 1)]);
    Return(results);
  }

  void Return(const std::vector<InstructionId>& results) {
    std::vector<InstructionId> values;
    for (const InstructionId each : results) values.push_back(inside_[each]);
    const bool is_tuple = values.size() > 1 || Below(6) == 0;
    const bool is_nested = Below(20) == 0;
    InstructionId root = is_tuple ? Tuple(values) : values.front();
    if (is_nested) root = Tuple({root});
    const ComputationId body = module_.Add(inner_.Finish(module_.FreshName("wrapped"), root));
    const FusionKind kind = Below(2) == 0 ? FusionKind::kLoop : FusionKind::kInput;
    InstructionId fusion =
        outer_.Add(Make(Opcode::kFusion, module_[body].result_shape(),
                        {MakeAttribute(AttributeKey::kKind, static_cast<int64_t>(kind), module_.arena()),
                         MakeAttribute(AttributeKey::kCalls, body, module_.arena())}),
                   operands_);
    if (is_nested) fusion = Element(fusion, 0);
    for (size_t at = 0; at < results.size(); ++at) outside_[results[at]] = is_tuple ? Element(fusion, at) : fusion;
  }

  Module& module_;
  const Computation old_;
  std::mt19937 random_;
  ComputationWriter outer_;
  ComputationWriter inner_;
  IdVector<InstructionId, InstructionId> outside_;
  IdVector<InstructionId, InstructionId> last_user_;
  IdVector<InstructionId, uint8_t> stays_outside_;
  // Of the fusion being written.
  InstructionId first_;
  std::map<InstructionId, InstructionId> inside_;
  std::vector<InstructionId> operands_;
};

}  // namespace

Module WithRandomFusions(Module module, uint32_t seed) {
  FusionWrapper(module, seed).Run();
  return module;
}

}  // namespace hlofuse
