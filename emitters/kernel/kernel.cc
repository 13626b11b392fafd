#include "hlofuse/emitters/kernel/kernel.h"

#include <algorithm>
#include <future>
#include <span>

#include "boost/context/fiber.hpp"
#include "boost/context/protected_fixedsize_stack.hpp"

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/fusion/native/registers.h"

namespace hlofuse::emit {
namespace {

constexpr int64_t kMostBlocksPerCore = 16;  // Hardware, on sm_75.

using native::Part;
using native::Stage;

constexpr char kTriple[] = "nvptx64-nvidia-cuda";
constexpr char kDataLayout[] = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64";

// The evaluator recurses over the body, whose size the matcher has bounded.
constexpr size_t kStackBytesPerOp = 8 << 10;
constexpr size_t kLeastStackBytes = 1 << 20;

void EmitTile(Block& block, const Part& part, Index tile) {
  Indices coordinates = block.algebra().Delinearize(tile, part.grid);
  coordinates.push_back(tile);
  block.set_tile(std::move(coordinates));
  for (const Stage& stage : part.stages) {
    if (stage.waits) Barrier(block.builder());
    EmitStage(block, stage);
  }
}

void EmitPart(Block& block, const Part& part, Index number) {
  Code& code = block.code();
  block.ReadFrom({});
  for (const native::Spread& each : part.spreads) StartSpread(block, each);
  for (const native::Bins& each : part.bins) ClearBins(block, each);
  if (!part.spreads.empty()) Barrier(block.builder());
  const bool shares_memory =
      std::ranges::any_of(part.stages, [](const Stage& each) { return each.waits || each.fold.exchange_slots > 0; });
  code.Loop(part.tiles_per_block, {}, [&](Index turn, const Values&) {
    const Index tile = block.algebra().Add(turn, number, part.tiles_per_block);
    code.If(code.Below(tile, part.tile_count()), [&] { EmitTile(block, part, tile); });
    if (shares_memory && part.tiles_per_block > 1) Barrier(block.builder());
    return Values();
  });
  block.ReadFrom({});
  for (const native::Bins& each : part.bins) AddBinsToResult(block, each);
  for (const native::Spread& each : part.spreads) FinishSpread(block, part, each, number);
}

class KernelEmitter {
 public:
  KernelEmitter(const KernelSource& kernel, llvm::Function& function)
      : block_(kernel, function), blueprint_(kernel.plan.lowering->blueprint) {}

  void Run() {
    Value* number = BlockNumber(block_.builder());
    if (const std::optional<native::TopK>& top = blueprint_.top_k) {
      (top->team_size > 0 ? EmitTopKInTeams : EmitTopK)(block_, *top, block_.code().Variable(number, top->blocks - 1));
    } else if (const std::optional<native::Segments>& segments = blueprint_.segments) {
      EmitSegments(block_, *segments, block_.code().Variable(number, segments->blocks() - 1));
    } else if (const std::optional<native::LongScan>& scan = blueprint_.long_scan) {
      EmitLongScan(block_, *scan, block_.code().Variable(number, scan->rows * scan->tiles_of_row - 1));
    } else if (const std::optional<native::Pairs>& pairs = blueprint_.pairs) {
      EmitPairs(block_, *pairs, block_.code().Variable(number, pairs->thread_strips * pairs->loop_strips - 1));
    } else if (blueprint_.recurrence) {
      EmitWhile(block_, blueprint_.parts.front(), *blueprint_.recurrence,
                block_.code().Variable(number, BlocksOf(blueprint_.parts) - 1));
    } else if (!blueprint_.parts.empty()) {
      EmitParts(blueprint_.parts, number, false);
    }
    block_.builder().CreateRetVoid();
    block_.PromoteRegisters();
  }

 private:
  static int64_t BlocksOf(std::span<const Part> parts) {
    int64_t count = 0;
    for (const Part& each : parts) count += each.block_count;
    return count;
  }

