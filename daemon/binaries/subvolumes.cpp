#include "daemon/binaries/subvolumes.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

#include "daemon/binaries/file_finder.h"
#include "libop/base/descriptors.h"

namespace oprof {

bool may_have_generation(int handle, std::uint64_t generation) {
  if (generation == 0) return true;
  const UniqueFd file = reopen_handle(handle);
  std::uint32_t own = 0;
  return !file || ioctl(file.get(), FS_IOC_GETVERSION, &own) != 0 || own == generation;
}

AmbiguousFiles::Key AmbiguousFiles::key_of(const FileSighting& file) {
  return {file.device, file.inode, file.generation, std::hash<std::string>{}(file.path)};
}

void AmbiguousFiles::note(const FileSighting& file, const struct stat& found) {
  constexpr std::size_t kMostFiles = 4096;
  LastFound now{found.st_dev, found.st_size, wall_time_of(found.st_mtim)};
  const std::lock_guard lock(mutex_);
  if (files_.size() == kMostFiles) files_.clear();
  LastFound& last = files_.try_emplace(key_of(file), now).first->second;
  now.is_ambiguous =
      last.is_ambiguous ||
      (now.subvolume != last.subvolume && (now.size != last.size || now.modified != last.modified));
  last = now;
}

bool AmbiguousFiles::contains(const FileSighting& file) const {
  const std::lock_guard lock(mutex_);
  const auto known = files_.find(key_of(file));
  return known != files_.end() && known->second.is_ambiguous;
}

}  // namespace oprof
