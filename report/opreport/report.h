#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "libop/image/debuginfo/image_finder.h"
#include "report/analysis/functions.h"
#include "report/analysis/groups.h"
#include "report/opreport/columns.h"
#include "report/opreport/output.h"

namespace oprof {

// A profile as the options see it: what every view starts from.
struct Report {
  Report(const Profile& shown, const ReportOptions& chosen, ImageFinder& image_finder);

  const Profile& profile;
  const ReportOptions& options;
  const Separation apart;
  const std::vector<Scale> scales;
  const Functions functions;
  const ReportColumns columns;
  const CountGroups groups;

  // Both give the first version of an image. Code that is not separated is its own application.
  [[nodiscard]] ImageId image_of(FunctionId function) const {
    return first_version_[functions[function].image];
  }
  [[nodiscard]] ImageId application_of(ImageId program, ImageId image) const;

  // Both are printable, and as long as --long-filenames asks.
  [[nodiscard]] const std::string& shown_image(ImageId image) const { return image_names_[image]; }
  [[nodiscard]] std::string shown_line(SourceLine line) const;

  [[nodiscard]] const Event& event(std::size_t column) const {
    return profile.events[columns[column].event];
  }
  [[nodiscard]] const Scale& scale(std::size_t column) const {
    return scales[columns[column].event];
  }
  [[nodiscard]] bool passes_threshold(Tally part, Tally whole) const;
  // Of a field that holds the column's values.
  [[nodiscard]] std::size_t count_width(std::size_t column) const;

  [[nodiscard]] Binary& binary(ImageId image) const;
  [[nodiscard]] SourceLine function_line(FunctionId function) const;

  void write_header(ReportOutput& out) const;

 private:
  ImageFinder& finder_;
  const std::vector<ImageId> first_version_;
  std::vector<std::string> image_names_;
  mutable std::vector<Binary*> binaries_;
};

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
