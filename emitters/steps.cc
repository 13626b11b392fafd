#include "hlofuse/emitters/steps.h"

#include <algorithm>
#include <map>
#include <utility>

#include "hlofuse/emitters/packing.h"
#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/hlo/aliasing.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::emit {
namespace {

using launch::Step;

// First each array that is made gets a number, and the steps are written in those. Then arrays share buffers.
class StepWriter {
 public:
  StepWriter(const Module& module, launch::Program& program)
      : entry_(module[module.entry()]), program_(program), manifest_(program.manifest), values_(entry_.size()) {}

  void Run(const IdVector<InstructionId, size_t>& kernels) {
    for (const InstructionId id : entry_.parameters) {
      for (const Shape* each : ArrayShapes(entry_[id].shape())) {
        manifest_.arguments.push_back({values_[id].emplace_back(arrays_.size()), LayoutOf(*each)});
        arrays_.push_back({.bytes = BytesOf(*each), .is_given = true});
      }
    }
    for (const InstructionId id : entry_.ids()) {
      if (entry_[id].opcode() != Opcode::kParameter) Add(id, kernels[id]);
    }
    for (const Shape* each : ArrayShapes(entry_.result_shape())) {
      const size_t array = values_[entry_.root][manifest_.results.size()];
      manifest_.results.push_back({array, LayoutOf(*each)});
      arrays_[array].last_step = steps_.size();
    }
    AssignBuffers();
  }

 private:
  struct Array {
    int64_t bytes = 0;
    bool is_given = false;  // An argument or a constant, which no step may change.
    std::string constant;
    size_t last_step = 0;
    size_t buffer = 0;
  };

  static int64_t BytesOf(const Shape& shape) { return RoundUp(LayoutOf(shape).byte_size(), launch::kBufferAlignment); }

  void Add(InstructionId id, size_t kernel) {
    const Instruction& instruction = entry_[id];
    const Opcode opcode = instruction.opcode();
    const auto shapes = ArrayShapes(instruction.shape());
    std::vector<size_t> inputs;
    for (const InstructionId each : instruction.operands())
      inputs.insert(inputs.end(), values_[each].begin(), values_[each].end());
    if (ReusesOperandBuffers(opcode) && opcode != Opcode::kWhile) {
      const size_t first = opcode == Opcode::kGetTupleElement
                               ? FirstArrayOfElement(entry_.operand_shape(instruction, 0), instruction.tuple_index())
                               : 0;
      const std::span own = std::span(inputs).subspan(first, shapes.size());
      return values_[id].assign(own.begin(), own.end());
    }
    for (const Shape* each : shapes) {
      values_[id].push_back(arrays_.size());
      arrays_.push_back({.bytes = BytesOf(*each), .last_step = steps_.size()});
    }
    if (opcode == Opcode::kConstant && instruction.shape().is_array() && !instruction.is_elided_constant()) {
      arrays_.back().is_given = true;
      arrays_.back().constant = Concat("constant-", id.index(), ".bin");
      program_.files[arrays_.back().constant] = PackElements(instruction.shape(), ConstantElements(instruction));
      return;
    }
    for (const size_t each : inputs) arrays_[each].last_step = steps_.size();
    steps_.push_back({.kind = kernel == kNoKernel ? Step::Kind::kExternal : Step::Kind::kLaunch,
                      .instruction = std::string(instruction.name()),
                      .opcode = std::string(Name(opcode)),
                      .kernel = kernel == kNoKernel ? 0 : kernel,
                      .inputs = std::move(inputs),
                      .results = values_[id]});
  }

  size_t TakeBuffer(const Array& array) {
    if (const auto found = free_.find(array.bytes); found != free_.end()) return free_.extract(found).mapped();
    manifest_.buffers.push_back({array.bytes, array.constant});
    if (!array.constant.empty()) manifest_.buffers.back().constant_bytes = std::ssize(program_.files[array.constant]);
    return manifest_.buffers.size() - 1;
  }

  // A kernel overwrites its input only if nothing else needs that. Otherwise it is given a copy.
  void AssignStep(size_t number, Step step) {
    std::vector<size_t> ending = step.inputs;
    SortDistinct(ending);
    ending.insert(ending.end(), step.results.begin(), step.results.end());
    const std::vector<size_t> inputs = step.inputs;
    for (size_t& each : step.inputs) each = arrays_[each].buffer;
    const std::span<const launch::InPlace> in_place =
        step.kind == Step::Kind::kLaunch ? manifest_.kernels[step.kernel].in_place : std::span<const launch::InPlace>();
    for (size_t result = 0; result < step.results.size(); ++result) {
      Array& array = arrays_[step.results[result]];
      const auto pair = std::ranges::find(in_place, result, &launch::InPlace::result);
      const Array* old = pair == in_place.end() ? nullptr : &arrays_[inputs[pair->input]];
      if (old != nullptr && !old->is_given && old->last_step == number &&
          std::ranges::count(inputs, inputs[pair->input]) == 1) {
        array.buffer = old->buffer;
        std::erase(ending, inputs[pair->input]);
      } else {
        array.buffer = TakeBuffer(array);
        if (old != nullptr)
          manifest_.steps.push_back({Step::Kind::kCopy, step.instruction, "copy", 0, {old->buffer}, {array.buffer}});
      }
      if (old != nullptr) step.inputs[pair->input] = array.buffer;
      step.results[result] = array.buffer;
    }
    manifest_.steps.push_back(std::move(step));
    for (const size_t each : ending) {
      const Array& array = arrays_[each];
      if (!array.is_given && array.last_step == number) free_.emplace(array.bytes, array.buffer);
    }
  }

  void AssignBuffers() {
    for (Array& each : arrays_) {
      if (each.is_given) each.buffer = TakeBuffer(each);
    }
    for (size_t number = 0; number < steps_.size(); ++number) AssignStep(number, std::move(steps_[number]));
    for (launch::ArrayEntry& each : manifest_.arguments) each.buffer = arrays_[each.buffer].buffer;
    for (launch::ArrayEntry& each : manifest_.results) each.buffer = arrays_[each.buffer].buffer;
  }

  const Computation& entry_;
  launch::Program& program_;
  launch::Manifest& manifest_;
  IdVector<InstructionId, std::vector<size_t>> values_;
  std::vector<Array> arrays_;
  std::vector<Step> steps_;
  std::multimap<int64_t, size_t> free_;  // By size.
};

}  // namespace

void AddSteps(const Module& module, const IdVector<InstructionId, size_t>& kernels, launch::Program& program) {
  StepWriter(module, program).Run(kernels);
}

}  // namespace hlofuse::emit
