#pragma once

#include <string>
#include <vector>

#include "report/analysis/sources.h"
#include "report/analysis/table.h"
#include "report/opreport/options.h"
#include "report/opreport/output.h"

namespace oprof {

class ShownTrace;

// A profile as the options see it: what every view starts from.
struct Report : Breakdown {
  Report(const Profile& shown, const Detail& loaded, const ReportOptions& chosen,
         Sources& its_sources);

  const Detail detail;
  const ReportOptions& options;
  Sources& sources;
  ShownTrace* trace = nullptr;  // If the format shows one, and the selection has one.

  // Both are printable, and as long as --long-filenames asks.
  [[nodiscard]] const std::string& shown_image(ImageId image) const { return image_names_[image]; }
  [[nodiscard]] std::string shown_line(SourceLine line) const;

  [[nodiscard]] bool passes_threshold(Tally part, Tally whole) const;
  // Of a field that holds the column's values.
  [[nodiscard]] std::size_t count_width(std::size_t column) const;

  [[nodiscard]] SourceLine function_line(FunctionId function) const;

  void write_header(ReportOutput& out) const;

 private:
  std::vector<std::string> image_names_;
};

// The axes that a view may show apart, which its Detail must then keep.
Separation shown_separation(Separation recorded, const ReportOptions& options);

// Shows values that add up to the rounded sum, however small the parts are: each takes on what
// the ones before it were rounded by.
class RunningValue {
 public:
  explicit RunningValue(const Scale& scale) : scale_(scale) {}

  std::uint64_t next(Tally tally) {
    const std::uint64_t before = scale_.value(sum_);
    return scale_.value(sum_ += tally) - before;
  }

 private:
  Scale scale_;
  Tally sum_;
};

}  // namespace oprof
