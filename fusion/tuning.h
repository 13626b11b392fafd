// The thresholds that are our own choice, so that a measurement on a GPU can change one file. The hardware's figures
// are in Device or beside their one use, and XLA's are in xla/.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hlofuse {

// One search may always take `least` steps, and up to `most` while its computation's credit lasts.
struct SearchLimits {
  int64_t least;
  int64_t most;
  int64_t credit_per_node;
};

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
  double same_sector_atomic_ns = 2;         // Between two on one sector. An assumption, of a few cycles of L2.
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

  int64_t longest_scan_in_stages = 16'384;  // The tree of a longer running total becomes one pass across blocks.
  int64_t most_repeated_elements = 1024;    // Of a loop's state that every block computes for itself.
  int64_t most_updates_of_row = 8;          // That each element of a scatter's result may go through.
  int64_t least_updates_of_bin = 16;        // In each block, for bins in shared memory to save atomics.

  // What is taken from a library, or from a loop of launches.
  double few_multiply_adds = 1 << 22;      // Even without tensor cores they take less time than a launch.
  double multiply_adds_per_element = 16;   // With no more, a product waits for memory.
  int64_t small_matrix_bytes = 64 << 10;   // One of a product's three must stay in the first cache.
  double most_product_time_ratio = 1.25;   // Ours over the library's, before it has joined any neighbour.
  double most_takeover_time_ratio = 0.75;  // Likewise for a loop or a sort, whose prices are the roughest.
  double assumed_trips = 16;               // Of a loop of unknown length.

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
  int few_live_words = 12;                // So few leave room for eight lanes, and are not counted again by part.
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

  // What the planner takes to be worth a merge.
  // A price adds this part of its traffic's time, which the models hide behind arithmetic almost wholly. From a quarter
  // to a half were measured to give much the same plans.
  int64_t traffic_surcharge_divisor = 2;
  int64_t least_copy_gain_divisor = 100;  // A copy that saves less of its user's time is not worth the extra code.
  double little_repeated_ns = 50;  // Of the whole device. More repeated work waits for a model that can keep values.
  double most_operations_growth = 1.5;  // The price hides arithmetic behind traffic, and no timing shows how far.
  double few_operations = 1e6;          // Beyond that growth, since a launch takes longer.
  float few_scalars_bytes = 64;         // Such a value is left to horizontal fusion,
  double small_kernel_bytes = 4096;     // unless neither of its ends moves more than this.
  int64_t most_paired_shared_bytes = 32 << 10;  // The parts of a kernel all get the most that any of them needs.
  int64_t most_paired_registers = 128;          // Likewise.
  double most_live_bytes_growth = 1.04;   // By horizontal merges. The promise is 5%; the rest covers the estimate.
  int32_t least_members_that_spill = 64;  // Fewer cannot hold enough values, even of four words each.

  // How hard the planner looks. These keep its time linear.
  uint8_t most_pricings = 12;                       // Of one producer, whose many users may keep changing.
  size_t cuts_tried = 5;                            // Along the longest path of a kernel that spills.
  size_t multi_output_partners = 8;                 // For one group at one value.
  size_t neighbour_siblings = 2;                    // The earlier readers of a value that each reader is tried with.
  int neighbour_rounds = 6;                         // In which refused pairs are looked at again.
  size_t horizontal_partners = 8;                   // How far back a group looks, among those with its loop size.
  int most_users_to_move_down = 256;                // A group with more is unlikely to be free to move.
  SearchLimits cycle_search = {32, 2048, 16};       // In edges.
  SearchLimits summary_search = {64, 20'000, 256};  // In emitted instructions, up to two kernels of the largest size.
  SearchLimits body_search = {64, 10'000, 32};      // In members, up to one such kernel.
  size_t least_instructions_per_thread = 1000;      // A millisecond or so, beside which starting a thread is little.

  // Inside XLA.
  double most_time_ratio = 0.9;            // Ours over XLA's, for a region. The margin is for the price's errors.
  double most_temporary_growth = 1.05;     // Of the temporary memory.
  double temporary_slack_bytes = 4 << 10;  // Beyond that, for scratch memory.
  double most_share_of_memory = 0.7;       // JAX takes 75%, and XLA rematerialises a little below what it has.
  int64_t least_reused_bytes = 1024;       // A smaller array is not worth the loss of read-only loads.
};

inline constexpr Tuning kTuning;

}  // namespace hlofuse