  // A block finds its part by halving the list, which is never cut between the parts of one epilogue.
  void EmitParts(std::span<const Part> parts, Value* number, bool has_epilogue_above) {
    Builder& b = block_.builder();
    const int64_t blocks = BlocksOf(parts);
    const size_t epilogue = parts.front().epilogue;
    if (!has_epilogue_above && epilogue != Part::kNoEpilogue && epilogue == parts.back().epilogue) {
      EmitParts(parts, number, true);
      return IfLastToArrive(block_, blueprint_.epilogues[epilogue].counter_at, {},
                            b.getInt32(static_cast<uint32_t>(blocks)),
                            [&] { EmitPart(block_, blueprint_.epilogues[epilogue], {}); });
    }
    const Index index = block_.code().Variable(number, blocks - 1);
    if (parts.size() == 1) return EmitPart(block_, parts.front(), index);
    const auto can_cut = [&](size_t at) {
      return has_epilogue_above || parts[at].epilogue == Part::kNoEpilogue ||
             parts[at].epilogue != parts[at - 1].epilogue;
    };
    size_t cut = parts.size() / 2;
    while (cut < parts.size() && !can_cut(cut)) ++cut;
    while (cut == parts.size() || !can_cut(cut)) --cut;
    const int64_t first_half = BlocksOf(parts.first(cut));
    block_.code().IfElse(
        block_.code().Below(index, first_half), [&] { EmitParts(parts.first(cut), number, has_epilogue_above); },
        [&] {
          EmitParts(parts.subspan(cut), b.CreateSub(number, b.getInt32(static_cast<uint32_t>(first_half))),
                    has_epilogue_above);
        });
  }

  Block block_;
  const native::Blueprint& blueprint_;
};

// Left to itself, ptxas may spill to get under 32 registers. Told of no neighbours, it takes all that it can use.
int64_t LeastBlocksPerCore(const KernelPlan& plan) {
  const int64_t limit = native::RegisterLimitFor(plan.lowering->blueprint.registers_per_thread);
  return std::clamp<int64_t>(native::kRegistersPerCore / limit / plan.threads_per_block, 1, kMostBlocksPerCore);
}

llvm::Function& DeclareKernel(const KernelSource& kernel, llvm::Module& module) {
  const KernelPlan& plan = kernel.plan;
  llvm::LLVMContext& context = module.getContext();
  const Body& body = plan.lowering->body;
  const size_t inputs = InputCount(kernel);
  const size_t arrays = inputs + body.results().size();
  const std::vector<llvm::Type*> pointers(arrays + (plan.scratch_bytes > 0 ? 1 : 0),
                                          llvm::PointerType::get(context, kGlobalSpace));
  llvm::Function& function =
      *llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), pointers, false),
                              llvm::Function::ExternalLinkage, kernel.symbol, module);
  function.setDoesNotThrow();
  for (llvm::Argument& each : function.args()) {
    const bool is_input = each.getArgNo() < inputs;
    each.setName(is_input ? "input" : each.getArgNo() < arrays ? "result" : "scratch");
    each.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(native::kVectorBytes)));
    if (each.getArgNo() < arrays) each.addAttr(llvm::Attribute::NoAlias);
    if (is_input) each.addAttr(llvm::Attribute::ReadOnly);
  }
  const auto annotate = [&](const char* key, int64_t value) {
    llvm::Constant* number = llvm::ConstantInt::getSigned(llvm::Type::getInt32Ty(context), value);
    module.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(
            llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                                        llvm::ValueAsMetadata::get(number)}));
  };
  annotate("kernel", 1);
  annotate("reqntidx", plan.threads_per_block);
  annotate("minctasm", LeastBlocksPerCore(plan));
  return function;
}

// On a fiber, since a process may be unable to start a thread.
void RunWithStack(size_t bytes, absl::FunctionRef<void()> work) {
  std::packaged_task<void()> task(work);
  boost::context::fiber(std::allocator_arg, boost::context::protected_fixedsize_stack(bytes),
                        [&](boost::context::fiber&& caller) {
                          task();
                          return std::move(caller);
                        })
      .resume();
  task.get_future().get();
}

}  // namespace

void EmitStage(Block& block, const Stage& stage) {
  block.ReadFrom(stage.reads);
  const auto emit = stage.emitter == Emitter::kReduction     ? EmitReduction
                    : stage.emitter == Emitter::kConcatenate ? EmitConcatenate
                    : stage.emitter == Emitter::kScan        ? EmitScan
                                                             : EmitLoop;
  block.code().Forgetting([&] {
    emit(block, stage);
    return Values();
  });
}

std::unique_ptr<llvm::Module> EmitKernel(const KernelSource& kernel, const Architecture& architecture,
                                         llvm::LLVMContext& context) {
  const KernelPlan& plan = kernel.plan;
  auto module = std::make_unique<llvm::Module>(kernel.symbol, context);
  module->setTargetTriple(kTriple);
  module->setDataLayout(kDataLayout);
  llvm::Function& function = DeclareKernel(kernel, *module);
  function.addFnAttr("target-cpu", architecture.name);
  function.addFnAttr("target-features", architecture.ptx_version);
  size_t ops = plan.lowering->body.size();
  for (const auto& [id, callee] : plan.lowering->callees) ops += callee.size();
  RunWithStack(kLeastStackBytes + kStackBytesPerOp * ops, [&] { KernelEmitter(kernel, function).Run(); });
  return module;
}

}  // namespace hlofuse::emit
