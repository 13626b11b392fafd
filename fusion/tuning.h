// The thresholds that are our own choice, so that a measurement on a GPU can change one file. The hardware's figures
// are in Device or beside their one use, and XLA's are in xla/.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hlofuse {

struct Tuning {
  // The price of a kernel. These were chosen beside public profiles: see docs/emitters.md.
  double launch_ns = 2000;                  // An empty kernel, as a profiler shows it.
  int64_t launch_gap_ps = 1'000'000;        // Between two kernels. It is in neither's time, but a merge saves it.
  double argument_ns = 18;                  // For each array of a launch.
  double usable_bandwidth_share = 0.8;      // Of the memory's peak.
  double unhidden_share = 0.15;             // Of the shorter of computing and memory traffic.
  double memory_latency_ns = 500;           // Under load.
  double cache_latency_ns = 130;            // Of L2.
  double barrier_ns = 40;                   // With the wait for the slowest warp.
  double fold_ns = 100;                     // Five shuffles and their additions.
  double arrival_ns = 1000;                 // A fence and an atomic.
  double elements_in_flight = 32;           // That one thread can be loading.
  double large_part_bytes = 1 << 20;        // A smaller part may leave cores idle.
  double share_of_cores_that_fills = 0.95;  // So that 128 blocks count as enough for 132 cores.

  // What a kernel keeps on chip.
  float flops_of_keeping = 64;             // A trip through shared memory, with its barrier, for each element.
  int64_t most_kept_elements = 4096;       // Of one partition, so that several values fit in shared memory.
  int64_t most_spread_columns = 8192;      // A block holds an accumulator for each.
  int64_t one_block_elements = 32'768;     // A block takes a few microseconds over them, so one will do.
  int64_t modest_shared_bytes = 24 << 10;  // They still leave room for a core's full share of threads.
  int64_t most_exchange_bytes = 16 << 10;  // Through which warps combine their columns.
  int64_t modest_resident_words = 48;      // Of its row, in one thread, if the block can take fewer rows.
  int64_t most_resident_words = 80;        // Likewise if it cannot. The rest of 128 registers is for the work.

  // Blocks.
  int64_t usual_threads = 256;
  int64_t least_threads = 64;        // Where more would leave cores idle.
  int64_t most_threads = 512;        // Each can still have 128 registers.
  int64_t transpose_threads = 128;   // A tile then has a vector of 16-bit elements for each.
  int64_t blocks_per_core = 4;       // To hide the memory's latency.
  int64_t least_row_threads = 8;     // That share a row. With 16 bytes each they read a cache line.
  int64_t least_rows_per_fold = 16;  // For a team or a level of a column reduction to pay for its exchange.

  // A thread's vectors.
  int64_t most_lanes = 16;
  int64_t vector_registers = 96;          // That the lanes of one may keep live between them.
  double vector_code_size = 4096;         // Likewise, in ops. Compile time grows with it.
  double heavy_element_flops = 48;        // From here on, more threads gain more than wider accesses do.
  int64_t most_unroll = 8;                // Vectors at once.
  int64_t unrolled_elements = 32;         // Likewise.
  double unrolled_code_size = 512;        // In ops. A longer body hides its own loads.
  int64_t vectors_per_row_lookup = 4;     // Of a gather or a scatter with long rows.
  size_t most_concatenated_operands = 4;  // That a thread reads in step. It holds an element of each.

  // Tiles, in elements.
  int64_t transpose_tile = 1024;
  int64_t least_halo_tile = 256;  // For an array so small that larger ones would leave cores idle.
  int64_t most_halo_tile = 8192;
  double most_idle_share = 0.125;  // Of a halo tile's threads, to give all its rows one length.

  // Inside XLA.
  double most_time_ratio = 0.9;            // Ours over XLA's, for a region. The margin is for the price's errors.
  double most_temporary_growth = 1.05;     // Of the temporary memory.
  double temporary_slack_bytes = 4 << 10;  // Beyond that, for scratch memory.
  double most_share_of_memory = 0.7;       // JAX takes 75%, and XLA rematerialises a little below what it has.
  int64_t least_reused_bytes = 1024;       // A smaller array is not worth the loss of read-only loads.
};

inline constexpr Tuning kTuning;

}  // namespace hlofuse
