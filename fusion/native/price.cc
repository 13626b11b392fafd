#include "hlofuse/fusion/native/price.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "hlofuse/fusion/native/registers.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

// Hardware, to the nearest figure that recent NVIDIA GPUs share.
constexpr double kCoreBytesPerCycle = 64;
constexpr double kL2OverMemory = 2;
constexpr double kUsableL2 = 0.5;  // What both of its partitions read is held twice.
constexpr double kL1Bytes = 64 << 10;
constexpr double kL1BytesPerCycle = 128;
constexpr double kCyclesPerFlopOfOneThread = 1;
constexpr int64_t kLeastRegisters = 32;

constexpr double kShareThatFetches = 0.05;   // Of a stage's loads, for it to wait for memory and not for a cache.
constexpr double kFlopsOfCombining = 4;      // A shuffle and an operation.
constexpr double kFlopsOfSharedAtomic = 16;  // For a float it is a compare-and-swap.
constexpr double kLongestPriceNs = 1e10;

double MemoryBytesPerNs(const Device& device) {
  return kTuning.usable_bandwidth_share * static_cast<double>(device.bandwidth_bytes_per_s) * 1e-9;
}

// What threads do to combine their partial results, beyond one operation for each element.
double CombiningOperations(const Draft& draft, const Fold& fold, int64_t results) {
  const auto steps = [](int64_t threads) { return std::bit_width(static_cast<uint64_t>(threads)) - 1; };
  const int64_t in_warp = std::min(fold.lanes, draft.device.warp_size);
  const double per_thread =
      fold.shape.is_row ? steps(fold.lanes)
                        : static_cast<double>(fold.vector_width) * (1 + steps(draft.device.warp_size / in_warp));
  return per_thread * static_cast<double>(draft.threads * CeilDiv(results, fold.results_per_pass));
}

// Updates go to shared memory, and only each block's bins to the result.
void ChargeBins(const Draft& draft, const PartDraft& part, Work& total) {
  const auto blocks = static_cast<double>(part.part.block_count);
  const auto warp = static_cast<double>(draft.device.warp_size);
  const auto updates = static_cast<double>(total.elements);
  const auto rows =
      static_cast<double>(draft.body[draft.buffers[part.part.bins.front().window].op].shape->dimensions.front());
  total.bytes_written = 0;
  total.contended_atomics = blocks;
  for (const Bins& each : part.part.bins) {
    total.flops += kFlopsOfSharedAtomic * updates;
    total.scattered_lines = std::max(0.0, total.scattered_lines - rows);
    total.bytes_written += blocks * static_cast<double>(draft.body[draft.buffers[each.window].owner].shape->byte_size);
  }
  // A warp has several short rows, so between them they use each sector that they meet.
  if (updates > warp * rows) return;
  total.bytes_strided = 0;
  total.scattered_lines *= updates / (warp * rows);
}

Work TotalOf(const Draft& draft, const PartDraft& part) {
  Work total;
  for (const Work& each : part.work) {
    total.flops += each.flops;
    total.operations += each.operations;
    total.code_size += each.code_size;
    total.bytes_loaded += each.bytes_loaded;
    total.bytes_from_memory += each.bytes_from_memory;
    total.bytes_strided += each.bytes_strided;
    total.bytes_reloaded += each.bytes_reloaded;
    total.scattered_lines += each.scattered_lines;
    total.bytes_written += each.bytes_written;
    total.contended_atomics += each.contended_atomics;
    total.elements = std::max(total.elements, each.elements);
  }
  const auto blocks = static_cast<double>(part.part.block_count);
  for (const Stage& each : part.part.stages) {
    if (each.emitter == Emitter::kScan) {
      const auto turns = static_cast<double>(CeilDiv(draft.body[each.hero].size, each.vector_width));
      total.flops += turns * 2 * kFlopsOfCombining * std::bit_width(static_cast<uint64_t>(each.fold.lanes));
    }
    if (each.reduces.empty()) continue;
    const double combining = static_cast<double>(part.part.tile_count() * std::ssize(each.reduces)) *
                             CombiningOperations(draft, each.fold, each.box.front().extent);
    total.operations += combining;
    total.flops += kFlopsOfCombining * combining;
  }
  if (!part.part.bins.empty()) ChargeBins(draft, part, total);
  if (part.part.epilogue != Part::kNoEpilogue) total.bytes_written += blocks * kCounterBytes;
  for (const Spread& spread : part.part.spreads) {
    const Buffer& accumulator = draft.buffers[spread.accumulator];
    total.operations +=
        blocks * (static_cast<double>(Volume(accumulator.box)) + CombiningOperations(draft, spread.fold, spread.width));
    total.bytes_written += blocks * kCounterBytes;
    for (const Spread::Level& each : spread.levels) {
      const auto partials = static_cast<double>(each.rows * draft.body[accumulator.owner].size);
      total.operations += partials;
      total.bytes_written += partials * accumulator.slot_bits / 8;
      total.bytes_loaded += partials * accumulator.slot_bits / 8;
    }
  }
  return total;
}

