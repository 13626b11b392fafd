#include "hlofuse/emitters/launch/cuda.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::launch {
namespace {

constexpr char kCudaDriver[] = "libcuda.so.1";
constexpr size_t kCopiedBytes = size_t{256} << 20;  // Far more than any cache holds.
constexpr int kLaunchesPerSample = 10;

// From cuda.h. Handles are pointers, a device is an int, and 0 is success.
using Handle = void*;
constexpr int kMaxDynamicSharedSizeAttribute = 8;

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(void* library, Measurements* measurements) : library_(library), measurements_(measurements) {}

  ~CudaExecutor() override {
    for (const Address each : allocations_) Call("cuMemFree_v2", each).IgnoreError();
    for (Handle each : modules_) Call("cuModuleUnload", each).IgnoreError();
    for (Handle each : events_) {
      if (each != nullptr) Call("cuEventDestroy_v2", each).IgnoreError();
    }
    if (context_ != nullptr) Call("cuDevicePrimaryCtxRelease_v2", device_).IgnoreError();
  }

  absl::Status Start() {
    absl::Status status = Call("cuInit", 0U);
    if (status.ok()) status = Call("cuDeviceGet", &device_, 0);
    if (status.ok()) status = Call("cuDevicePrimaryCtxRetain", &context_, device_);
    if (status.ok()) status = Call("cuCtxSetCurrent", context_);
    return status.ok() && measurements_ != nullptr ? MeasureDevice() : status;
  }

  absl::StatusOr<Address> Allocate(size_t bytes) override {
    Address address = 0;
    if (absl::Status status = Call("cuMemAlloc_v2", &address, std::max<size_t>(bytes, 1)); !status.ok()) return status;
    allocations_.push_back(address);
    if (absl::Status status = Call("cuMemsetD8_v2", address, uint8_t{0}, bytes); !status.ok()) return status;
    return address;
  }

  absl::Status Write(Address to, std::string_view bytes) override {
    return Call("cuMemcpyHtoD_v2", to, bytes.data(), bytes.size());
  }
  absl::Status Read(Address from, std::span<char> bytes) override {
    return Call("cuMemcpyDtoH_v2", bytes.data(), from, bytes.size());
  }
  absl::Status Copy(Address to, Address from, size_t bytes) override {
    return Call("cuMemcpyDtoD_v2", to, from, bytes);
  }

  absl::Status Launch(const KernelEntry& kernel, const std::string& code, std::span<const Address> arguments) override {
    Handle module = nullptr;
    Handle function = nullptr;
    if (absl::Status status = Call("cuModuleLoadData", &module, code.c_str()); !status.ok()) return status;
    modules_.push_back(module);
    if (absl::Status status = Call("cuModuleGetFunction", &function, module, kernel.symbol.c_str()); !status.ok())
      return status;
    const auto shared_bytes = static_cast<int>(kernel.dynamic_shared_memory_bytes.value_or(0));
    if (shared_bytes > 0) {
      absl::Status status = Call("cuFuncSetAttribute", function, kMaxDynamicSharedSizeAttribute, shared_bytes);
      if (!status.ok()) return status;
    }
    std::vector<const void*> pointers;
    for (const Address& each : arguments) pointers.push_back(&each);
    const auto launch = [&] {
      return Call("cuLaunchKernel", function, static_cast<unsigned>(kernel.blocks), 1U, 1U,
                  static_cast<unsigned>(kernel.threads), 1U, 1U, static_cast<unsigned>(shared_bytes), Handle(),
                  pointers.data(), Handle());
    };
    absl::Status status = launch();
    // So that a fault is laid at the right kernel's door.
    if (status.ok()) status = Call("cuCtxSynchronize");
    if (!status.ok() || measurements_ == nullptr) return status;
    return Time(launch, measurements_->launches.emplace_back(Measurements::Launch{&kernel, 0}).time_us);
  }

 private:
  // The arguments must have the very types of the function's parameters.
  template <typename... Arguments>
  absl::Status Call(const char* name, Arguments... arguments) const {
    auto* const function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    if (function == nullptr) return absl::UnavailableError(Concat("the NVIDIA driver is too old: it lacks ", name));
    const int result = function(arguments...);
    if (result == 0) return absl::OkStatus();
    const char* text = nullptr;
    if (auto* const describe = reinterpret_cast<int (*)(int, const char**)>(dlsym(library_, "cuGetErrorString")))
      describe(result, &text);
    return absl::UnavailableError(
        Concat("the NVIDIA driver's ", name, " failed: ", text == nullptr ? "error" : text, " (", result, ")"));
  }

  // The median of several samples.
  absl::Status Time(absl::FunctionRef<absl::Status()> work, double& time_us) {
    std::array<float, 7> samples_ms{};
    absl::Status status;
    for (float& each : samples_ms) {
      status.Update(Call("cuEventRecord", events_[0], Handle()));
      for (int launch = 0; launch < kLaunchesPerSample; ++launch) status.Update(work());
      status.Update(Call("cuEventRecord", events_[1], Handle()));
      status.Update(Call("cuEventSynchronize", events_[1]));
      status.Update(Call("cuEventElapsedTime", &each, events_[0], events_[1]));
    }
    std::ranges::sort(samples_ms);
    time_us = 1000.0 * samples_ms[samples_ms.size() / 2] / kLaunchesPerSample;
    return status;
  }

  absl::Status MeasureDevice() {
    std::array<char, 256> name{};
    absl::Status status = Call("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device_);
    measurements_->device = name.data();
    for (Handle& each : events_) status.Update(Call("cuEventCreate", &each, 0U));
    const absl::StatusOr<Address> memory = Allocate(2 * kCopiedBytes);
    status.Update(memory.status());
    double time_us = 0;
    if (status.ok()) status = Time([&] { return Copy(*memory + kCopiedBytes, *memory, kCopiedBytes); }, time_us);
    measurements_->copy_bytes_per_s = 2e6 * kCopiedBytes / time_us;
    return status;
  }

  void* library_;  // Never closed, since the driver keeps threads of its own.
  Measurements* measurements_;
  int device_ = 0;
  Handle context_ = nullptr;
  std::array<Handle, 2> events_{};
  std::vector<Handle> modules_;
  std::vector<Address> allocations_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> OpenCuda(Measurements* measurements) {
  void* library = dlopen(kCudaDriver, RTLD_NOW);
  if (library == nullptr) return absl::UnavailableError(Concat("no NVIDIA driver was found: ", dlerror()));
  auto executor = std::make_unique<CudaExecutor>(library, measurements);
  if (absl::Status status = executor->Start(); !status.ok()) return status;
  return executor;
}

}  // namespace hlofuse::launch
