// Each subvolume of a btrfs numbers its own inodes, and a mapping's record does not tell which it
// is in. So containers that are snapshots of one tree can have different files under the same path,
// device and inode.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>

#include "libop/base/time.h"

namespace oprof {

struct FileSighting;

// That tells apart files which were made at different times. True if either side's is unknown.
bool may_have_generation(int handle, std::uint64_t generation);

// Learns which records can mean more than one file, as when a snapshot's copy was overwritten. Safe
// on any thread.
class AmbiguousFiles {
 public:
  void note(const FileSighting& file, const struct stat& found);
  [[nodiscard]] bool contains(const FileSighting& file) const;

 private:
  using Key = std::tuple<dev_t, std::uint64_t, std::uint64_t, std::size_t>;
  struct LastFound {
    dev_t subvolume = 0;
    off_t size = 0;
    WallTime modified = 0;
    bool is_ambiguous = false;
  };

  static Key key_of(const FileSighting& file);

  mutable std::mutex mutex_;
  std::map<Key, LastFound> files_;
};

}  // namespace oprof
