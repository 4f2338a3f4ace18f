// Finds the very file that a process mapped. Its path may since have come to mean another, or
// may always have meant another in our namespace, so every route ends in a check of the inode.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/binaries/subvolumes.h"
#include "daemon/code/map_records.h"
#include "libop/base/unique_fd.h"
#include "libop/model/catalog.h"

namespace oprof {

// A file as the kernel's record names it, and one place where it was mapped.
struct FileSighting {
  std::string path;  // Without " (deleted)".
  bool deleted = false;
  dev_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t generation = 0;  // 0 if it is not known.
  std::string build_id;
  std::uint32_t pid = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  static FileSighting of(const MapRecord& record);
};

struct FoundFile {
  // O_PATH: it keeps a deleted file alive, and neither opening nor closing it can run a driver.
  std::shared_ptr<const UniqueFd> handle;
  struct stat status {};
  bool in_container = false;
  bool in_subvolume = false;  // So it may not be the file of another process with the same record.
  // It came from the process's own references, so its inode has not been reused.
  bool from_process = false;
  // Why it was not found. With no descriptor free, a file may be found and yet have no handle.
  ImageFault fault = ImageFault::kGone;
  std::uint32_t owner = kUnknownOwner;

  explicit operator bool() const { return fault == ImageFault::kNone; }
  [[nodiscard]] bool lacks_descriptor() const {
    return *this ? !handle : fault == ImageFault::kNoDescriptors;
  }
};

// For a file that could not be opened.
ImageFault fault_of_errno(int errnum);

WallTime wall_time_of(const timespec& time);
// How far behind the clock a file's times can be.
Nanoseconds file_time_lag();

enum class FileState : std::uint8_t {
  kSame,
  kChanged,
  kUnclear,  // Its change and the mapping fell within one tick of the file system's clock.
};
// Whether the file holds what it did when it was mapped.
FileState state_since_mapped(const FoundFile& file, WallTime mapped, WallTime now);

// Safe on any thread. Calls can hang on a file system.
class FileFinder {
 public:
  // By path first, which is cheapest, unless `ask_process`.
  FoundFile find(const FileSighting& file, bool ask_process = false);
  // Whether only the process itself can tell which of several subvolumes' files it is.
  [[nodiscard]] bool is_ambiguous(const FileSighting& file) const {
    return ambiguous_.contains(file);
  }
  // For a recording from elsewhere. The caller checks the build id.
  static FoundFile find_offline(const FileSighting& file);

 private:
  FoundFile find_through_process(const FileSighting& file);
  FoundFile find_in_other_roots(const FileSighting& file);
  void remember_root(const std::string& directory);

  AmbiguousFiles ambiguous_;
  std::mutex mutex_;
  // A process for each root other than ours. Pids and not descriptors, to hold no mount busy.
  std::vector<std::string> other_roots_;
  Nanoseconds roots_listed_ = 0;
};

}  // namespace oprof
