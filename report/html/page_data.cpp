#include "report/html/page_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "libop/base/json_column.h"
#include "libop/base/text.h"
#include "libop/base/time_ranges.h"
#include "libop/base/version.h"
#include "libop/present/damage.h"
#include "libop/present/endings.h"
#include "libop/present/header.h"
#include "libop/present/hosts.h"
#include "libop/query/event_coverage.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/load.h"
#include "report/analysis/local_steps.h"
#include "report/analysis/objects.h"
#include "report/analysis/places.h"
#include "report/analysis/process_tree.h"
#include "report/html/moments.h"
#include "report/html/summary.h"
#include "report/html/trace_data.h"
#include "report/html/tunables.h"

namespace oprof::page {
namespace {

constexpr std::size_t kLongestName = 2000;
constexpr std::size_t kLongestCommand = 400;

std::string shortened(std::string_view text, std::size_t most) {
  return text.size() <= most ? printable(text) : printable(text.substr(0, most)) + "…";
}

std::string script_place(const Frame* frame) {
  if (frame->table == nullptr) return {};
  const Definition& definition = frame->table->symbol(frame->function).definition;
  std::string file = printable(frame->table->profile().strings[definition.file]);
  if (file.empty() || definition.first_line == 0) return file;
  return fmt::format("{}:{}", file, definition.first_line);
}

// The event that the options ask for. Else, for a command, the clock that tells where most of its
// time went: one that mostly waited opens with its waiting.
std::size_t opening_event(const Side& side, std::optional<EventKind> wanted) {
  const auto rank = [&](EventId id) {
    const Event& event = side.profile->events[id];
    const bool timed = !side.profile->system_wide && event.weighs_time() &&
                       side.profile->events[side.events.front()].weighs_time();
    return std::pair(event.kind == wanted, timed ? side.scales[id].total.weight : 0);
  };
  return std::ranges::max_element(side.events, {}, rank) - side.events.begin();
}

class DataWriter {
 public:
  DataWriter(const Model& model, const PageOptions& options, std::string& out)
      : model_(model), options_(options), json_(out) {
    number_nodes();
  }

  void write() {
    json_.begin_object().field("title", printable(options_.title));
    json_.field("version", version());
    json_column(json_, "pruning", model_.pruning, printable);
    json_column(json_, "sources", model_.sources, printable);
    write_opening();
    write_methods();
    write_host_labels();

    write_events();
    write_nodes();
    write_functions();
    write_listings();
    write_moments();
    write_tunables(json_.key("tunables"), model_);
    if (options_.trace != nullptr)
      write_trace(json_.key("trace"), model_.sides.back().start, options_);
    json_.key("sides").begin_array();
    for (std::size_t at = 0; at < model_.sides.size(); ++at) {
      write_side(model_.sides[at], options_.labels.at(at));
    }
    json_.end_array().end_object();
  }

 private:
  // Nodes get their positions in pre-order, and frames theirs in order of first use.
  void number_nodes() {
    const FrameTree& tree = model_.tree;
    std::vector<NodeId> sizes(tree.size(), 1);
    for (NodeId node = tree.size() - 1; node > 0; --node) sizes[tree[node].parent] += sizes[node];
    std::vector<NodeId> next_child(tree.size(), 1);
    node_numbers_.resize(tree.size());
    nodes_.resize(tree.size());
    for (NodeId node = 1; node < tree.size(); ++node) {
      const NodeId parent = tree[node].parent;
      node_numbers_[node] = node_numbers_[parent] + next_child[parent];
      next_child[parent] += sizes[node];
      nodes_[node_numbers_[node]] = node;
    }
    frame_numbers_.assign(model_.frames.size(), kNone);
    for (const NodeId node : nodes_) {
      std::int32_t& number = frame_numbers_[tree[node].frame];
      if (number != kNone) continue;
      number = static_cast<std::int32_t>(frames_.size());
      frames_.push_back(&model_.frames[tree[node].frame]);
    }
  }

  [[nodiscard]] std::uint64_t period(std::uint32_t event) const {
    const Side& side = model_.sides.back();
    return side.scales[side.events[event]].period();
  }

  void write_opening() {
    json_.field("top", options_.top).key("opening").begin_object();
    json_.field("event", opening_event(model_.sides.back(), options_.event));
    json_.field("inverted", options_.inverted).field("processes", options_.processes);
    json_.field("shares", options_.shares).field("sort", options_.sort).field("tab", options_.tab);
    json_.field("list", options_.list).end_object();
  }

