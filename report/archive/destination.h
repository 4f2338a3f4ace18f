#pragma once

#include <string>

#include "libop/base/temporary_directory.h"

namespace oprof {

// Where an archive goes: a directory, or a file if the name ends in .tar.zst. The archive is
// built aside, under root(), and what was there before stays whole until commit().
class Destination {
 public:
  // Refuses a directory that holds anything but an earlier archive.
  explicit Destination(const std::string& path);

  [[nodiscard]] const std::string& root() const { return root_; }
  void commit();

 private:
  void move_into_directory();

  std::string path_;
  bool packed_;
  TemporaryDirectory staging_;
  std::string root_;
};

}  // namespace oprof
