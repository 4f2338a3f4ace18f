#pragma once

#include <sys/stat.h>

#include <string>

#include "libop/base/byte_reader.h"

namespace oprof {

// A file's bytes, mapped for reading. If the file shrinks, what it lost reads as zeros, where a
// plain mapping would kill the program.
class MappedFile {
 public:
  // Throws Error. The file is regular and not empty.
  MappedFile(int fd, std::string path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();  // Warns if it has changed.

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] const struct stat& status() const { return status_; }
  // It was written to since it was mapped, so that nothing read from it can be trusted.
  [[nodiscard]] bool has_changed() const;

  struct Guard;

 private:
  std::string path_;
  struct stat status_ {};
  Bytes bytes_;
  Guard* guard_ = nullptr;
};

}  // namespace oprof