  void write_methods() {
    json_.key("methods").begin_array();
    for (const ProfileComparison& method : model_.comparisons) {
      const Event& old_event = method.before.profile->events[method.before.event];
      json_.begin_object().field("onlyShares", old_event.name != method.event().name ||
                                                   old_event.unit_mask != method.event().unit_mask);
      json_.field("byRate", method.by_rate).field("description", method.describe());
      json_.field("spreadFactor", method.spread_factor).key("sides").begin_array();
      for (const ComparedSide* side : {&method.before, &method.after}) {
        json_.begin_object().field("divisor", side->divisor).field("runs", side->runs);
        json_.field("period", side->period).end_object();
      }
      json_.end_array().end_object();
    }
    json_.end_array();
  }

  void write_host_labels() {
    std::set<std::string_view> keys;
    for (const Host& host : model_.sides.back().profile->hosts) {
      for (const Label& label : host.labels) keys.insert(label.key);
    }
    json_column(json_, "hostLabels", keys, printable);
  }

  void write_events() {
    const Side& side = model_.sides.back();
    const Profile& profile = *side.profile;
    json_.key("events").begin_array();
    for (std::uint32_t at = 0; at < side.events.size(); ++at) {
      const Event& event = profile.events[side.events[at]];
      json_.begin_object().field("name", printable(event.name));
      json_.field("description", printable(event.description));
      const Scale& scale = side.scales[side.events[at]];
      json_.field("shown", scale.by_weight ? "weight" : "samples").field("title", scale.title);
      json_.field("unit", event.unit()).field("level", event.measure.is_level);
      json_.field("samplesIdle", samples_idle_time(event));
      json_.field("timeLoad", load_unit(event));
      json_.field("placed", scale.by_weight);
      const bool counts_calls = is_io(event.kind) || event.kind == EventKind::kSyscallTime;
      json_.field("sampleName", counts_calls ? "calls" : scale.sample_name);
      json_.field("stacks", has_stacks(profile, side.events[at]));
      json_.field("period", period(at)).end_object();
    }
    json_.end_array();
  }

  void write_nodes() {
    const FrameTree& tree = model_.tree;
    json_.key("nodes").begin_object();
    json_column(json_, "up", nodes_, [&, previous = NodeId{0}](NodeId node) mutable {
      int levels = 0;
      for (; previous != tree[node].parent; previous = tree[previous].parent) ++levels;
      previous = node;
      return levels;
    });
    json_column(json_, "fn", nodes_, [&](NodeId node) { return frame_numbers_[tree[node].frame]; });
    json_.end_object();
  }

  void write_functions() {
    using ShownImage = std::tuple<std::string_view, std::string_view, std::string_view>;
    std::map<ShownImage, std::size_t> numbers;
    std::vector<ShownImage> images;
    json_.key("functions").begin_object();
    json_column(json_, "name", frames_, [](const Frame* frame) {
      return shortened(frame->table ? frame->table->name(frame->function) : frame->group,
                       kLongestName);
    });
    json_column(json_, "start", frames_, [](const Frame* frame) {
      if (frame->table == nullptr) return std::uint64_t{0};
      return stable_start(frame->table->image(frame->function),
                          frame->table->symbol(frame->function));
    });
    json_column(json_, "place", frames_, script_place);
    json_column(json_, "image", frames_, [&](const Frame* frame) {
      ShownImage shown{"", "", frame->kind};
      if (frame->table != nullptr) {
        const Image& image = frame->table->image(frame->function);
        shown = {image_name(image), image.path, frame->kind};
      }
      const auto [found, fresh] = numbers.try_emplace(shown, images.size());
      if (fresh) images.push_back(shown);
      return found->second;
    });
    json_.end_object().key("images").begin_array();
    for (const auto& [name, path, kind] : images) {
      json_.begin_object().field("name", printable(name)).field("path", printable(path));
      json_.field("kind", kind).end_object();
    }
    json_.end_array();
  }

  void write_listing(std::string_view name, const Listing& listing) {
    json_.key(name).begin_object().field("note", listing.note).key("lines").begin_array();
    for (const ListingLine& line : listing.lines) {
      json_.begin_object().field("at", line.at).field("text", line.text);
      if (!line.locations.empty()) {
        json_column(json_, "spots", line.locations,
                    [&](LocationId id) { return model_.spots[id]; });
      }
      json_.end_object();
    }
    json_.end_array().end_object();
  }

