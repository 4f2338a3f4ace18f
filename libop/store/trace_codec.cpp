#include "libop/store/trace_codec.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

// Events that share kind, name, labels and flags have one shape, which states those once.
enum TraceBlockColumn {
  kShapeKind,
  kShapeFlags,
  kShapeName,
  kShapeLabel,
  kTracedShape,
  kTracedTask,
  kTracedCpu,
  kTracedBegin,
  kTracedDuration,
  kTracedValue,
  kTracedLeaf,
  kTracedCallers,
  kTraceBlockColumns,
};

enum ShapeFlag : unsigned { kShapeHasValue = 1, kShapeUnfinished = 2, kShapeHasPlace = 4 };

enum TracePartColumn {
  kPartRange = kTaskColumns,
  kBlockId,
  kBlockBegins,
  kBlockLongest,
  kBlockEvents,
  kGapRange,
  kGapCause,
  kGapCount,
  kTracePartColumns,
};

void put_range(ColumnWriter& column, TimeRange range) {
  column.delta(range.begin);
  column.number(range.length());
}

TimeRange get_range(ColumnReader& column) {
  const WallTime begin = checked_time(column.delta(), 1);
  return {begin, checked_time(begin + column.number(), 1)};
}

}  // namespace

TraceBlock pack_trace_block(std::span<const TraceEvent> events) {
  using Shape = std::tuple<TraceKind, unsigned, StringId, LabelId>;
  TraceBlock block{.begins = {events.front().begin, events.back().begin + 1},
                   .events = events.size()};
  std::vector<ColumnWriter> out(kTraceBlockColumns);
  std::vector<Shape> shapes;
  std::vector<std::int64_t> last_values;
  IdIndex index;
  WallTime begin = 0;
  for (const TraceEvent& event : events) {
    const bool has_place = event.leaf != kUnmappedLocation || event.callers != 0;
    const unsigned flags = (event.has_value ? kShapeHasValue : 0U) |
                           (event.unfinished ? kShapeUnfinished : 0U) |
                           (has_place ? kShapeHasPlace : 0U);
    const std::uint32_t shape =
        index.intern(shapes, Shape{event.kind, flags, event.name, event.label},
                     mix_hash(std::uint64_t{event.name} << 8 | flags, event.label));
    if (shape == last_values.size()) {
      last_values.push_back(0);
      out[kShapeKind].number(static_cast<std::uint64_t>(event.kind));
      out[kShapeFlags].number(flags);
      out[kShapeName].number(event.name);
      out[kShapeLabel].number(event.label);
    }
    out[kTracedShape].number(shape);
    out[kTracedTask].number(event.task);
    out[kTracedCpu].number(event.cpu + 1);
    out[kTracedBegin].number(event.begin - std::exchange(begin, event.begin));
    out[kTracedDuration].number(event.duration);
    if (event.has_value) {
      out[kTracedValue].difference(event.value, std::exchange(last_values[shape], event.value));
    }
    if (has_place) {
      out[kTracedLeaf].number(event.leaf);
      out[kTracedCallers].number(event.callers);
    }
    block.longest = std::max(block.longest, event.duration);
  }
  block.packed = pack_chunk(out);
  block.packed.shrink_to_fit();
  return block;
}

TraceBlockCursor::TraceBlockCursor(PackedChunk packed, const Catalog& catalog, std::size_t tasks)
    : in_(packed, kTraceBlockColumns),
      tasks_(tasks),
      locations_(catalog.locations.size()),
      stacks_(catalog.stacks.size()) {
  while (!in_[kShapeKind].at_end()) {
    const std::uint64_t kind = in_[kShapeKind].number();
    if (kind > static_cast<std::uint64_t>(kLastTraceKind)) {
      throw NewerChunk("its trace has an unknown kind of event");
    }
    const std::uint64_t flags = in_[kShapeFlags].number();
    shapes_.push_back({{.name = checked_id(in_[kShapeName].number(), catalog.strings.size()),
                        .label = checked_id(in_[kShapeLabel].number(), catalog.labels.size()),
                        .kind = static_cast<TraceKind>(kind),
                        .has_value = (flags & kShapeHasValue) != 0,
                        .unfinished = (flags & kShapeUnfinished) != 0},
                       (flags & kShapeHasPlace) != 0});
  }
}

bool TraceBlockCursor::next(TraceEvent& event) {
  if (in_[kTracedShape].at_end()) return false;
  auto& [last, has_place] = shapes_[checked_id(in_[kTracedShape].number(), shapes_.size())];
  last.task = checked_id(in_[kTracedTask].number(), tasks_);
  last.cpu = static_cast<std::uint32_t>(in_[kTracedCpu].number() - 1);
  last.begin = begin_ = checked_time(begin_ + in_[kTracedBegin].number(), 1);
  last.duration = checked_time(in_[kTracedDuration].number(), 1);
  if (last.has_value) {
    last.value = static_cast<std::int64_t>(in_[kTracedValue].difference(last.value));
  }
  if (has_place) {
    last.leaf = checked_id(in_[kTracedLeaf].number(), locations_);
    last.callers = checked_id(in_[kTracedCallers].number(), stacks_);
  }
  event = last;
  return true;
}

std::string pack_trace_part(const TracePart& part, std::uint64_t first_block) {
  std::vector<ColumnWriter> out(kTracePartColumns);
  for (const Task& task : part.tasks) pack_task(task, out);
  put_range(out[kPartRange], part.range);
  for (const TraceBlock& block : part.blocks) {
    out[kBlockId].delta(first_block++);
    put_range(out[kBlockBegins], block.begins);
    out[kBlockLongest].number(block.longest);
    out[kBlockEvents].number(block.events);
  }
  for (const TraceGap& gap : part.gaps) {
    put_range(out[kGapRange], gap.range);
    out[kGapCause].number(static_cast<std::uint64_t>(gap.loss.cause));
    out[kGapCount].number(gap.loss.count);
  }
  return pack_chunk(out);
}

TracePart unpack_trace_part(PackedChunk packed, const Catalog& catalog) {
  UnpackedChunk in(packed, kTracePartColumns);
  TracePart part{.range = get_range(in[kPartRange])};
  unpack_tasks(in, catalog, part.tasks);
  while (!in[kBlockId].at_end()) {
    part.blocks.push_back({.begins = get_range(in[kBlockBegins]),
                           .longest = checked_time(in[kBlockLongest].number(), 1),
                           .events = in[kBlockEvents].number(),
                           .id = in[kBlockId].delta()});
  }
  while (!in[kGapCause].at_end()) {
    part.gaps.push_back({get_range(in[kGapRange]),
                         {static_cast<LossCause>(in[kGapCause].number()), in[kGapCount].number()}});
  }
  return part;
}

}  // namespace oprof
