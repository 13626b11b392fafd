#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "llvm/AsmParser/Parser.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"

#include "hlofuse/emitters/host.h"
#include "hlofuse/emitters/host/retarget.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr size_t kAllocationAlignment = 256;  // As a GPU's allocator gives.
constexpr char kPoison = -1;                  // A NaN in most float types.
constexpr size_t kLeastFiberStackBytes = 64 << 10;
constexpr size_t kFiberStackBytesPerInstruction = 16;

absl::Status ToStatus(llvm::Error error) {
  return error ? absl::InternalError(llvm::toString(std::move(error))) : absl::OkStatus();
}

class HostExecutor final : public launch::Executor {
 public:
  HostExecutor(std::unique_ptr<llvm::orc::LLJIT> jit, const HostOptions& options)
      : jit_(std::move(jit)), options_(options) {}

  absl::StatusOr<Address> Allocate(size_t bytes) override {
    Allocation allocation{{static_cast<char*>(std::calloc(bytes + kAllocationAlignment, 1)), std::free}, {}};
    if (allocation.block == nullptr)
      return absl::ResourceExhaustedError(Concat("there is no memory for a buffer of ", bytes, " bytes"));
    char* start = allocation.block.get() + kAllocationAlignment -
                  reinterpret_cast<uintptr_t>(allocation.block.get()) % kAllocationAlignment;
    allocation.memory = {start, bytes};
    return allocations_.emplace(reinterpret_cast<Address>(start), std::move(allocation)).first->first;
  }

  absl::Status Write(Address to, std::string_view bytes) override {
    std::ranges::copy(bytes, MemoryAt(to).begin());
    return absl::OkStatus();
  }
  absl::Status Read(Address from, std::span<char> bytes) override {
    std::ranges::copy(MemoryAt(from).first(bytes.size()), bytes.begin());
    return absl::OkStatus();
  }
  absl::Status Copy(Address to, Address from, size_t bytes) override {
    return Write(to, {MemoryAt(from).data(), bytes});
  }

  absl::Status Launch(const launch::KernelEntry& kernel, const std::string& code,
                      std::span<const Address> arguments) override {
    const absl::StatusOr<Address> shared =
        Allocate(static_cast<size_t>(kernel.dynamic_shared_memory_bytes.value_or(kernel.shared_memory_bytes)));
    if (!shared.ok()) return shared.status();
    for (size_t result = 0; result < kernel.result_count; ++result) {
      if (std::ranges::count(kernel.in_place, result, &launch::InPlace::result) == 0)
        std::ranges::fill(MemoryAt(arguments[kernel.input_count + result]), kPoison);
    }
    const llvm::orc::ResourceTrackerSP tracker = jit_->getMainJITDylib().createResourceTracker();
    absl::Status status = CompileAndRun(kernel, code, arguments, MemoryAt(*shared), tracker);
    status.Update(ToStatus(tracker->remove()));
    allocations_.erase(*shared);
    return status;
  }

 private:
  struct Allocation {
    std::unique_ptr<char, void (*)(void*)> block;
    std::span<char> memory;
  };

  std::span<char> MemoryAt(Address address) const { return allocations_.at(address).memory; }

  absl::Status CompileAndRun(const launch::KernelEntry& kernel, const std::string& code,
                             std::span<const Address> arguments, std::span<char> shared,
                             const llvm::orc::ResourceTrackerSP& tracker) {
    auto context = std::make_unique<llvm::LLVMContext>();
    llvm::SMDiagnostic diagnostic;
    std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(code, diagnostic, *context);
    if (module == nullptr) return InvalidInput("its code is not LLVM IR: ", diagnostic.getMessage().str());
    std::string problems;
    if (llvm::raw_string_ostream stream(problems); llvm::verifyModule(*module, &stream)) return InvalidInput(problems);
    llvm::Function* function = module->getFunction(kernel.symbol);
    if (function == nullptr || function->arg_size() != arguments.size())
      return InvalidInput("its code does not fit the manifest");

    emit::HostThreads threads(kernel.threads, options_.backwards);
    std::vector<std::span<char>> buffers;
    for (const Address each : arguments) buffers.push_back(MemoryAt(each));
    emit::AccessMeter meter(threads.position(), options_);
    const absl::StatusOr<bool> cooperates = emit::RetargetToHost(*module, *function, {threads, buffers, shared, meter});
    if (!cooperates.ok()) return cooperates.status();
    const size_t stack_bytes = kLeastFiberStackBytes + kFiberStackBytesPerInstruction * function->getInstructionCount();
    module->setTargetTriple(jit_->getTargetTriple().str());
    module->setDataLayout(jit_->getDataLayout());
    if (llvm::Error error = jit_->addIRModule(tracker, {std::move(module), std::move(context)}))
      return ToStatus(std::move(error));
    llvm::Expected<llvm::orc::ExecutorAddr> entry = jit_->lookup(emit::kHostEntry);
    if (!entry) return ToStatus(entry.takeError());

    threads.Start([run = entry->toPtr<void(const Address*)>(), arguments] { run(arguments.data()); }, *cooperates,
                  stack_bytes);
    for (int64_t step = 0; step < kernel.blocks && meter.status().ok(); ++step) {
      std::ranges::fill(shared, kPoison);
      if (absl::Status status =
              threads.RunBlock(static_cast<uint32_t>(options_.backwards ? kernel.blocks - 1 - step : step));
          !status.ok())
        return status;
      meter.EndBlock();
    }
    meter.counts().instruction = kernel.instruction;
    if (options_.counts != nullptr) options_.counts->push_back(meter.counts());
    return meter.status();
  }

  std::unique_ptr<llvm::orc::LLJIT> jit_;
  HostOptions options_;
  std::map<Address, Allocation> allocations_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<launch::Executor>> OpenHost(const HostOptions& options) {
  static std::once_flag once;  // LLVM's list of targets belongs to the process.
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  llvm::Expected<llvm::orc::JITTargetMachineBuilder> machine = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!machine) return ToStatus(machine.takeError());
  machine->setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  machine->getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  llvm::Expected<std::unique_ptr<llvm::orc::LLJIT>> jit =
      llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(std::move(*machine)).create();
  if (!jit) return ToStatus(jit.takeError());
  return std::make_unique<HostExecutor>(std::move(*jit), options);
}

}  // namespace hlofuse
