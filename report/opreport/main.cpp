#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "libop/base/console.h"
#include "libop/base/output_file.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/present/damage.h"
#include "libop/query/trace_reader.h"
#include "report/analysis/functions.h"
#include "report/opreport/event_list.h"
#include "report/opreport/render.h"
#include "report/opreport/request.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

// The source owns the files that an archive was unpacked to, so it lives as long as the
// report.
struct LoadedProfile {
  std::unique_ptr<ProfileSource> source;
  Detail detail;
  Profile profile;
  std::unique_ptr<TraceReader> trace;  // If the format shows one, and the selection has one.
};

std::unique_ptr<TraceReader> open_shown_trace(const ProfileSource& source, ReportFormat format) {
  if (format != ReportFormat::kHtml && format != ReportFormat::kPerfetto &&
      format != ReportFormat::kFirefox)
    return nullptr;
  if (const auto* session = dynamic_cast<const SessionSource*>(&source)) {
    auto trace = std::make_unique<TraceReader>(session->open_trace());
    if (!trace->empty() && !trace->names().tasks.empty()) return trace;
  }
  if (format != ReportFormat::kPerfetto) return nullptr;
  throw EmptyResult("--format=perfetto needs a trace, and the selection has no traced event",
                    "record with `operf --trace COMMAND`, or use --format=firefox for a profile");
}

// A trace is worth showing even where it has no samples beside it.
Profile load_counts(const ProfileSource& source, const Detail& detail, const TraceReader* trace,
                    ReportFormat format) {
  if (trace == nullptr) return source.load(detail);
  Profile profile;
  try {
    profile = format == ReportFormat::kPerfetto ? trace->names() : source.load(detail);
  } catch (const EmptyResult&) {
    profile = trace->names();
  }
  if (profile.events.empty()) profile.events.push_back({.name = "none"});  // For the page's menu.
  for (const Damage& file : trace->names().damage) {
    if (std::ranges::count(profile.damage, file) == 0) profile.damage.push_back(file);
  }
  return profile;
}

LoadedProfile load_profile(Specification specification, const ReportOptions& options,
                           bool compared) {
  specification.own_code_only = options.exclude_dependent;
  std::unique_ptr<ProfileSource> source = open_source(std::move(specification), options.read);
  Detail detail =
      detail_for(options, compared ? Separation{} : source->separation(), source->stored_range());
  detail.tunables |= compared;
  std::unique_ptr<TraceReader> trace =
      compared ? nullptr : open_shown_trace(*source, options.format);
  Profile profile = load_counts(*source, detail, trace.get(), options.format);
  // Only a thread's own counts tell which run it was in, and whether it was parked the whole time.
  const auto parked = [](const Labels& it) { return label_value(it, kStateKey) == kParkedState; };

  const bool needs_threads =
      (compared && profile.runs.size() > 1) || std::ranges::any_of(profile.labels, parked);
  // A sample in a script's frame that is not shown belongs to a caller.
  const bool needs_stacks = std::ranges::any_of(profile.symbols, [&](const Symbol& symbol) {
    return options.native_frames ? is_script(symbol)
                                 : symbol.definition.inlined && !options.inlines;
  });
  if ((!detail.threads && needs_threads) || (!detail.stacks && needs_stacks)) {
    detail.threads |= needs_threads;
    detail.stacks |= needs_stacks;
    profile = {};  // Not both at once.
    profile = load_counts(*source, detail, trace.get(), options.format);
  }
  return {std::move(source), detail, std::move(profile), std::move(trace)};
}