// What one block spends waiting for loads, barriers and its own arithmetic, however idle the device is.
double WaitingNs(const Draft& draft, const PartDraft& part) {
  const auto blocks = static_cast<double>(part.part.block_count);
  const auto tiles = static_cast<double>(part.part.tiles_per_block);
  double waiting = 0;
  for (size_t at = 0; at < part.work.size(); ++at) {
    const Work& work = part.work[at];
    const Stage& stage = part.part.stages[at];
    const double vectors = static_cast<double>(work.elements) / static_cast<double>(stage.vector_width);
    const double threads = std::clamp(vectors, 1.0, blocks * static_cast<double>(draft.threads));
    waiting += work.flops / threads * kCyclesPerFlopOfOneThread / draft.device.clock_ghz;
    waiting += tiles * ((stage.waits ? kTuning.barrier_ns : 0) + (stage.reduces.empty() ? 0 : kTuning.fold_ns));
    if (stage.emitter == Emitter::kScan)
      waiting += vectors / threads * (kTuning.fold_ns + (stage.fold.exchange_slots > 0 ? 2 * kTuning.barrier_ns : 0));
    if (work.loads == 0) continue;
    const auto unroll = static_cast<double>(stage.unroll);
    const double rounds =
        std::max({tiles, work.loads / threads / kTuning.elements_in_flight, vectors / threads / unroll});
    // A stage that reads little and often waits for memory only at the block's start.
    const bool fetches = work.bytes_from_memory > kShareThatFetches * work.bytes_loaded;
    const double from_memory = fetches ? rounds : at == 0 ? 1 : 0;
    waiting += from_memory * kTuning.memory_latency_ns + (rounds - from_memory) * kTuning.cache_latency_ns;
  }
  return waiting;
}

// One block on a core of its own.
double BlockLatencyNs(const Draft& draft, const PartDraft& part, const Work& total, double waiting_ns) {
  const Device& device = draft.device;
  const double moving = (total.bytes_from_memory + total.bytes_written) / kCoreBytesPerCycle + total.scattered_lines;
  const double computing = total.flops / 2 / static_cast<double>(device.fpus_per_core);
  return std::max(waiting_ns,
                  std::max(moving, computing) / static_cast<double>(part.part.block_count) / device.clock_ghz);
}

double SpreadLatencyNs(const Draft& draft, const Part& part) {
  double ns = 0;
  for (const Spread& spread : part.spreads) {
    for (const Spread::Level& each : spread.levels) {
      const auto bits =
          static_cast<double>(each.group_size * spread.width * draft.buffers[spread.accumulator].slot_bits);
      ns += kTuning.arrival_ns + bits / 8 / kCoreBytesPerCycle / draft.device.clock_ghz;
    }
  }
  return ns;
}

// What a block reads again has left the first cache if its tile is large, and the second if all resident tiles are.
void ChargeReloads(const Draft& draft, const Part& part, double resident_blocks, Work& total) {
  const double tile_bytes = total.bytes_from_memory / static_cast<double>(part.tile_count());
  const double in_use = tile_bytes * std::min(resident_blocks, static_cast<double>(part.block_count));
  if (in_use > kUsableL2 * static_cast<double>(draft.device.l2_cache_bytes)) {
    total.bytes_from_memory += total.bytes_reloaded;
  } else if (in_use > kL1Bytes * static_cast<double>(draft.device.core_count)) {
    total.bytes_strided += total.bytes_reloaded;
  }
}

double ThroughputNs(const Draft& draft, const Work& total, double waves_ns) {
  const Device& device = draft.device;
  const double memory = MemoryBytesPerNs(device);
  const double core_cycles = static_cast<double>(device.core_count) * device.clock_ghz;
  const auto registers = static_cast<double>(EstimateRegisters(draft));
  // What does not fit in registers is stored and loaded again.
  const double spilled_bytes =
      8 * std::max(0.0, registers - kMaxRegistersPerThread) * static_cast<double>(total.elements);
  const double moving = (total.bytes_from_memory + total.bytes_written) / memory +
                        (total.bytes_strided + spilled_bytes) / (kL2OverMemory * memory);
  const double loading = (total.bytes_loaded / kL1BytesPerCycle + total.scattered_lines) / core_cycles;
  const double computing = total.flops / (2 * static_cast<double>(device.fpus_per_core) * core_cycles);
  const double on_core = std::max(loading, computing);
  return std::max({waves_ns, total.contended_atomics * kTuning.same_sector_atomic_ns,
                   std::max(moving, on_core) + kTuning.unhidden_share * std::min(moving, on_core)});
}

}  // namespace

