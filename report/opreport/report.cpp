#include "report/opreport/report.h"

#include <fmt/format.h>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/inlines.h"

namespace oprof {
namespace {

// XML nests by process or by thread where the recording separated them.
GroupBy grouping_for(const ReportOptions& options, Separation apart) {
  if (options.format != ReportFormat::kXml || !apart.thread) return options.group_by;
  return options.merge.tid ? GroupBy::kProcess : GroupBy::kThread;
}

}  // namespace

Report::Report(const Profile& shown, const ReportOptions& chosen, ImageFinder& image_finder)
    : profile(shown),
      options(chosen),
      apart(shown_separation(profile.separation, options)),
      scales(scales_of(profile)),
      // An address means something in one version only.
      functions(profile, options.demangling,
                options.view == ReportView::kDetails ? Functions::Versions::kApart
                                                     : Functions::Versions::kMatched),
      columns(profile, scales, options),
      groups(profile, grouping_for(options, apart)),
      finder_(image_finder),
      first_version_(first_versions(profile)),
      binaries_(profile.images.size()) {
  for (const Image& image : profile.images) {
    image_names_.push_back(printable(image_name(image, options.long_filenames)));
  }
}

ImageId Report::application_of(ImageId program, ImageId image) const {
  const bool separated = profile.images[image].in_kernel() ? apart.kernel : apart.library;
  return first_version_[separated ? program : image];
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

Binary& Report::binary(ImageId image) const {
  if (binaries_[image] == nullptr) binaries_[image] = &finder_.binary(profile.images[image]);
  return *binaries_[image];
}

SourceLine Report::function_line(FunctionId function) const {
  if (functions[function].symbol == kNoSymbol) return {};
  const Symbol& symbol = functions.symbol(function);
  Binary& file = binary(symbol.image);
  // A function that was only ever inlined has no start: its address is one within it.
  const bool only_inlined =
      symbol.size == 0 && (options.inlines || options.view == ReportView::kLines);
  return only_inlined ? frame_in_function(file, symbol, symbol.start).position
                      : file.function_line(symbol.start);
}

void Report::write_header(ReportOutput& out) const {
  if (!options.header) return;
  for (const std::string& line : header_lines(profile, scales)) out.line(line);
  if (columns.axis() == ColumnAxis::kEvent) return;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    out.line(columns.header_line(column));
  }
}

}  // namespace oprof
