// When a perf.data was recorded, and whether its kernel and files are the ones that are here now.
// A compressed or piped recording has no build ids, so this goes by other evidence.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "control/import/perf_survey.h"

namespace oprof {

class PerfOrigin {
 public:
  // `written` is the file's time of modification, which is later in a copy.
  PerfOrigin(const PerfFile& file, const PerfSurvey& survey, WallTime written);

  // Added to a record's time, it gives the wall-clock time.
  [[nodiscard]] WallTime clock_offset() const { return clock_offset_; }
  // Hexadecimal; empty if it is not known.
  [[nodiscard]] const std::string& kernel_build_id() const { return kernel_build_id_; }
  [[nodiscard]] bool is_running_kernel() const { return is_running_kernel_; }

  // Whether the file now at the mapping's path was made or written to since. Its inode number
  // does not tell: a linker's new file often gets the old one's.
  bool has_changed(const MapRecord& map, Nanoseconds time);

 private:
  struct PresentFile {
    WallTime written = 0;  // Its content is no newer.
    std::optional<std::uint32_t> generation;
  };

  static PresentFile examine(const std::string& path);

  WallTime clock_offset_ = 0;
  std::string kernel_build_id_;
  bool is_running_kernel_ = false;
  std::map<std::string, PresentFile, std::less<>> files_;
};

}  // namespace oprof