int64_t Price::time_ps() const {
  return static_cast<int64_t>(1000 * std::min(kLongestPriceNs, kTuning.launch_ns + throughput_ns + latency_ns));
}

Price StreamingPrice(double bytes, const Device& device) {
  return {.throughput_ns = bytes / MemoryBytesPerNs(device), .latency_ns = kTuning.memory_latency_ns};
}

Price SideBySide(const Price& a, const Price& b) {
  return {a.throughput_ns + b.throughput_ns, std::max(a.latency_ns, b.latency_ns), a.code_size + b.code_size,
          a.starves_device || b.starves_device};
}

int64_t RegistersOfStage(const Draft& draft, const PartDraft& part, size_t at, int64_t vector_width, int64_t unroll) {
  constexpr int64_t kForAnotherAddress = 3;  // In a run of memory, the next vector is only a constant further.
  const Stage& stage = part.part.stages[at];
  // Each column has its own accumulators, and its own element of each vector that is spread over the rows.
  int64_t per_column = 0;
  if (stage.emitter == Emitter::kReduction && !stage.fold.shape.is_row) {
    per_column = part.work[at].column_inputs;
    for (const OpId each : stage.reduces) per_column += std::ssize(draft.body.Leaves(each));
  }
  // Stages along rows in registers are unrolled only to name those registers.
  if (part.resident_words > 0) unroll = 1;
  return RegistersFor(draft.live_words, unroll * vector_width) + per_column * vector_width + part.resident_words +
         (part.has_boxes ? unroll - 1 : 0) * kForAnotherAddress;
}

int64_t EstimateRegisters(const Draft& draft) {
  int64_t most = RegistersFor(draft.live_words, 1);
  for (const PartDraft& part : draft.parts) {
    for (size_t at = 0; at < part.work.size(); ++at) {
      const Stage& stage = part.part.stages[at];
      most = std::max(most, RegistersOfStage(draft, part, at, stage.vector_width, stage.unroll));
    }
  }
  return most;
}

double ResidentBlocks(const Draft& draft) {
  const Device& device = draft.device;
  const int64_t registers = std::clamp(EstimateRegisters(draft), kLeastRegisters, kMaxRegistersPerThread);
  int64_t blocks = std::min(kRegistersPerCore / registers, device.threads_per_core) / draft.threads;
  if (draft.shared_memory_bytes > 0 && device.shared_memory_per_core_bytes > 0)
    blocks = std::min(blocks, device.shared_memory_per_core_bytes / draft.shared_memory_bytes);
  return static_cast<double>(std::max<int64_t>(1, blocks) * device.core_count);
}

Price PriceDraft(const Draft& draft, Cost& cost) {
  cost = {.bytes_read = draft.bytes_needed, .launch_ps = static_cast<int64_t>(1000 * kTuning.launch_ns)};
  Price price;
  double epilogue_ns = 0;
  const double resident_blocks = ResidentBlocks(draft);
  for (const PartDraft& part : draft.parts) {
    Work total = TotalOf(draft, part);
    ChargeReloads(draft, part.part, resident_blocks, total);
    cost.flops += total.flops;
    cost.operations += total.operations;
    cost.bytes_written += total.bytes_written;
    cost.bytes_loaded += total.bytes_loaded;
    const double waiting_ns = WaitingNs(draft, part);
    // Where too few blocks are resident to hide the waiting, it is what each further wave of them takes.
    const double waves = static_cast<double>(part.part.block_count) / resident_blocks;
    Price own{.throughput_ns = ThroughputNs(draft, total, (waves - 1) * waiting_ns), .code_size = total.code_size};
    const double block_ns = BlockLatencyNs(draft, part, total, waiting_ns);
    if (part.is_epilogue) {
      epilogue_ns = std::max(epilogue_ns, kTuning.arrival_ns + block_ns);
    } else {
      // A block that takes many tiles waits for one while its neighbours work.
      const auto tiles = static_cast<double>(part.part.tiles_per_block);
      const auto blocks = static_cast<double>(part.part.block_count);
      own.latency_ns = std::max(block_ns - own.throughput_ns, block_ns / tiles) + SpreadLatencyNs(draft, part.part);
      own.starves_device = blocks < kTuning.share_of_cores_that_fills * static_cast<double>(draft.device.core_count) &&
                           total.bytes_from_memory + total.bytes_written > kTuning.large_part_bytes;
    }
    price = SideBySide(price, own);
  }
  price.latency_ns += epilogue_ns;
  price.throughput_ns +=
      kTuning.argument_ns * static_cast<double>(draft.inputs_read + std::ssize(draft.body.results()));
  cost.time_ps = price.time_ps();
  return price;
}

}  // namespace hlofuse::native
