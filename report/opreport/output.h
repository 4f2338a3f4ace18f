#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "libop/base/readers.h"

namespace oprof {

// Buffers a report, so that a large one is never in memory all at once.
class ReportOutput {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit ReportOutput(Sink sink) : sink_(std::move(sink)) {}

  void write(std::string_view text);
  // Without its trailing spaces.
  void line(std::string_view text);
  void flush();

  // Call it for each source of what is written: the output is open to no more people.
  void restrict_to(Readers readers) { readers_ = std::min(readers_, readers); }
  [[nodiscard]] Readers readers() const { return readers_; }

 private:
  Sink sink_;
  std::string buffer_;
  Readers readers_ = Readers::kAnyone;
};

// Appends a left-aligned field. A value that fills its width is not cut, and gets one space.
void add_field(std::string& line, std::string_view value, std::size_t width);

}  // namespace oprof
