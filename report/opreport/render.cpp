#include "report/opreport/render.h"

#include <algorithm>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/inlines.h"
#include "report/analysis/quality.h"
#include "report/analysis/transform.h"
#include "report/html/page.h"
#include "report/opreport/page_view.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

bool depends_on_stacks(const ReportOptions& options) {
  return options.view->shows_stacks || options.group_by == GroupBy::kContext ||
         !options.focus.empty() || !options.ignore.empty();
}

void warn_if_flat(const Profile& profile) {
  if (std::ranges::any_of(profile.counts, has_stack)) return;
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

void filter_profile(Profile& profile, const ReportOptions& options) {
  if (profile.counts.empty()) return;  // --processes needs none.
  filter_stacks(profile, options.focus, options.ignore, options.demangling);
  if (profile.counts.empty()) {
    throw EmptyResult("--focus and --ignore leave no samples",
                      suggest_functions(profile, options, options.focus));
  }
  if (options.view == &kCallGraphView && !options.is_export()) return;
  filter_symbols(profile, options.included_symbols, options.excluded_symbols, options.demangling);
  if (profile.counts.empty()) {
    throw EmptyResult("--include-symbols and --exclude-symbols leave no samples",
                      suggest_functions(profile, options, options.included_symbols));
  }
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

ImageFinder prepare_profile(Profile& profile, const ReportOptions& options) {
  ImageFinder finder({profile.image_directories, options.read.image_paths, options.read.root});
  if (depends_on_stacks(options) && !options.read.quiet) warn_if_flat(profile);
  if (options.merge.unit_mask) merge_unit_masks(profile);
  if (!options.view->shows_parked) fold_parked_threads(profile);
  if (options.inlines) expand_inlines(profile, finder);
  filter_profile(profile, options);
  // A line is listed under the function whose text it is in.
  if (options.view == &kLinesView && !options.inlines) expand_inlines(profile, finder);
  if (options.shows_stacks() && options.format != ReportFormat::kHtml) add_label_frames(profile);
  return finder;
}

// Where the output has no header to say it, or none that its reader will show.
void warn_of_losses(const Profile& profile, const ReportOptions& options, const char* prefix = "") {
  if (options.format == ReportFormat::kJson || options.format == ReportFormat::kHtml) return;
  if (options.format == ReportFormat::kText && options.header) return;
  for (const Loss& loss : profile.losses) warn(prefix + describe(loss));
}

// Says how to get lines for the images that lack them and hold much of the profile.
void explain_missing_lines(const Report& report) {
  constexpr double kWorthANote = 20;
  const Profile& profile = report.profile;
  std::vector<Tally> tallies(profile.images.size());
  for (const Count& count : profile.counts) {
    if (count.event == report.columns[0].event)
      tallies[profile.locations[count.leaf].image] += Tally::of(count);
  }
  for (ImageId image = 0; image < tallies.size(); ++image) {
    if (profile.images[image].kind != ImageKind::kFile || tallies[image].empty() ||
        percent_of(tallies[image], report.scale(0).total) < kWorthANote)
      continue;
    Binary& binary = report.binary(image);
    if (!binary.has_lines()) warn(binary.why_no_lines().describe());
  }
}

void suggest_views(const Profile& profile) {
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
  if (options.format == ReportFormat::kHtml) return page_detail(stored);

  const Separation apart = shown_separation(separation, options);
  Detail detail = detail_to_group(options.group_by);
  detail.stacks = options.is_export() || depends_on_stacks(options);
  detail.threads |= apart.thread;
  detail.cpus |= apart.cpu;
  if (options.view->add_detail != nullptr) options.view->add_detail(detail, options, stored);
  return detail;
}

void render_report(Profile profile, const Detail& detail, const ReportOptions& options,
                   ReportOutput& out) {
  ImageFinder finder = prepare_profile(profile, options);
  const Report report(profile, detail, options, finder);
  advise(report);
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
    case ReportFormat::kCallgrind:
      return write_callgrind(report, out);
    default:
      return options.view->write(report, out);
  }
}

void render_comparison(Profile baseline, Profile changed, ReportOptions options,
                       ReportOutput& out) {
  // Thread and CPU numbers of two runs have nothing to do with each other.
  options.merge.cpu = options.merge.tid = options.merge.tgid = true;
  options.view = &kSymbolsView;
  ImageFinder old_finder = prepare_profile(baseline, options);
  ImageFinder new_finder = prepare_profile(changed, options);
  const Report before(baseline, {}, options, old_finder);
  const Report after(changed, {}, options, new_finder);
  if (const auto warning = few_samples_warning(baseline, before.scales)) {
    warn("in the baseline, " + *warning);
  }
  warn_of_losses(baseline, options, "in the baseline, ");
  advise(after);
  out.restrict_to(std::min(baseline.readers, changed.readers));
  if (options.format == ReportFormat::kHtml) {
    return write_page(after, &before, out);
  }
  write_comparison(before, after, out);
}

}  // namespace oprof
