#include "tests/support/execution.h"

#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

#include "hlofuse/emitters/emit.h"
#include "hlofuse/hlo/float_format.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse {
namespace {

template <typename T>
T OrThrow(absl::StatusOr<T> value) {
  if (!value.ok()) throw std::runtime_error(value.status().ToString());
  return *std::move(value);
}

class Repeater final : public launch::Executor {
 public:
  Repeater(std::unique_ptr<Executor> inner, int repeats) : inner_(std::move(inner)), repeats_(repeats) {}

  absl::StatusOr<Address> Allocate(size_t bytes) override { return inner_->Allocate(bytes); }
  absl::Status Write(Address to, std::string_view bytes) override { return inner_->Write(to, bytes); }
  absl::Status Read(Address from, std::span<char> bytes) override { return inner_->Read(from, bytes); }
  absl::Status Copy(Address to, Address from, size_t bytes) override { return inner_->Copy(to, from, bytes); }
  absl::Status Launch(const launch::KernelEntry& kernel, const std::string& code,
                      std::span<const Address> arguments) override {
    absl::Status status;
    for (int done = 0; done < repeats_; ++done) status.Update(inner_->Launch(kernel, code, arguments));
    return status;
  }

 private:
  std::unique_ptr<Executor> inner_;
  int repeats_;
};

std::string ToBytes(const Array& array) {
  const auto part = static_cast<size_t>(ByteWidth(PartType(array.shape->type)));
  std::string bytes;
  for (const Element& each : array.elements) {
    bytes.append(reinterpret_cast<const char*>(&each.bits), part);
    if (IsComplex(array.shape->type)) bytes.append(reinterpret_cast<const char*>(&each.imaginary_bits), part);
  }
  return bytes;
}

Array FromBytes(const Shape& shape, const std::string& bytes) {
  const auto part = static_cast<size_t>(ByteWidth(PartType(shape.type)));
  Array array{&shape, std::vector<Element>(static_cast<size_t>(shape.element_count))};
  const char* at = bytes.data();
  for (Element& each : array.elements) {
    std::memcpy(&each.bits, at, part);
    if (IsComplex(shape.type)) std::memcpy(&each.imaginary_bits, at + part, part);
    if (BitWidth(shape.type) < 8) each.bits &= (1U << BitWidth(shape.type)) - 1;
    at += ByteWidth(shape.type);
  }
  return array;
}

bool IsInexact(ElementType type) { return IsFloating(type) || IsComplex(type); }

int MantissaBits(ElementType type) {
  return IsNarrowFloat(type) ? FormatOf(type).mantissa_bits : type == ElementType::kF32 ? 23 : 52;
}

bool AreClose(double expected, double found, double slack) {
  return expected == found || (std::isnan(expected) && std::isnan(found)) || std::abs(expected - found) <= slack;
}

std::string Show(ElementType type, Element element) {
  const std::complex<double> value = IsInexact(type) ? ToComplex(type, element) : 0;
  return IsInexact(type) ? Concat(value.real(), "+", value.imag(), "i") : Concat(ToInteger(type, element));
}

std::string FirstDifference(const Array& expected, const Array& found, Tolerance tolerance) {
  const ElementType type = expected.shape->type;
  const auto size = [&](Element each) {
    const double length = std::abs(ToComplex(type, each));
    return std::isfinite(length) ? length : 0;
  };
  double largest = 0;
  if (IsInexact(type) && tolerance.by_largest) {
    for (const Element each : expected.elements) largest = std::max(largest, size(each));
  }
  for (size_t at = 0; at < expected.elements.size(); ++at) {
    const Element want = expected.elements[at];
    const Element have = found.elements[at];
    if (want == have) continue;
    if (IsInexact(type)) {
      const double slack = tolerance.ulps * std::ldexp(std::max(largest, size(want)), -MantissaBits(PartType(type)));
      const std::complex<double> a = ToComplex(type, want);
      const std::complex<double> b = ToComplex(type, have);
      const bool signs_differ =
          tolerance.ulps == 0 && !std::isnan(a.real()) && std::signbit(a.real()) != std::signbit(b.real());
      if (!signs_differ && AreClose(a.real(), b.real(), slack) && AreClose(a.imag(), b.imag(), slack)) continue;
    }
    return Concat("element ", at, " of ", expected.shape->text, " is ", Show(type, have), ", not ", Show(type, want));
  }
  return "";
}

}  // namespace

Arrays RandomArguments(const Module& module, uint32_t seed) {
  std::mt19937 random(seed);
  const auto fraction = [&] { return static_cast<double>(random() % 2001) / 1000 - 1; };
  Arrays arguments;
  const Computation& entry = module[module.entry()];
  for (const InstructionId parameter : entry.parameters) {
    for (const Shape* shape : ArrayShapes(entry[parameter].shape())) {
      Array& array = arguments.emplace_back(shape, std::vector<Element>(static_cast<size_t>(shape->element_count)));
      for (Element& each : array.elements) {
        if (IsInexact(shape->type)) {
          each = FromComplex(shape->type, {fraction(), fraction()});
        } else {
          each = FromInteger(shape->type, shape->type == ElementType::kPred ? random() % 2 : random() % 41 - 4);
        }
      }
    }
  }
  return arguments;
}

Device DeviceOfCapability(int capability) {
  Device device = FindDevice("h100-sxm").value();
  device.compute_capability = capability;
  return device;
}

Arrays RunOnHost(const Module& module, const Device& device, const Arrays& arguments, const HostOptions& options,
                 int repeats, bool dynamic_shared_memory) {
  const launch::Program program =
      OrThrow(Emit(module, device, {.format = CodeFormat::kLlvm, .dynamic_shared_memory = dynamic_shared_memory}));
  std::vector<std::string> inputs;
  for (const Array& each : arguments) inputs.push_back(ToBytes(each));
  Repeater executor(OrThrow(OpenHost(options)), repeats);
  const std::vector<std::string> outputs = OrThrow(launch::Run(program, inputs, executor));
  Arrays results;
  for (const Shape* shape : ArrayShapes(module[module.entry()].result_shape()))
    results.push_back(FromBytes(*shape, outputs[results.size()]));
  return results;
}

std::string FirstDifference(const Arrays& expected, const Arrays& found, Tolerance tolerance) {
  for (size_t at = 0; at < expected.size(); ++at) {
    const std::string difference = FirstDifference(expected[at], found.at(at), tolerance);
    if (!difference.empty()) return Concat("result ", at, ": ", difference);
  }
  return "";
}

}  // namespace hlofuse
