#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

class FileImage;

// The sampled addresses whose code has yet to be kept. Many at a time cost less, and pack smaller.
// An image that waits here counts as mapped, and so its file stays open. Safe on any thread.
class CopyBacklog {
 public:
  struct Entry {
    std::shared_ptr<FileImage> image;
    Nanoseconds due = 0;
    std::vector<std::uint64_t> addresses;
  };

  // Calls change(entry), where the entry is a blank one if the image had none.
  template <typename Change>
  void update(const FileImage* image, Change change) {
    const std::lock_guard lock(mutex_);
    change(entries_[image]);
  }

  std::vector<Entry> take_due(Nanoseconds now) {
    std::vector<Entry> due;
    const std::lock_guard lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      if (entry->second.due <= now) due.push_back(std::move(entry->second));
      entry = entry->second.due <= now ? entries_.erase(entry) : std::next(entry);
    }
    return due;
  }

 private:
  std::mutex mutex_;
  std::map<const FileImage*, Entry> entries_;
};

}  // namespace oprof
