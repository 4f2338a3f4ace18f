#include "report/opreport/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/present/endings.h"
#include "libop/present/header.h"
#include "libop/present/heap.h"
#include "libop/present/hosts.h"
#include "libop/present/simulated.h"
#include "libop/present/trace_gaps.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/frames.h"
#include "report/analysis/own_code.h"
#include "report/analysis/quality.h"
#include "report/analysis/shown_trace.h"
#include "report/analysis/stall_sums.h"
#include "report/analysis/stalls.h"
#include "report/analysis/transform.h"
#include "report/opreport/comparison.h"
#include "report/opreport/feedback.h"
#include "report/opreport/gate.h"
#include "report/opreport/page_view.h"
#include "report/opreport/tunables.h"
#include "report/opreport/viewer_formats.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

bool depends_on_stacks(const ReportOptions& options) {
  return options.view->shows_stacks || options.group_by == GroupBy::kContext ||
         !options.focus.empty() || !options.ignore.empty() || options.own_code ||
         options.sorts_by_total();
}

// A heap of which nothing is left is not.
bool is_flat(const Profile& profile) {
  return !profile.counts.empty() && std::ranges::none_of(profile.counts, has_stack);
}

void warn_if_flat(const Profile& profile) {
  if (!is_flat(profile)) return;
  warn(
      "this profile has no stacks, so only the sampled functions count; "
      "record with operf -g or opcontrol --callgraph=DEPTH");
}

// Before `wanted` is applied: what the user may have meant.
std::string suggest_functions(const Profile& profile, const ReportOptions& options,
                              const std::vector<std::string>& wanted) {
  const Functions functions(profile, options.demangling);
  std::vector<std::string> names;
  for (FunctionId id = 1; id < functions.size(); ++id) names.push_back(functions.name(id));
  const std::vector<std::string> nearest =
      wanted.empty() ? std::vector<std::string>() : nearest_words(wanted[0], names);
  if (nearest.empty()) return "opreport -l lists the functions that were sampled";
  return "the nearest names are " + join(nearest, ", ");
}

// Makes one event of those that differ only in their unit mask.
void merge_unit_masks(Profile& profile) {
  std::vector<EventId> first;
  for (const Event& event : profile.events) {
    const auto leader = std::ranges::find(profile.events, event.name, &Event::name);
    if (leader->unit_mask != event.unit_mask) leader->unit_mask_name.clear();
    leader->unit_mask |= event.unit_mask;
    first.push_back(static_cast<EventId>(leader - profile.events.begin()));
  }
  for (Count& count : profile.counts) count.event = first[count.event];
}

// A profile on its way to a view, with the files that its names come from.
struct Prepared {
  Profile profile;
  ImageFinder finder;
  Sources sources{profile, finder};
  std::optional<EmptyResult> emptied;  // Why the options left no samples.

  Prepared(Profile loaded, const ReportOptions& options)
      : profile(std::move(loaded)),
        finder({profile.image_directories, options.read.image_paths, options.read.root}) {
    if (options.merge.unit_mask) merge_unit_masks(profile);
    if (options.group_by.label == kEventKey) label_by_event(profile);
  }

  void apply(const ReportOptions& options) {
    if (lacks_counts(profile)) return;  // --processes needs none.
    const bool page = options.format == ReportFormat::kHtml;
    if (page && options.view != &kSpikesView) {
      mark_stalls(profile);
      list_long_waits(profile);
      fold_parked_threads(profile);
    } else if (!options.view->shows_parked) {
      fold_parked_threads(profile);
    }
    if (options.native_frames) show_native_frames(profile);
    filter_stacks(profile, sources, options.focus, options.ignore, options.demangling);
    if (lacks_counts(profile)) {
      emptied.emplace("--focus and --ignore leave no samples",
                      suggest_functions(profile, options, options.focus));
      return;
    }
    if (options.own_code) keep_own_code(profile, sources, find_own_code(profile, sources), true);
    if (options.inlines) {
      expand_inlines(profile, sources);
    } else if (!options.own_code && options.view != &kLinesView) {
      hide_inlined_methods(profile);
    }
    if (!apply_names(options)) {
      emptied.emplace("--include-symbols and --exclude-symbols leave no samples",
                      suggest_functions(profile, options, options.included_symbols));
    }
    // A line is listed under the function whose text it is in.
    if (options.view == &kLinesView && !options.inlines && !page) expand_inlines(profile, sources);
    if (options.shows_stacks() && !page) add_label_frames(profile);
  }

  // False if -i and -e leave nothing.
  bool apply_names(const ReportOptions& options) {
    if (!options.names_choose_rows()) {
      filter_symbols(profile, options.included_symbols, options.excluded_symbols,
                     options.demangling);
      return !lacks_counts(profile);
    }
    if (options.included_symbols.empty()) return true;
    const Functions functions(profile, options.demangling);
    for (FunctionId id = 1; id < functions.size(); ++id) {
      if (functions.passes(id, options.included_symbols, options.excluded_symbols)) return true;
    }
    return false;
  }
};

