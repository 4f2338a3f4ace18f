#pragma once

#include <optional>
#include <string>

#include "libop/archive/decompressor.h"
#include "libop/base/output_file.h"
#include "libop/base/temporary_directory.h"

namespace oprof {

// Where an archive goes: one file if the name is a tar file's, and else a directory. The archive
// is built aside, under root(), and what was there before stays whole until commit().
class Destination {
 public:
  // Refuses a file or a directory that holds anything but an earlier archive.
  explicit Destination(const std::string& path);

  [[nodiscard]] const std::string& root() const { return root_; }
  // `readers` are the profile's. The other files under root() have their own modes by now.
  void commit(Readers readers);

 private:
  void move_into_directory();

  std::string path_;
  std::optional<Packing> packing_;
  std::optional<OutputFile> file_;
  TemporaryDirectory staging_;
  std::string root_;
};

}  // namespace oprof
