#include "report/opreport/page_view.h"

#include <algorithm>

#include "libop/base/text.h"
#include "libop/query/specification.h"
#include "report/html/page.h"

namespace oprof {
namespace {

// What the options left out or changed, as they would be typed.
std::vector<std::string> page_filters(const ReportOptions& options) {
  std::vector<std::string> words;
  words.reserve(options.focus.size() + options.ignore.size());
  for (const std::string& glob : options.focus) words.push_back("--focus=" + glob);
  for (const std::string& glob : options.ignore) words.push_back("--ignore=" + glob);
  if (!options.included_symbols.empty())
    words.push_back("--include-symbols=" + join(options.included_symbols, ","));
  if (!options.excluded_symbols.empty())
    words.push_back("--exclude-symbols=" + join(options.excluded_symbols, ","));
  if (options.exclude_dependent) words.emplace_back("--exclude-dependent");
  if (options.own_code) words.emplace_back("--own-code");
  if (options.native_frames) words.emplace_back("--frames=native");
  if (options.inlines) words.emplace_back("--inline");
  return words;
}

std::string page_title(const Report& report, bool compared) {
  constexpr std::size_t kLongestCommand = 120;  // So that the filters after it are seen.
  std::string command = report.profile.command;
  if (command.size() > kLongestCommand) command = command.substr(0, kLongestCommand) + "…";
  std::vector<std::string> parts = {command, join(report.options.words, " "),
                                    join(page_filters(report.options), " ")};
  if (compared) {
    parts[0] = command.empty() ? "Comparison" : "Comparison of " + command;
    parts[1].clear();  // Each side's timeline has its words.
  } else if (command.empty() && parts[1].empty()) {
    parts[0] = "Whole system";
  }
  std::erase(parts, "");
  return join(parts, " · ");
}

std::string side_label(const Specification& side) {
  return side.words.empty() ? "current" : join(side.words, " ");
}

}  // namespace

Detail page_detail(const ReportOptions& options, TimeRange stored) {
  Detail detail = page_detail(stored);
  // A row for each thread of a whole fleet would be gigabytes.
  const auto names_hosts = [](const std::string& word) {
    return to_lower(word).starts_with("host:");
  };
  if (!options.read.fleet.url.empty() && std::ranges::none_of(options.words, names_hosts)) {
    detail.threads = detail.cpus = detail.processes = false;
    detail.long_waits = detail.surroundings = false;
  }
  if (options.view == &kSpikesView) options.view->add_detail(detail, options, stored);
  return detail;
}

void write_page(const Report& report, const Report* baseline, ReportOutput& out) {
  const ReportOptions& options = report.options;
  PageOptions chosen{.title = page_title(report, baseline != nullptr),
                     .event = options.view->event,
                     .inverted = options.inverted,
                     .processes = options.view == &kProcessesView,
                     .shares = options.shares,
                     .spikes = options.view == &kSpikesView,
                     .list = options.group_by == GroupBy::kObject ? "object" : "",
                     .sort = options.sorts_by_total() ? "total" : "",
                     .tab = options.view == &kLinesView     ? "source"
                            : options.view == &kDetailsView ? "assembly"
                                                            : "",
                     .top = options.top.value_or(0),
                     .loaded_step = std::max(report.detail.time_step, kTick),
                     .whole_recordings = baseline == nullptr || options.compares_whole_recordings(),
                     .sources = &report.sources,
                     .source = options.source,
                     .demangling = options.demangling,
                     .read = options.read,
                     .only_data = options.served,
                     .trace = report.trace};
  std::vector<const Profile*> profiles = {&report.profile};
  if (const std::optional<Comparison> sides = parse_comparison(options.words)) {
    chosen.labels = {side_label(sides->baseline), side_label(sides->changed)};
    profiles.insert(profiles.begin(), &baseline->profile);
  }
  const Page page = html_page(profiles, chosen);
  out.restrict_to(page.readers);
  out.write(page.html);
}

}  // namespace oprof
