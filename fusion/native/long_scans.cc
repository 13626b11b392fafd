#include "hlofuse/fusion/native/long_scans.h"

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/facts/streaming.h"
#include "hlofuse/fusion/native/registers.h"
#include "hlofuse/fusion/native/scan_tree.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kWidestScanVector = 4;
constexpr int64_t kRegistersOfLookBack = 16;
constexpr int64_t kScannedByThread = 32;
constexpr int64_t kMostScanTurns = 16;
constexpr size_t kMostOpsBesideTree = 128;
constexpr double kFlopsOfScanning = 20;  // For each element, with the shuffles.

// A slice that drops what the rows were padded with.
bool TakesHeadsOfRows(const Body& body, OpId id, const LongScan& scan) {
  const Shape& shape = *body[id].shape;
  const Shape& operand = *body[body.operand(id, 0)].shape;
  return body[id].opcode == Opcode::kSlice && shape.has_default_layout && operand.has_default_layout &&
         operand.dimensions.back() == scan.length && shape.element_count == scan.rows * shape.dimensions.back() &&
         body[id].instruction->attributes().SliceAt(shape.rank() - 1).start == 0 &&
         body[id].instruction->attributes().SliceAt(shape.rank() - 1).stride == 1;
}

// Marks the tree's ops, all of which the body must hold.
std::optional<LongScan> FindScan(const Body& body, IdVector<OpId, uint8_t>& in_tree) {
  for (const OpId id : body.ids() | std::views::reverse) {
    const std::optional<ScanTree> tree =
        body[id].link_count == 2 ? AsLongScan({body.module(), body[id].ref}) : std::nullopt;
    if (!tree) continue;
    LongScan scan{.totals = id, .rows = tree->rows, .length = tree->length};
    size_t held = 0;
    for (const OpId each : body.ids()) {
      const InstructionRef ref = body[each].ref;
      if (body[each].is_input() || ref.computation != body[id].ref.computation ||
          !std::ranges::binary_search(tree->ops, ref.instruction, {}, &InstructionView::id)) {
        continue;
      }
      in_tree[each] = 1;
      ++held;
      if (ref.instruction == tree->ops.front().id()) scan.window = each;
    }
    if (held != tree->ops.size()) return std::nullopt;
    for (const OpId later : body.ids() | std::views::drop(id.index() + 1)) {
      if (body[later].link_count != 1 || body.BehindBitcasts(body.operand(later, 0)) != id ||
          !TakesHeadsOfRows(body, later, scan)) {
        continue;
      }
      for (OpId each = later; each != id; each = body.operand(each, 0)) in_tree[each] = 1;
      scan.totals = later;
      break;
    }
    return scan;
  }
  return std::nullopt;
}

// From the results back, over the totals straight to the source. Fails if some other op of the tree is needed, or if an
// op would be evaluated at many offsets for one element.
bool CountScanWork(const Body& body, const LongScan& scan, const IdVector<OpId, uint8_t>& in_tree, Cost& cost) {
  const auto elements = static_cast<double>(body[scan.totals].size);
  IdVector<OpId, uint8_t> follows(body.size());
  follows[scan.totals] = 1;
  for (const OpId id : body.ids()) {
    for (const Link& each : body.links(id)) follows[id] |= follows[each.operand];
  }
  IdVector<OpId, uint8_t> is_needed(body.size());
  is_needed[body.operand(scan.window, 0)] = 1;
  for (const OpId id : body.results()) {
    if (body[id].size != body[scan.totals].size || body[id].shape->stored_bits < 8 ||
        IsUpdate(body[body.BehindBitcasts(id)].opcode))
      return false;
    is_needed[id] = 1;
    cost.bytes_written += static_cast<double>(body[id].shape->byte_size);
  }
  size_t others = 0;
  cost.operations = 2 * elements;
  cost.flops = kFlopsOfScanning * elements;
  for (const OpId id : body.ids() | std::views::reverse) {
    const Op& op = body[id];
    if (is_needed[id] == 0 || id == scan.totals) continue;
    if (in_tree[id] != 0 || op.shape->is_tuple() || MayHaveCallees(op.opcode) || ++others > kMostOpsBesideTree)
      return false;
    for (const Link& each : body.links(id)) {
      const Op& operand = body[each.operand];
      if (!each.in_step &&
          (follows[each.operand] != 0 || each.stride > 1 || (!operand.is_given && operand.user_count > 1)))
        return false;
      is_needed[each.operand] = 1;
    }
    if (op.is_input())
      cost.bytes_read += std::min(static_cast<double>(op.shape->byte_size), elements * ByteWidth(op.type()));
    cost.operations += op.flops > 0 && op.size > 1 ? elements : 0;
    cost.flops += op.size > 1 ? op.flops * elements : 0;
  }
  cost.bytes_loaded = cost.bytes_read;
  return true;
}

}  // namespace

Verdict MatchLongScan(const Body& body, const Device& device, Matched& matched) {
  IdVector<OpId, uint8_t> in_tree(body.size());
  std::optional<LongScan> scan = FindScan(body, in_tree);
  Cost cost{.launch_ps = Price().time_ps()};
  if (!scan || !CountScanWork(body, *scan, in_tree, cost)) return Refuse(Reason::kNoEmitter);
  scan->kept = body[scan->totals].size / scan->rows;
  scan->vector_width = Gcd(kWidestScanVector, Gcd(scan->length, scan->kept));
  scan->turns = std::min(kMostScanTurns, kScannedByThread / scan->vector_width);
  scan->tiles_of_row = CeilDiv(scan->kept, kTuning.usual_threads * scan->turns * scan->vector_width);
  const int64_t tiles = scan->rows * scan->tiles_of_row;
  for (int64_t count = scan->tiles_of_row; count > 1; count = CeilDiv(count, device.warp_size))
    scan->levels.push_back({std::exchange(scan->word_count, scan->word_count + scan->rows * count), count});

  matched.price = StreamingPrice(cost.bytes(), device);
  matched.price.throughput_ns = std::max(matched.price.throughput_ns, cost.flops / PeakFlopsPerNs(device));
  matched.price.latency_ns += static_cast<double>(scan->levels.size() + 1) * kTuning.arrival_ns;
  cost.time_ps = matched.price.time_ps();
  matched.cost = cost;
  matched.plan = {
      .parts = {{Emitter::kScan, body[scan->window].ref, tiles, scan->vector_width}},
      .threads_per_block = kTuning.usual_threads,
      .shared_memory_bytes = kVectorBytes + SharedArrayBytes(kTuning.usual_threads / device.warp_size + 1, 32),
      .scratch_bytes = SharedArrayBytes(scan->word_count, 64)};
  matched.residency = Residency::kReductions;
  matched.registers_per_thread = RegistersFor(1, scan->turns * scan->vector_width) + kRegistersOfLookBack;
  matched.blueprint = {.overwritten = std::vector<OpId>(body.results().size()),
                       .registers_per_thread = matched.registers_per_thread,
                       .long_scan = std::move(scan)};
  return Allow();
}

}  // namespace hlofuse::native
