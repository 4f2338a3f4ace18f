#include "libop/query/trace_reader.h"

#include <algorithm>
#include <list>
#include <tuple>
#include <utility>

#include "libop/image/demangle.h"
#include "libop/query/trace_copier.h"
#include "libop/store/trace_codec.h"

namespace oprof {

struct TraceReader::Stored {
  struct Segment {
    std::shared_ptr<const SegmentReader> reader;
    Catalog catalog;
    std::vector<TracePart> parts;
    std::unique_ptr<TraceCopier> copier;
  };
  struct Block {
    const Segment* segment;
    const TracePart* part;
    const TraceBlock* outline;
  };
  // A block that the merge has reached, and its next event.
  struct OpenBlock {
    const Block* block;
    std::unique_ptr<TraceBlockCursor> cursor;
    TraceEvent event;
  };

  explicit Stored(Selection chosen) : selection(std::move(chosen)) {}

  void add(const ListedSegment& listed, TimeRange time) {
    Segment read{.reader = listed.open()};
    read.catalog = read.reader->catalog(/*stacks=*/true);
    read.parts = read.reader->trace_parts(read.catalog);
    Segment& segment = segments.emplace_back(std::move(read));
    segment.copier = std::make_unique<TraceCopier>(selection, listed, segment.catalog, names, time);
    segment.copier->copy_names(segment.parts, task_table);
    for (const TracePart& part : segment.parts) {
      for (const TraceBlock& block : part.blocks) {
        // Damage is to be known before the first event is given.
        const auto check = [&] { segment.reader->check_trace_block(block); };
        if (block.begins.overlaps(time) && selection.reading(listed, block.begins, check)) {
          blocks.push_back({&segment, &part, &block});
        }
      }
    }
  }

  bool advance(OpenBlock& open, Nanoseconds min_duration) {
    const auto& [segment, part, outline] = *open.block;
    while (segment->reader->next_in_trace(*open.cursor, open.event)) {
      if (open.event.duration >= min_duration &&
          segment->copier->copy(open.event, *part, task_table)) {
        return true;
      }
    }
    return false;
  }

  Selection selection;
  CatalogBuilder names;
  std::vector<Task> tasks;
  std::vector<Count> no_counts;
  CountTable task_table{tasks, no_counts};
  std::list<Segment> segments;
  std::vector<Block> blocks;  // By their first begin.
};

TraceReader::TraceReader(Selection selection, TimeRange time)
    : stored_(std::make_unique<Stored>(std::move(selection))) {
  Selection& chosen = stored_->selection;
  for (const ListedSegment& segment : chosen.segments()) {
    chosen.reading(segment, segment.header().extent.range, [&] { stored_->add(segment, time); });
    names_.system_wide |= segment.recording().system_wide;
    names_.command = segment.recording().command;
  }
  std::ranges::stable_sort(stored_->blocks, {},
                           [](const Stored::Block& block) { return block.outline->begins.begin; });

  std::vector<TimeRange> traced;
  for (const Stored::Segment& segment : stored_->segments) {
    for (const TracePart& part : segment.parts) {
      if (part.range.overlaps(time)) traced.push_back(part.range.within(time));
      for (const TraceGap& gap : part.gaps) {
        if (gap.range.overlaps(time)) gaps_.push_back(gap);
      }
    }
  }
  std::ranges::sort(traced, {}, &TimeRange::begin);
  for (const TimeRange range : traced) {
    std::vector<TimeRange>& all = names_.coverage;
    if (all.empty() || all.back().end < range.begin) all.push_back(range);
    all.back() = all.back().spanning(range);
  }
  std::ranges::sort(gaps_, {}, [](const TraceGap& gap) {
    return std::tuple(gap.range.begin, gap.range.end, gap.loss.cause, gap.loss.count);
  });
  gaps_.erase(std::unique(gaps_.begin(), gaps_.end()), gaps_.end());

  static_cast<Catalog&>(names_) = stored_->names.catalog();
  names_.tasks = stored_->tasks;
  names_.hosts = chosen.hosts();
  names_.processes = chosen.read_processes().by_start();
  names_.damage = chosen.damage();
}

TraceReader::TraceReader(TraceReader&&) noexcept = default;
TraceReader::~TraceReader() = default;

void TraceReader::name_calls() {
  if (std::ranges::count(names_.events, EventKind::kCallTime, &Event::kind) == 0) return;
  for (const Symbol& symbol : names_.symbols) {
    function_names_.push_back(symbol.name.empty() ? kEmptyString : names_.strings.size());
    names_.strings.push_back(demangle(symbol.name));
  }
}

std::uint64_t TraceReader::stored_events() const {
  std::uint64_t events = 0;
  for (const Stored::Block& block : stored_->blocks) events += block.outline->events;
  return events;
}

void TraceReader::for_each(const std::function<void(const TraceEvent&)>& visit,
                           Nanoseconds min_duration) const {
  using OpenBlock = Stored::OpenBlock;
  const auto later = [](const OpenBlock& a, const OpenBlock& b) {
    if (InTraceOrder()(b.event, a.event)) return true;
    return !InTraceOrder()(a.event, b.event) && a.block > b.block;
  };
  std::vector<OpenBlock> open;  // A heap.
  // Those given with the latest begin. Another segment may hold them again.
  std::vector<std::pair<TraceEvent, const Stored::Segment*>> given;
  auto next = stored_->blocks.begin();
  while (next != stored_->blocks.end() || !open.empty()) {
    if (next != stored_->blocks.end() &&
        (open.empty() || next->outline->begins.begin <= open.front().event.begin)) {
      const Stored::Block& block = *next++;
      if (block.outline->longest < min_duration) continue;
      const Stored::Segment& segment = *block.segment;
      open.push_back(
          {&block, segment.reader->open_trace_block(*block.part, *block.outline, segment.catalog)});
    } else {
      std::ranges::pop_heap(open, later);
      TraceEvent& event = open.back().event;
      if (event.kind == TraceKind::kCall && !function_names_.empty()) {
        const StringId function = function_names_[names_.locations[event.leaf].symbol];
        if (function != kEmptyString) event.name = function;
      }
      const Stored::Segment* segment = open.back().block->segment;
      if (!given.empty() && given.back().first.begin != event.begin) given.clear();
      const auto repeats = [&](const auto& it) {
        return it.second != segment && it.first == event;
      };
      if (stored_->segments.size() == 1 || std::ranges::none_of(given, repeats)) {
        given.emplace_back(event, segment);
        visit(event);
      }
    }
    if (stored_->advance(open.back(), min_duration)) {
      std::ranges::push_heap(open, later);
    } else {
      open.pop_back();
    }
  }
}

}  // namespace oprof
