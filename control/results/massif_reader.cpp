// Massif's snapshots. Some have a tree, whose root is the allocator and whose leaves are the
// outermost callers: "n2: 4000 0x109150: grow (list.c:12)" has two children.
#include <algorithm>

#include "control/results/formats.h"
#include "control/results/result_events.h"
#include "control/results/text_lines.h"

namespace oprof {
namespace {

constexpr std::size_t kDeepestMassifTree = 1024;

// "0x109150: grow (list.c:12)", or "0x4852: ??? (in /usr/lib/libz.so.1)".
NamedPlace massif_place(std::string_view text) {
  take_word(text);
  NamedPlace place{.function = trim(text)};
  if (const std::size_t open = text.rfind(" ("); open != text.npos && text.ends_with(')')) {
    const std::string_view where = text.substr(open + 2, text.size() - open - 3);
    const std::size_t colon = where.rfind(':');
    const std::optional<std::uint64_t> line = parse_unsigned(where.substr(colon + 1), 10);
    if (where.starts_with("in ")) {
      place = {.image = where.substr(3), .function = trim(text.substr(0, open))};
    } else if (line && colon != where.npos) {
      place = {.function = trim(text.substr(0, open)),
               .file = where.substr(0, colon),
               .line = static_cast<std::uint32_t>(*line)};
    }
  }
  if (place.function == "???") place.function = {};
  return place;
}

class MassifReader {
 public:
  MassifReader(std::string_view text, Results& results) : lines_(text), results_(results) {}

  void read() {
    const EventId live = results_.event(imported_heap_event(EventKind::kHeapLive));
    const EventId peak = results_.event(imported_heap_event(EventKind::kHeapPeak));
    std::string_view program;
    std::string_view line;
    while (!(line = lines_.next()).empty() && !line.starts_with("snapshot=")) {
      if (take_word(line) == "cmd:") program = take_word(line);
    }
    if (line.empty()) throw cut_off("it has no snapshot");
    const TaskId task = results_.task(program);
    std::vector<Count> at_peak;
    std::pair<bool, std::uint64_t> highest;  // The one that is marked, or else the largest.
    for (WallTime time = 0; !line.empty(); line = lines_.next(), time += kTick) {
      if (!line.starts_with("snapshot=")) throw lines_.error("a snapshot should start here");
      const std::pair<bool, std::uint64_t> height = read_snapshot();
      for (Count& count : snapshot_) {
        count.event = live;
        count.task = task;
        count.time = time;
        results_.add(count);
      }
      if (height <= highest) continue;
      highest = height;
      at_peak = snapshot_;
    }
    for (Count& count : at_peak) {
      count.event = peak;
      results_.add(count);
    }
    results_.notice("Massif's snapshots are shown in order, 0.1 s apart. Only some have stacks.");
  }

 private:
  std::string_view next() {
    const std::string_view line = lines_.next();
    if (line.empty()) throw cut_off("its last snapshot does not end");
    return line;
  }

  std::pair<bool, std::uint64_t> read_snapshot() {
    snapshot_.clear();
    std::optional<std::uint64_t> bytes;
    std::string_view value;
    for (std::string_view key; key != "heap_tree";) {
      value = next();
      key = take_until(value, '=');
      if (key == "mem_heap_B") bytes = lines_.number(value);
    }
    if (!bytes) throw lines_.error("the snapshot has no mem_heap_B");
    if (value != "empty" && value != "detailed" && value != "peak")
      throw lines_.error("it names no kind of tree");
    if (value != "empty" && read_node(/*is_root=*/true) != *bytes)
      throw lines_.error("the tree that ends here does not add up to mem_heap_B");
    if (snapshot_.empty()) snapshot_.push_back({.weight = *bytes});
    return {value == "peak", *bytes};
  }

  // Gives its bytes.
  std::uint64_t read_node(bool is_root) {
    std::string_view text = next();
    const std::string_view head = take_word(text);
    if (!head.starts_with('n') || !head.ends_with(':') || frames_.size() == kDeepestMassifTree)
      throw lines_.error("it is no node of a tree");
    const std::uint64_t children = lines_.number(head.substr(1, head.size() - 2));
    const std::uint64_t bytes = lines_.number(take_word(text));
    if (lines_.is_unfinished() && !text.ends_with(')') && !text.ends_with("???") &&
        !text.ends_with("etc.")) {
      throw cut_off("its last line does not end");
    }
    const std::size_t depth = frames_.size();
    const bool is_frame = !is_root && !trim(text).starts_with("in ");  // "in 3 places, all below"
    if (is_frame) frames_.push_back(results_.location(massif_place(text)));
    if (!is_frame && !is_root && depth == 0)
      frames_.push_back(results_.location({.function = "[below massif's threshold]"}));

    std::uint64_t own = bytes;
    for (std::uint64_t child = 0; child < children; ++child) {
      if (__builtin_sub_overflow(own, read_node(false), &own))
        throw lines_.error("a node has fewer bytes than its children");
    }
    if (own != 0) {
      Count& count = snapshot_.emplace_back(Count{.weight = own});
      if (!frames_.empty()) {
        count.leaf = frames_[0];
        count.callers = results_.stack(std::span(frames_).subspan(1),
                                       is_frame ? StackEnd::kWhole : StackEnd::kDepthLimit);
      }
    }
    frames_.resize(depth);
    return bytes;
  }

  TextLines lines_;
  Results& results_;
  std::vector<LocationId> frames_;
  std::vector<Count> snapshot_;
};

}  // namespace

void read_massif(std::string_view text, Results& results) {
  // Each snapshot starts with a comment, "#-----------".
  if (trim(text).ends_with('#') || trim(text).ends_with('-'))
    throw cut_off("its last snapshot is missing");
  MassifReader(text, results).read();
}

}  // namespace oprof