  void write_listings() {
    json_column(json_, "spots", model_.spot_frames,
                [&](FrameId frame) { return frame_numbers_[frame]; });
    json_.key("listings").begin_array();
    for (const Annotated& listing : model_.listings) {
      if (frame_numbers_[listing.frame] == kNone) continue;
      json_.begin_object().field("fn", frame_numbers_[listing.frame]);
      write_listing("source", listing.source);
      write_listing("assembly", listing.assembly);
      json_.end_object();
    }
    json_.end_array();
  }

  void write_moments() {
    const Side& side = model_.sides.back();
    const auto number = [&](EventId id) {
      return std::ranges::find(side.events, id) - side.events.begin();
    };
    json_.key("moments").begin_array();
    for (const MomentList& list : moment_lists(model_, options_)) {
      json_.begin_object().field("name", list.name).field("note", list.note);
      json_.field("event", list.event ? number(*list.event) : kNone).key("items").begin_array();
      for (const Moment& moment : list.moments) {
        json_.begin_object().field("event", number(moment.event));
        json_.field("begin", (moment.time.begin - side.start) / kMillisecond);
        json_.field("end", (moment.time.end - side.start) / kMillisecond);
        json_.field("program", printable(moment.program)).field("thread", moment.thread);
        const FrameId frame = side.frames[moment.function];
        json_.field("fn", frame == 0 ? kNone : frame_numbers_[frame]);
        json_.field("text", printable(moment.text)).field("weight", moment.weight);
        json_.field("usual", moment.usual_weight).end_object();
      }
      json_.end_array().end_object();
    }
    json_.end_array();
  }

  void write_side(const Side& side, const std::string& label) {
    json_.begin_object().field("label", printable(label));
    json_column(json_, "facts", facts_of(*side.profile), printable);
    json_column(json_, "scales", side.events, [&](EventId event) {
      const Scale& scale = side.scales[event];
      return scale.rate_varied ? static_cast<double>(scale.total.samples) / scale.total.weight : 0;
    });
    json_column(json_, "failures", failures_of(*side.profile), printable);
    std::vector<std::string> lacking = absence_lines(*side.profile);
    for (const Damage& file : side.profile->damage) lacking.push_back(describe(file));
    json_column(json_, "damage", lacking, printable);
    write_time(side);
    write_threads(side);
    write_processes(side);
    write_rows(side);
    write_estimates(side);
    write_quality(json_.key("quality"), side);
    json_.end_object();
  }

  void write_time(const Side& side) {
    const Profile& profile = *side.profile;
    std::vector<TimeRange> steps(side.steps);
    for (std::uint32_t at = 0; at < side.steps; ++at) {
      steps[at] = {side.start + at * side.step, side.start + (at + 1) * side.step};
    }
    json_.field("startMs", side.start / kMillisecond);
    json_.field("stepMs", side.step / kMillisecond).field("steps", side.steps);
    json_column(json_, "zone", steps,
                [](TimeRange one) { return zone_offset(one.begin) / kMillisecond; });
    json_column(json_, "lossy", steps, [&](TimeRange step) {
      const auto in_step = [&](const Damage& file) { return file.range.overlaps(step); };
      return lost_samples_within(profile, step) || std::ranges::any_of(profile.damage, in_step);
    });
    json_.key("coverage").begin_array();
    for (const EventId event : side.events)
      write_coverage(side, coverage_of(profile, event), steps);
    json_.end_array();
  }

  void write_coverage(const Side& side, std::span<const TimeRange> on,
                      std::span<const TimeRange> steps) {
    json_.begin_object();
    json_column(json_, "recorded", steps, [&](TimeRange step) { return time_within(on, step); });
    json_.key("gaps").begin_array();
    for (const TimeRange gap : gaps_in(side.profile->range(), on)) {
      json_.begin_array().value((gap.begin - side.start) / kMillisecond);
      json_.value((gap.end - side.start) / kMillisecond).end_array();
    }
    json_.end_array().end_object();
  }

  void write_threads(const Side& side) {
    json_.key("tasks").begin_object();
    json_column(json_, "process", side.threads,
                [](const Thread& thread) { return thread.process; });
    json_column(json_, "tid", side.threads, [](const Thread& thread) { return thread.tid; });
    json_column(json_, "program", side.threads,
                [](const Thread& thread) { return printable(thread.program); });
    json_column(json_, "run", side.threads, [](const Thread& thread) { return thread.run; });
    json_column(json_, "idle", side.threads, [](const Thread& thread) { return thread.idle; });
    json_column(json_, "name", side.threads,
                [](const Thread& thread) { return printable(thread.name); });
    json_.end_object();
  }

