#include "hlofuse/hlo/aliasing.h"

#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

constexpr size_t kWhole = ~size_t{0};

// `{}` or `{3}`. Nothing for a deeper index.
std::optional<size_t> ReadShapeIndex(Scanner& scanner) {
  std::optional<size_t> index = kWhole;
  scanner.Expect('{');
  scanner.ListUntil('}', [&] {
    const auto next = static_cast<size_t>(scanner.Integer());
    index = index == kWhole ? std::optional(next) : std::nullopt;
  });
  return index;
}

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
  // `{ {0}: (1, {}, may-alias), ... }`
  Scanner scanner(module.header().attributes.Text(AttributeKey::kInputOutputAlias));
  if (!scanner.Consume('{')) return {};
  scanner.ListUntil('}', [&] {
    const std::optional<size_t> output = ReadShapeIndex(scanner);
    scanner.Expect(':');
    scanner.Expect('(');
    const auto parameter = static_cast<size_t>(scanner.Integer());
    scanner.Expect(',');
    const std::optional<size_t> element = ReadShapeIndex(scanner);
    if (scanner.Consume(',')) scanner.Word();
    scanner.Expect(')');
    if (output && element && !scanner.failed()) finder.Add(*output, parameter, *element);
  });
  return std::move(finder).Take();
}

}  // namespace hlofuse
