#include "hlofuse/hlo/aliasing.h"

#include <utility>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/hlo/text/alias_text.h"

namespace hlofuse {
namespace {

constexpr size_t kWhole = ~size_t{0};

size_t ElementOrWhole(const ShapeIndex& index) { return index.empty() ? kWhole : index.front(); }

class DonationFinder {
 public:
  explicit DonationFinder(const Computation& computation) : computation_(computation) {}

  void Add(size_t output, size_t parameter, size_t element) {
    const Instruction& root = computation_[computation_.root];
    if (parameter >= computation_.parameters.size()) return;
    if (output != kWhole && (root.opcode() != Opcode::kTuple || output >= root.operands().size())) return;
    const InstructionId input =
        element == kWhole ? computation_.parameters[parameter] : Element(computation_.parameters[parameter], element);
    if (input) found_.push_back({input, output == kWhole ? computation_.root : root.operand(output)});
  }

  std::vector<Donation> Take() && { return std::move(found_); }

 private:
  InstructionId Element(InstructionId tuple, size_t index) {
    if (!std::exchange(indexed_, true)) {
      for (const InstructionId id : computation_.ids()) {
        const Instruction& each = computation_[id];
        if (each.opcode() == Opcode::kGetTupleElement)
          elements_.emplace(std::pair(each.operand(0), each.tuple_index()), id);
      }
    }
    const auto found = elements_.find(std::pair(tuple, index));
    return found == elements_.end() ? InstructionId() : found->second;
  }

  const Computation& computation_;
  bool indexed_ = false;
  absl::flat_hash_map<std::pair<InstructionId, size_t>, InstructionId> elements_;
  std::vector<Donation> found_;
};

}  // namespace

std::vector<Donation> FindDonations(const Module& module, ComputationId id) {
  const Computation& computation = module[id];
  DonationFinder finder(computation);
  if (id != module.entry()) {
    const Shape& result = computation.result_shape();
    const bool is_body =
        computation.parameters.size() == 1 && &computation[computation.parameters.front()].shape() == &result;
    for (size_t i = 0; is_body && i < result.elements.size(); ++i) finder.Add(i, 0, i);
    return std::move(finder).Take();
  }
  for (const Alias& each : ReadAliases(module.header().attributes.Text(AttributeKey::kInputOutputAlias))) {
    if (each.in_result.size() <= 1 && each.in_operand.size() <= 1)
      finder.Add(ElementOrWhole(each.in_result), each.operand, ElementOrWhole(each.in_operand));
  }
  return std::move(finder).Take();
}

}  // namespace hlofuse
