#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace oprof {

// A jitdump that this process writes. Calls throw std::system_error.
class DumpFile {
 public:
  struct Place {
    off_t start = 0;
    std::size_t size = 0;
  };

  // In a new directory below $JITDUMPDIR, or /tmp. It stays, as a recorder may read it late.
  DumpFile();
  DumpFile(const DumpFile&) = delete;
  DumpFile& operator=(const DumpFile&) = delete;
  ~DumpFile();

  // All of them or nothing.
  Place append(std::string_view records);
  [[nodiscard]] std::string read(Place place) const;
  // In the child of a fork, which has its parent's code: goes on in a copy. Else does nothing.
  void follow_fork();

  // CLOCK_MONOTONIC, as the samples'.
  static std::uint64_t now();

 private:
  void create();

  std::string directory_;
  pid_t owner_ = 0;
  int fd_ = -1;
  off_t size_ = 0;
};

template <typename Part>
std::string_view bytes_of_part(const Part& part) {
  return {reinterpret_cast<const char*>(&part), sizeof part};
}

}  // namespace oprof
