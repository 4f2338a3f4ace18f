#include "report/optop/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/analysis/load.h"

namespace oprof::top {
namespace {

struct GroupingNames {
  GroupBy by;
  std::string_view column;
  std::string_view title;
};
constexpr std::array<GroupingNames, 6> kGroupings = {{{GroupBy::kProgram, "Program", "Programs"},
                                                      {GroupBy::kProcess, "Process", "Processes"},
                                                      {GroupBy::kThread, "Thread", "Threads"},
                                                      {GroupBy::kCpu, "CPU", "CPUs"},
                                                      {GroupBy::kCgroup, "Cgroup", "Cgroups"},
                                                      {GroupBy::kHost, "Host", "Hosts"}}};
constexpr const char* kNotSampled = "This function has no samples in this time.";

const GroupingNames& names_of(GroupBy grouping) {
  return *std::ranges::find(kGroupings, grouping, &GroupingNames::by);
}

std::string percent_text(double percent) { return fmt::format("{:.2f}%", percent); }

Tone tone_of(const Image& image) {
  if (image.in_kernel()) return Tone::kKernel;
  if (image.kind == ImageKind::kJit || image.kind == ImageKind::kAnonymous) return Tone::kJit;
  return base_name(image.path).find(".so") == std::string_view::npos ? Tone::kGood : Tone::kLibrary;
}

}  // namespace

Grouping parse_grouping(std::string_view word) {
  if (const std::optional<Grouping> label = parse_label_grouping(word)) return *label;
  for (const GroupingNames& names : kGroupings) {
    if (equals_ignoring_case(word, names.column)) return names.by;
  }
  throw Error(fmt::format("cannot group by '{}'", word),
              "choose program, process, thread, cpu, cgroup, host or label:KEY");
}

// Hosts and labels are chosen only by --group-by.
GroupBy next_grouping(const Grouping& grouping) {
  const auto* last = std::ranges::find(kGroupings, GroupBy::kCgroup, &GroupingNames::by);
  const auto* at = std::ranges::find(kGroupings.data(), last, grouping.by, &GroupingNames::by);
  return at == last ? kGroupings.front().by : at[1].by;
}

Detail grouping_detail(const Grouping& grouping) {
  Detail detail = detail_to_group(grouping);
  detail.stacks = detail.cpu_time = true;
  return detail;
}

std::string_view grouping_title(const Grouping& grouping) {
  return grouping.by == GroupBy::kLabel ? std::string_view(grouping.label)
                                        : names_of(grouping.by).title;
}

Scope::Scope(const Snapshot& snapshot, EventId event, const Grouping& grouping,
             std::string_view group)
    : snapshot_(snapshot),
      profile_(snapshot.profile),
      event_(event),
      groups_(profile_, grouping),
      filter_(of_event(event)) {
  if (group == kEverything) return;
  std::set<GroupId> ids;
  for (const Count& count : profile_.counts) ids.insert(groups_.of(count));
  std::erase_if(ids, [&](GroupId id) { return groups_.key(id) != group; });
  filter_ = [event, ids, groups = groups_](const Count& count) {
    return count.event == event && ids.contains(groups.of(count));
  };
}

std::string Scope::group_name(GroupId group) const {
  if (groups_.by() == GroupBy::kCpu)
    return group == kAnyCpu ? "any CPU" : fmt::format("CPU {}", group);
  if (groups_.by() == GroupBy::kCgroup || groups_.by() == GroupBy::kHost ||
      groups_.by() == GroupBy::kLabel)
    return groups_.name(group);
  const Task& task = groups_.task(group);
  const Image& program = profile_.images[task.application];
  const std::string& comm = profile_.strings[task.comm];
  if (groups_.by() == GroupBy::kProgram) return std::string(program_name(program));
  if (groups_.by() == GroupBy::kThread) return fmt::format("{} {}", comm, task.tid);
  return fmt::format("{} {}", program.in_kernel() ? comm : image_name(program), task.pid);
}

std::string Scope::function_key(FunctionId function) const {
  const Symbol& symbol = snapshot_.functions.symbol(function);
  const Image& image = snapshot_.functions.image(function);
  // A JIT moves a method when it compiles it again.
  return fmt::format("{:x} {} {}", image.kind == ImageKind::kJit ? 0 : symbol.start, symbol.name,
                     image.path);
}

std::optional<FunctionId> Scope::find_function(std::string_view key) const {
  for (FunctionId function = 1; function < snapshot_.functions.size(); ++function) {
    if (function_key(function) == key) return function;
  }
  return std::nullopt;
}

std::string Scope::amount_title() const { return std::string(snapshot_.scales[event_].title); }

Row Scope::tally_row(Tally part, Tally whole) const {
  const double percent = percent_of(part, whole);
  return {.percent = percent,
          .figures = {percent_text(percent), snapshot_.scales[event_].format(part)}};
}

Row Scope::function_row(FunctionId function, Tally part, Tally whole) const {
  Row row = tally_row(part, whole);
  row.name = printable(snapshot_.functions.name(function));
  if (function == kTruncatedFunction) return row;
  row.key = function_key(function);
  row.note = printable(image_name(snapshot_.functions.image(function)));
  row.note_tone = tone_of(snapshot_.functions.image(function));
  return row;
}

CallGraph Scope::graph() const {
  return call_graph(snapshot_.functions.size(), top_down_tree(snapshot_.functions, filter_));
}

Table Scope::groups() const {
  const auto [groups, all] = sum_groups(snapshot_.functions, groups_, filter_);
  Table table{.titles = {.figures = {"Share", amount_title()},
                         .name = groups_.by() == GroupBy::kLabel
                                     ? printable(groups_.title())
                                     : std::string(names_of(groups_.by()).column),
                         .note = "Hottest function"}};
  if (groups.empty()) return table;
  const Nanoseconds timed = time_within(profile_.timed_coverage, profile_.range());
  const bool has_cpus = timed > 0 && loads_cpus(profile_.events[event_]);
  if (has_cpus) table.titles.figures.emplace_back("CPUs");

  const std::optional<double> factor = loss_factor(profile_);
  const char* mark = profile_.lossy_ranges.empty() ? "" : factor ? "~" : ">";
  const Tally total = all.tally;
  const auto add = [&](std::string_view key, const std::string& name, const GroupSum& group) {
    Row& row = table.rows.emplace_back(tally_row(group.tally, total));
    row.key = key;
    row.name = printable(name);
    row.note = printable(snapshot_.functions.name(group.hottest()));
    if (!has_cpus) return;
    row.figures.push_back(fmt::format(
        "{}{:.2f}", mark, factor.value_or(1) * static_cast<double>(group.cpu_time) / timed));
  };
  add(kEverything, "All", all);
  table.rows.front().name_tone = Tone::kStrong;
  for (const auto& [id, group] : groups) add(groups_.key(id), group_name(id), group);
  // By key among equals, so that they keep their places from one refresh to the next.
  std::sort(table.rows.begin() + 1, table.rows.end(), [](const Row& a, const Row& b) {
    return std::tie(b.percent, a.key) < std::tie(a.percent, b.key);
  });
  table.rows.front().percent = 0;  // Its bar would only shorten the others.
  return table;
}

Table Scope::functions() const {
  const CallGraph calls = graph();
  const bool stacks = has_stacks();
  std::vector<FunctionId> sampled;
  for (FunctionId function = 1; function < calls.entries.size(); ++function) {
    if (!calls.entries[function].total.empty()) sampled.push_back(function);
  }
  std::ranges::stable_sort(sampled, [&](FunctionId a, FunctionId b) {
    return std::pair(calls.entries[a].self.weight, calls.entries[a].total.weight) >
           std::pair(calls.entries[b].self.weight, calls.entries[b].total.weight);
  });
  Table table{.titles = {.figures = {"Self", amount_title()}, .name = "Function", .note = "Image"}};
  if (stacks) table.titles.figures.emplace_back("Total");
  for (const FunctionId function : sampled) {
    const CallGraph::Entry& entry = calls.entries[function];
    Row& row = table.rows.emplace_back(function_row(function, entry.self, calls.total));
    if (stacks) row.figures.push_back(percent_text(percent_of(entry.total, calls.total)));
  }
  return table;
}

Table Scope::calls(std::string_view key) const {
  Table table{.titles = {.figures = {"Share", amount_title()}, .name = "Function", .note = "Image"},
              .first_key = std::string(kOwnRow)};
  const CallGraph calls = graph();
  const std::optional<FunctionId> function = find_function(key);
  if (!function || calls.entries[*function].total.empty()) return {.message = kNotSampled};
  const CallGraph::Entry& entry = calls.entries[*function];
  const auto add_arcs = [&](const char* title, const std::vector<CallGraph::Arc>& arcs, char mark) {
    if (arcs.empty()) return;
    table.rows.emplace_back();
    table.rows.push_back({.name = title, .name_tone = Tone::kStrong});
    for (const CallGraph::Arc& arc : arcs) {
      Row& row = table.rows.emplace_back(function_row(arc.function, arc.tally, entry.total));
      // One function may be both a caller and a callee, and keys must differ.
      if (!row.key.empty()) row.key.insert(0, 1, mark);
    }
  };
  Row& own = table.rows.emplace_back(function_row(*function, entry.self, entry.total));
  own.key = kOwnRow;
  own.name = "[self] " + own.name;
  own.name_tone = Tone::kStrong;
  table.rows.push_back(
      {.name = fmt::format("With its callees it has {} of the samples. Shares here are of those.",
                           percent_text(percent_of(entry.total, calls.total))),
       .name_tone = Tone::kFaint});
  add_arcs("Called by", entry.callers, '<');
  add_arcs("Calls", entry.callees, '>');
  return table;
}

Table Scope::code(std::string_view key, bool assembly, Lister& lister) const {
  const std::optional<FunctionId> function = find_function(key);
  std::map<LocationId, Tally> tallies;
  Tally self;
  for (const Count& count : profile_.counts) {
    if (snapshot_.functions.at(count.leaf) != function || !filter_(count)) continue;
    tallies[count.leaf] += Tally::of(count);
    self += Tally::of(count);
  }
  if (tallies.empty()) return {.message = "No sample fell in this function's own code."};
  std::vector<LocationId> locations;
  locations.reserve(tallies.size());
  for (const auto& [location, tally] : tallies) locations.push_back(location);
  const Listing listing =
      assembly ? lister.assembly(profile_, locations) : lister.source(profile_, locations);

  Table table{.titles = {.figures = {"Self", amount_title(), assembly ? "Address" : "Line"},
                         .name = assembly ? "Instruction" : "Source"},
              .message = listing.note,
              .bars = false};
  std::string heading;
  std::uint64_t most = 0;
  for (const ListingLine& line : listing.lines) {
    if (line.at.empty()) {
      heading = line.text;
      table.rows.push_back({.name = line.text, .name_tone = Tone::kAccent});
      continue;
    }
    Tally tally;
    for (const LocationId location : line.locations) tally += tallies[location];
    Row& row =
        table.rows.emplace_back(tally.empty() ? Row{.figures = {"", ""}} : tally_row(tally, self));
    row.key = line.at + (assembly ? "" : heading);
    row.figures.push_back(line.at);
    row.name = line.text;
    row.name_tone = tally.empty() ? Tone::kFaint : Tone::kPlain;
    if (tally.weight > most) table.first_key = row.key;
    most = std::max(most, tally.weight);
  }
  return table;
}

}  // namespace oprof::top