  void write_processes(const Side& side) {
    const Nanoseconds length = side.profile->range().end - side.start;
    const auto offset = [&](WallTime time) {
      return std::max<Nanoseconds>(0, std::min(time - side.start, length)) / kMillisecond;
    };
    const auto& all = side.processes;
    json_.key("processes").begin_object();
    json_column(json_, "pid", all, [](const TreeProcess& one) { return one.process.pid; });
    json_column(json_, "parent", all, [](const TreeProcess& one) { return one.parent; });
    json_column(json_, "name", all,
                [](const TreeProcess& one) { return printable(one.process.name); });
    json_column(json_, "command", all, [](const TreeProcess& one) {
      return shortened(command_of(one.process), kLongestCommand);
    });
    json_column(json_, "start", all,
                [&](const TreeProcess& one) { return offset(one.process.start); });
    json_column(json_, "end", all, [&](const TreeProcess& one) {
      return offset(one.process.end == 0 ? side.start + length : one.process.end);
    });
    json_.end_object();
  }

  void write_labels(const Side& side, const std::vector<LabelId>& used) {
    const Profile& profile = *side.profile;
    std::optional<Places> places;  // Only if needed, as it reads debug information.
    json_.key("labels").begin_array();
    for (const LabelId id : used) {
      json_.begin_array();
      for (const Label& label : profile.labels[id]) {
        std::string value = shortened(
            label.key == kObjectKey ? object_name(profile, id) : label.text, kLongestName);
        if (label.stack >= kStackRoots) {
          if (!places) places.emplace(places_of(side, model_, options_));
          value = places->brief(label.stack);
        }
        json_.value(fmt::format("{}={}", printable(label.key), value));
      }
      json_.end_array();
    }
    json_.end_array();
  }

  void write_estimates(const Side& side) {
    json_.field("gathered", model_.gathered);
    json_column(json_, "lots", side.events, [&](EventId event) {
      return model_.stack_lot * static_cast<double>(side.scales[event].total.weight);
    });
    json_.key("totals").begin_array();
    for (const std::vector<Tally>& totals : side.totals) {
      const auto total = [&](const Frame* frame) { return totals[frame - model_.frames.data()]; };
      json_.begin_object();
      json_column(json_, "samples", frames_,
                  [&](const Frame* frame) { return total(frame).samples; });
      json_column(json_, "weight", frames_,
                  [&](const Frame* frame) { return total(frame).weight; });
      json_.end_object();
    }
    json_.end_array();
  }

  void write_rows(const Side& side) {
    std::vector<Row> rows = side.rows;
    std::map<LabelId, LabelId> numbers;
    std::vector<LabelId> labels;
    for (Row& row : rows) {
      const auto [found, fresh] = numbers.try_emplace(row.label, labels.size());
      if (fresh) labels.push_back(row.label);
      row.label = found->second;
      row.node = node_numbers_[row.node];
    }
    write_labels(side, labels);
    merge_rows(rows);
    json_.key("rows").begin_object();
    json_column(json_, "node", rows, [previous = NodeId{0}](const Row& row) mutable {
      return row.node - std::exchange(previous, row.node);
    });
    json_column(json_, "event", rows, [](const Row& row) { return row.event; });
    json_column(json_, "task", rows, [](const Row& row) { return row.thread; });
    json_column(json_, "cpu", rows, [](const Row& row) { return row.cpu; });
    json_column(json_, "step", rows, [](const Row& row) { return row.step; });
    json_column(json_, "until", rows, [](const Row& row) { return row.until; });
    json_column(json_, "spot", rows, [](const Row& row) { return row.spot; });
    json_column(json_, "label", rows, [](const Row& row) { return row.label; });
    json_column(json_, "part", rows, [](const Row& row) { return static_cast<int>(row.part); });
    json_column(json_, "samples", rows, [](const Row& row) { return row.tally.samples; });
    json_column(json_, "extra", rows, [&](const Row& row) {
      return static_cast<std::int64_t>(row.tally.weight - row.tally.samples * period(row.event));
    });
    json_.end_object();
  }

  const Model& model_;
  const PageOptions& options_;
  JsonWriter json_;
  std::vector<NodeId> nodes_;  // In pre-order.
  std::vector<NodeId> node_numbers_;
  std::vector<const Frame*> frames_;  // Those in use.
  std::vector<std::int32_t> frame_numbers_;
};

}  // namespace

std::string to_json(const Model& model, const PageOptions& options) {
  std::string out;
  DataWriter(model, options, out).write();
  return out;
}

}  // namespace oprof::page