int list_sessions(const ReportOptions& options, ReportOutput& out) {
  if (!options.read.fleet.url.empty())
    throw Error("a fleet has no sessions", "list its hosts with --group-by=host");
  const std::string directory =
      choose_directory(options.read.directory, DirectoryUser::kReader).path;
  std::vector<StoredProfile> sessions = list_profiles(directory);
  if (sessions.empty()) {
    throw EmptyResult("no profile is stored in " + directory,
                      "record one with operf or opcontrol --start, or name another --session-dir");
  }
  std::vector<Damage> damage;
  for (const StoredProfile& session : sessions) {
    damage.insert(damage.end(), session.damage.begin(), session.damage.end());
    const std::string profile = SessionPaths{directory}.profile(session.name);
    for (const std::string& file : list_directory(profile)) {
      out.restrict_to(readers_of(fmt::format("{}/{}", profile, file)));
    }
  }
  options.keep_top(sessions, [](const StoredProfile& session) { return session.range.end; });
  write_sessions(sessions, damage, options, out);
  return report_damage(damage);
}

int list_events(const ReportOptions& options, ReportOutput& out) {
  Specification specification = parse_specification(options.words);
  specification.own_code_only = options.exclude_dependent;
  const SessionSource source = open_profiles(std::move(specification), options.read);
  const TraceReader trace = source.open_trace();
  const int status = report_damage(trace.names().damage);
  if (status == 0 || !trace.empty()) write_event_list(trace, options, out);
  return status;
}

// Damage is named first, as it may be why the rest fails.
int write_report(const ReportOptions& options, ReportOutput& out) {
  if (options.view == &kSessionsView) return list_sessions(options, out);
  if (const std::optional<Comparison> sides = parse_comparison(options.words)) {
    check_comparison_options(options);
    LoadedProfile baseline = load_profile(sides->baseline, options, true);
    LoadedProfile changed = load_profile(sides->changed, options, true);
    std::vector<Damage> damage = baseline.profile.damage;
    for (const Damage& file : changed.profile.damage) {
      if (std::ranges::count(damage, file) == 0) damage.push_back(file);
    }
    const int status = report_damage(damage);
    const int verdict =
        render_comparison(std::move(baseline.profile), std::move(changed.profile), options, out);
    return status != 0 ? status : verdict;
  }
  if (options.view == &kEventsView && !options.is_export()) return list_events(options, out);
  LoadedProfile loaded = load_profile(parse_specification(options.words), options, false);
  const int status = report_damage(loaded.profile.damage);
  render_report(std::move(loaded.profile), loaded.detail, options, out, loaded.trace.get());
  return status;
}

int run_opreport(const ReportOptions& options) {
  const bool named = !options.output_file.empty() && options.output_file != "-";
  OutputFile file(named ? options.output_file : "-");
  const bool on_terminal = ::isatty(file.fd()) == 1;
  if (on_terminal && options.format == ReportFormat::kPprof) {
    throw Error("pprof's format is binary, and stdout is a terminal", "add -o profile.pb.gz");
  } else if (on_terminal && options.format == ReportFormat::kPerfetto) {
    throw Error("Perfetto's format is binary, and stdout is a terminal", "add -o trace.pftrace");
  } else if (on_terminal && options.format == ReportFormat::kGccAfdo) {
    throw Error("GCC's format is binary, and stdout is a terminal", "add -o app.afdo");
  } else if (on_terminal && options.format == ReportFormat::kHtml) {
    throw Error("the page is for a browser, and stdout is a terminal", "add -o report.html");
  }
  std::uint64_t written = 0;
  ReportOutput out([&](std::string_view text) {
    written += text.size();
    file.write(text);
  });
  const int status = write_report(options, out);
  out.flush();
  file.commit(out.readers());
  if (named && ::isatty(STDERR_FILENO) == 1) {
    note("Wrote " + options.output_file + " (" + format_size(written) + ").");
  }
  return status;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  if (oprof::is_request(argc, argv)) {
    return oprof::run_program(
        "opserve", [&] { return oprof::answer_request(argc, argv, oprof::write_report); });
  }
  // A table that is freed then serves the next, in pages that are there. It saves a call graph 7%.
  // Not for a request, whose limit on memory would count the spare room.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TOP_PAD, 4 << 20);
  return oprof::run_program("opreport", [&] {
    const auto options = oprof::parse_report_options(argc, argv);
    return options ? oprof::run_opreport(*options) : 0;
  });
}