// Totals with callees, against totals without, would be no comparison.
void compare_flat_if_one_is(Profile& baseline, Profile& changed, const ReportOptions& options) {
  const bool old_stacks = !is_flat(baseline);
  const bool new_stacks = !is_flat(changed);
  if ((old_stacks && new_stacks) || !(options.is_export() || depends_on_stacks(options))) return;
  const std::string notice =
      fmt::format("{} no stacks, so both are compared flat, by the sampled functions alone",
                  old_stacks   ? "the new profile has"
                  : new_stacks ? "the baseline has"
                               : "the two profiles have");
  add_notice(changed.notices, notice);
  warn(notice + "; record with operf -g or opcontrol --callgraph=DEPTH");
  for (Profile* profile : {&baseline, &changed}) {
    for (Count& count : profile->counts) count.callers = stack_root(StackEnd::kNotRecorded);
  }
}

// Of two different events, only the shares can be compared.
void compare_shares_if_events_differ(const Event& before, const Event& after,
                                     ReportOptions& options) {
  if (before.name == after.name && before.unit_mask == after.unit_mask) return;
  const std::string cause =
      fmt::format("the baseline counted {} and the new profile {}", before.name, after.name);
  if (options.fail_above || !options.can_compare_shares())
    throw Error(cause, "record both with one event, or compare their shares with plain -l");
  if (!std::exchange(options.shares, true)) warn(cause + ", so their shares are compared");
}

// False where the output has no header, or none that its reader will show.
bool says_notices(const ReportOptions& options) {
  return options.format == ReportFormat::kJson || options.format == ReportFormat::kHtml ||
         (options.format == ReportFormat::kText && options.header);
}

void warn_of_losses(const Profile& profile, const ReportOptions& options, const char* prefix = "") {
  if (says_notices(options)) return;
  for (const Loss& loss : profile.losses) warn(prefix + describe(loss));
  for (const std::string& line : absence_lines(profile)) warn(prefix + line);
  for (const std::string& notice : unsure_notices(profile)) warn(prefix + notice);
}

// Says how to get lines for the images that lack them and hold much of the profile.
void explain_missing_lines(const Report& report) {
  constexpr double kWorthANote = 20;
  const Profile& profile = report.profile;
  std::vector<Tally> tallies(profile.images.size());
  for (const Count& count : profile.counts) {
    const Symbol& symbol = profile.symbols[profile.locations[count.leaf].symbol];
    if (count.event == report.columns[0].event && !has_definition(symbol))
      tallies[profile.locations[count.leaf].image] += Tally::of(count);
  }
  for (ImageId image = 0; image < tallies.size(); ++image) {
    if (profile.images[image].kind != ImageKind::kFile || tallies[image].empty() ||
        percent_of(tallies[image], report.scale(0).total) < kWorthANote)
      continue;
    Binary& binary = report.sources.binary(image);
    if (!binary.has_lines()) warn(binary.why_no_lines().describe());
  }
}

void suggest_views(const Profile& profile) {
  constexpr std::ptrdiff_t kMostLegibleColumns = 4;
  if (std::ranges::count(profile.events, EventKind::kProbe, &Event::kind) > kMostLegibleColumns)
    note("note: opreport --group-by=event shows a row for each probe");
  for (const Event& event : profile.events) {
    for (const View* view : kViews) {
      if (view->event == event.kind)
        note(fmt::format("note: opreport --{} shows more of {}", view->name, event.name));
    }
  }
}

void advise(const Report& report) {
  const ReportOptions& options = report.options;
  warn_of_losses(report.profile, options);
  if (options.read.quiet) return;
  if (is_simulated(report.profile) && (options.is_export() || !says_notices(options)))
    note(fmt::format("note: {}", kSimulatedNotice));
  if (const auto warning = few_samples_warning(report.profile, report.scales)) warn(*warning);
  if (options.debug_info || options.inlines || options.view == &kLinesView)
    explain_missing_lines(report);
  const bool names_code =
      options.view == &kImagesView || options.view->lists_functions || options.view->shows_stacks;
  if (options.format != ReportFormat::kText || !names_code) return;
  for (const std::string& hint : runtime_hints(report.profile)) note("note: " + hint);
  if (options.view == &kImagesView && !report.groups.active()) suggest_views(report.profile);
}

}  // namespace

Detail detail_for(const ReportOptions& options, Separation separation, TimeRange stored) {
  if (options.format == ReportFormat::kHtml) return page_detail(options, stored);

  const Separation apart = shown_separation(separation, options);
  Detail detail = detail_to_group(options.group_by);
  detail.stacks |=
      (options.is_export() && !options.is_for_compiler()) || depends_on_stacks(options);
  detail.surroundings = true;
  detail.threads |= apart.thread;
  detail.cpus |= apart.cpu;
  if (options.format == ReportFormat::kMassif) add_massif_detail(detail, stored);
  if (options.format == ReportFormat::kFirefox) add_firefox_detail(detail, stored);
  if (options.view->add_detail != nullptr) options.view->add_detail(detail, options, stored);
  return detail;
}

