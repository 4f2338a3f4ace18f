#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "daemon/binaries/file_finder.h"
#include "daemon/binaries/mapped_code.h"

namespace oprof {

// Files that are mapped again while we hold them, as the C library is by every new process. A held
// file's inode cannot be reused, so one look at its times answers for all the mappings before
// then, and their samples need not wait for a search. Safe on any thread; only add() can block.
class HeldFiles {
 public:
  explicit HeldFiles(bool offline) : offline_(offline) {}

  // `code` is settled, and right for mappings from `since` on for as long as the file is unchanged.
  void add(const FileSighting& file, const FoundFile& found,
           const std::shared_ptr<MappedCode>& code, Nanoseconds since);
  void remove(const FileSighting& file);
  std::shared_ptr<MappedCode> find(const MapRecord& record);
  // The records that come next may be later than any look so far.
  void end_pass();
  void forget_unmapped();

 private:
  struct Entry {
    FileSighting file;
    std::weak_ptr<MappedCode> code;
    Nanoseconds since = 0;
    bool in_subvolume = false;
    std::uint64_t checked_in_pass = 0;
    // A script or a build soon runs its programs again, so some are held when nobody maps them.
    std::shared_ptr<MappedCode> lingering;
    Nanoseconds last_mapped = 0;
  };

  const bool offline_;
  std::atomic<std::uint64_t> pass_ = 1;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Entry> entries_;
  Nanoseconds reviewed_at_ = 0;
};

}  // namespace oprof
