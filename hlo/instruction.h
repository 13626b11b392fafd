// An instruction and a computation: small immutable records that point into their module's arena.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "hlofuse/hlo/attribute.h"
#include "hlofuse/hlo/call_sites.h"
#include "hlofuse/hlo/ids.h"
#include "hlofuse/hlo/opcode.h"
#include "hlofuse/hlo/shape.h"

namespace hlofuse {

class Instruction {
 public:
  static constexpr uint32_t kNoSource = std::numeric_limits<uint32_t>::max();
  static constexpr uint32_t kFirstBuiltOrigin = uint32_t{1} << 31;  // Past the longest text.

  // The name, the shape and the attributes must live as long as the module.
  Instruction(Opcode opcode, const Shape& shape, std::string_view name, Attributes attributes = {})
      : shape_(&shape), opcode_(opcode), wrapped_opcode_(opcode) {
    set_name(name);
    set_attributes(attributes);
  }

  Opcode opcode() const { return opcode_; }
  const Shape& shape() const { return *shape_; }
  std::string_view name() const { return {name_, name_size_}; }
  std::span<const InstructionId> operands() const { return {edges_, operand_count_}; }
  InstructionId operand(size_t position) const { return operands()[position]; }
  std::span<const InstructionId> control_predecessors() const { return predecessors().subspan(operand_count_); }
  // The operands, then the control predecessors.
  std::span<const InstructionId> predecessors() const { return {edges_, edge_count_}; }
  Attributes attributes() const { return std::span(attributes_, attribute_count_); }

  uint32_t parameter_number() const { return opcode_ == Opcode::kParameter ? number_or_site_ : 0; }
  // The innermost call that it was inlined from. For the library's own use.
  CallSiteId call_site() const { return opcode_ == Opcode::kParameter ? kOutsideCalls : CallSiteId(number_or_site_); }
  // The `op` of an async instruction that is written `op-start`, `op-update` or `op-done`; otherwise the opcode.
  Opcode wrapped_opcode() const { return wrapped_opcode_; }
  // Where the name stands in the text that was parsed, in bytes.
  uint32_t source_offset() const { return origin_ < kFirstBuiltOrigin ? origin_ : kNoSource; }
  // That offset, or else kFirstBuiltOrigin and its number among a Builder's instructions. For the library's own use.
  uint32_t origin() const { return origin_; }

  std::span<const int64_t> dimensions() const { return attributes().List(AttributeKey::kDimensions); }
  size_t tuple_index() const { return static_cast<size_t>(attributes().Integer(AttributeKey::kIndex)); }
  FusionKind fusion_kind() const { return static_cast<FusionKind>(attributes().Integer(AttributeKey::kKind)); }
  ComparisonDirection comparison_direction() const {
    return static_cast<ComparisonDirection>(attributes().Integer(AttributeKey::kDirection));
  }
  ComputationId fused_computation() const { return attributes().Callee(AttributeKey::kCalls); }
  ComputationId to_apply() const { return attributes().Callee(AttributeKey::kToApply); }
  std::string_view literal() const { return attributes().Text(AttributeKey::kConstantValue); }
  // A constant whose value the dump left out. It equals no other.
  bool is_elided_constant() const { return literal().find("...") != std::string_view::npos; }

  template <typename Visitor>
  void ForEachCallee(Visitor visit) const {
    if (MayHaveCallees(opcode_)) attributes().ForEachCallee(visit);
  }

  // For changing a copy before it goes to a ComputationWriter.
  void set_opcode(Opcode opcode) { opcode_ = wrapped_opcode_ = opcode; }
  void set_shape(const Shape& shape) { shape_ = &shape; }
  void set_name(std::string_view name) {
    name_ = name.data();
    name_size_ = static_cast<uint32_t>(name.size());
  }
  void set_attributes(Attributes attributes) {
    attributes_ = attributes.data();
    attribute_count_ = static_cast<uint16_t>(attributes.size());
  }
  void set_parameter_number(size_t number) { number_or_site_ = static_cast<uint32_t>(number); }
  void set_call_site(CallSiteId site) {
    if (opcode_ != Opcode::kParameter) number_or_site_ = site.index();
  }
  void set_wrapped_opcode(Opcode opcode) { wrapped_opcode_ = opcode; }
  void set_source_offset(size_t offset) { origin_ = static_cast<uint32_t>(offset); }
  void set_origin(uint32_t origin) { origin_ = origin; }

 private:
  friend class ComputationWriter;

  const Shape* shape_;
  const char* name_ = nullptr;
  const InstructionId* edges_ = nullptr;
  const Attribute* attributes_ = nullptr;
  uint32_t name_size_ = 0;
  uint32_t operand_count_ = 0;
  uint32_t edge_count_ = 0;
  uint32_t number_or_site_ = 0;  // A parameter is never inlined, so one field does for both.
  uint32_t origin_ = kNoSource;
  uint16_t attribute_count_ = 0;
  Opcode opcode_;
  Opcode wrapped_opcode_;
};

// Instructions in an order in which they can run. In a scheduled module, that order is the schedule.
struct Computation {
  std::string_view name;
  std::span<const Instruction> instructions;
  std::span<const InstructionId> parameters;  // By number.
  InstructionId root;
  Attributes attributes;  // Those after the closing brace.

  const Instruction& operator[](InstructionId id) const { return instructions[id.index()]; }
  size_t size() const { return instructions.size(); }
  auto ids() const { return Ids<InstructionId>(instructions.size()); }
  const Shape& result_shape() const { return (*this)[root].shape(); }
  const Shape& operand_shape(const Instruction& user, size_t position) const {
    return (*this)[user.operand(position)].shape();
  }
};

}  // namespace hlofuse