void render_report(Profile loaded, const Detail& detail, const ReportOptions& options,
                   ReportOutput& out, const TraceReader* trace) {
  Prepared prepared(std::move(loaded), options);
  const Profile& profile = prepared.profile;
  if (options.group_by.by == GroupBy::kLabel) require_label(profile, options.group_by.label);
  if (depends_on_stacks(options) && !options.read.quiet) warn_if_flat(profile);
  if (options.view->prepare != nullptr && !options.is_export())
    options.view->prepare(prepared.profile);
  prepared.apply(options);
  if (prepared.emptied) throw EmptyResult(*prepared.emptied);
  Report report(profile, detail, options, prepared.sources);
  std::optional<ShownTrace> shown;
  if (trace != nullptr) {
    report.trace = &shown.emplace(*trace, ShownTrace::Choice{options.min_duration, options.focus,
                                                             options.ignore, options.demangling});
    out.restrict_to(trace->names().readers);
    for (const Loss& loss : dropped_in(trace->gaps())) {
      if (!says_notices(options)) warn(explain_dropped(loss));
    }
  }
  advise(report);
  if (!says_notices(options) && !options.read.quiet) {
    for (const std::string& failure : failures_of(profile)) warn(failure);
  }
  out.restrict_to(profile.readers);
  switch (options.format) {
    case ReportFormat::kHtml:
      return write_page(report, nullptr, out);
    case ReportFormat::kXml:
      return write_xml(report, out);
    case ReportFormat::kFolded:
      return write_folded(report, out);
    case ReportFormat::kPprof:
      return write_pprof(report, out);
    case ReportFormat::kMassif:
      return write_massif(report, out);
    case ReportFormat::kLlvmSample:
    case ReportFormat::kGccAfdo:
    case ReportFormat::kBolt:
      return write_feedback(report, out);
    case ReportFormat::kCallgrind:
      return write_callgrind(report, out);
    case ReportFormat::kPerfetto:
      return write_perfetto(report, out);
    case ReportFormat::kFirefox:
      return write_firefox(report, out);
    default:
      return options.view->write(report, out);
  }
}

int render_comparison(Profile old_profile, Profile new_profile, ReportOptions options,
                      ReportOutput& out) {
  if (options.view == &kTunablesView) {
    write_tunable_differences(old_profile, new_profile, options, out);
    return 0;
  }
  if (options.fail_above) check_fit_for_gate(old_profile, new_profile);
  for (const std::string& failure : failures_of(old_profile)) warn("in the baseline, " + failure);
  for (const std::string& failure : failures_of(new_profile)) warn(failure);
  // Thread and CPU numbers of two runs have nothing to do with each other.
  options.merge.cpu = options.merge.tid = options.merge.tgid = true;

  Prepared baseline(std::move(old_profile), options);
  Prepared changed(std::move(new_profile), options);
  const std::vector<EventPair> pairs = match_events(baseline.profile, changed.profile);
  compare_shares_if_events_differ(baseline.profile.events[pairs[0].baseline],
                                  changed.profile.events[pairs[0].changed], options);
  compare_flat_if_one_is(baseline.profile, changed.profile, options);
  if (!options.shares) align_profiles(baseline.profile, changed.profile);
  baseline.apply(options);
  changed.apply(options);
  // What is new, or has gone, has a time on both sides, but a share on only one.
  const bool needs_both = options.shares || options.format == ReportFormat::kHtml;
  if (changed.emptied && (baseline.emptied || needs_both)) throw EmptyResult(*changed.emptied);
  if (baseline.emptied && needs_both) throw EmptyResult(*baseline.emptied);

  const Report before(baseline.profile, {}, options, baseline.sources);
  const Report after(changed.profile, {}, options, changed.sources);
  if (const auto warning = few_samples_warning(before.profile, before.scales))
    warn("in the baseline, " + *warning);
  warn_of_losses(before.profile, options, "in the baseline, ");
  advise(after);
  out.restrict_to(std::min(before.profile.readers, after.profile.readers));
  std::vector<ProfileComparison> events;
  for (const EventPair pair :
       options.shares ? match_events(before.profile, after.profile) : pairs) {
    events.emplace_back(before.profile, after.profile, pair, options.compares_whole_recordings());
  }
  const ComparedReports reports(before, after, std::move(events));
  if (options.format == ReportFormat::kHtml) {
    write_page(after, &before, out);
  } else if (options.format == ReportFormat::kFolded) {
    write_folded_changes(reports, out);
  } else {
    (options.shares ? write_share_changes : options.view->compare)(reports, out);
  }
  out.flush();
  return options.fail_above ? judge_growth(reports.events, *options.fail_above) : 0;
}

}  // namespace oprof
