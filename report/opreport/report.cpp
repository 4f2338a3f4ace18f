#include "report/opreport/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

Breakdown::Axes axes_for(const Profile& profile, const ReportOptions& options) {
  const bool xml = options.format == ReportFormat::kXml;
  Breakdown::Axes axes{shown_separation(profile.separation, options), options.group_by,
                       options.demangling};
  // XML nests by process or by thread where the recording separated them.
  if (xml && axes.apart.thread)
    axes.groups = options.merge.tid ? GroupBy::kProcess : GroupBy::kThread;
  // An address means something in one version only.
  if (options.view == &kDetailsView) axes.versions = Functions::Versions::kApart;
  axes.labels = !xml;
  return axes;
}

// In order of number, unless there are too many.
void split_columns(ReportColumns& columns, ColumnAxis axis) {
  constexpr std::size_t kMostTaskColumns = 8;
  std::vector<std::uint32_t> ids = columns.ids_along(axis);
  const bool too_many = axis != ColumnAxis::kCpu && ids.size() > kMostTaskColumns;
  if (!too_many) std::ranges::sort(ids);
  columns.split(axis, ids, too_many ? kMostTaskColumns - 1 : ids.size());
}

// XML has every event on every CPU. Other formats split only a lone event.
void choose_columns(ReportColumns& columns, Separation apart, const ReportOptions& options) {
  const bool xml = options.format == ReportFormat::kXml;
  if (!xml && columns.size() != 1) return;
  if (!xml && apart.thread)
    split_columns(columns, options.merge.tid ? ColumnAxis::kProcess : ColumnAxis::kThread);
  // One thread is still one column, but who merges the threads of a process asks for its CPUs.
  if (apart.cpu && (xml || !apart.thread || (options.merge.tid && columns.size() == 1))) {
    split_columns(columns, ColumnAxis::kCpu);
  }
}

}  // namespace

Separation shown_separation(Separation recorded, const ReportOptions& options) {
  const bool has_columns =
      options.view->has_columns && !options.is_export() && options.group_by == GroupBy::kNothing;
  return {.library = (recorded.library || recorded.kernel) && !options.merge.library,
          .kernel = recorded.kernel && !options.merge.library,
          .thread = recorded.thread && has_columns && !options.merge.tgid,
          .cpu = recorded.cpu && has_columns && !options.merge.cpu};
}

Report::Report(const Profile& shown, const Detail& loaded, const ReportOptions& chosen,
               Sources& its_sources)
    : Breakdown(shown, axes_for(shown, chosen)),
      detail(loaded),
      options(chosen),
      sources(its_sources) {
  choose_columns(columns, axes.apart, options);
  for (const Image& image : profile.images) {
    image_names_.push_back(printable(image_name(image, options.long_filenames)));
  }
}

std::string Report::shown_line(SourceLine line) const {
  if (!line.known()) return "(no location information)";
  return fmt::format("{}:{}", printable(options.long_filenames ? line.file : base_name(line.file)),
                     line.line);
}

bool Report::passes_threshold(Tally part, Tally whole) const {
  return percent_of(part, whole) >= options.threshold.value_or(0);
}

std::size_t Report::count_width(std::size_t column) const {
  return scale(column).by_weight ? 16 : 9;
}

SourceLine Report::function_line(FunctionId function) const {
  if (functions[function].symbol == kNoSymbol) return {};
  return sources.function_line(functions.symbol(function));
}

void Report::write_header(ReportOutput& out) const {
  if (!options.header) return;
  for (const std::string& line : header_lines(profile, scales)) out.line(line);
  if (columns.axis() == ColumnAxis::kEvent) return;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (const std::string line = columns.header_line(column); !line.empty()) out.line(line);
  }
  if (columns.summed() == 0) return;
  const bool threads = columns.axis() == ColumnAxis::kThread;
  out.line(fmt::format("The other {} {} (--group-by={} lists them; --merge=all sums all columns)",
                       columns.summed(), threads ? "threads" : "processes",
                       threads ? "thread" : "process"));
}

}  // namespace oprof
