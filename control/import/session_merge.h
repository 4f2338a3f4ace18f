#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "libop/base/readers.h"
#include "libop/base/temporary_directory.h"
#include "libop/query/selection.h"
#include "libop/session/directory.h"

namespace oprof {

// Adds profiles to a session's current one. Nothing shows there before commit(), so a bad input
// among several changes nothing. The caller holds the session's lock.
class SessionMerge {
 public:
  explicit SessionMerge(SessionPaths session);

  struct Added {
    std::uint64_t samples = 0;
    bool anything = false;
    bool some_known = false;  // Some of it was in the session already.
  };
  // Takes what the session lacks of these segments, and their kept images from `image_directories`.
  // Who owned a binary is believed only if we looked at it ourselves, as for a perf.data.
  Added add(Segments segments, const std::vector<std::string>& image_directories,
            bool made_here = false);

  [[nodiscard]] bool holds_recording(const std::string& id) const { return known_.contains(id); }
  [[nodiscard]] std::uint64_t samples_of_recording(const std::string& id) const;
  // What could not be read of the inputs.
  [[nodiscard]] const std::vector<Damage>& damage() const { return damage_; }
  // A private place on the session's file system.
  [[nodiscard]] const std::string& scratch() const { return staging_.path(); }

  // What is committed is open to no more users than the most private source.
  void limit_readers(Readers readers) { readers_ = std::min(readers_, readers); }
  void commit();

 private:
  void stage_packed_copy(const Image& image, const std::string& source);
  void stage_images(const std::vector<Image>& images, const std::vector<std::string>& directories);

  SessionPaths session_;
  TemporaryDirectory staging_;
  SessionPaths staged_;
  std::map<std::string, Segments> known_;  // Held or staged, by recording.
  std::vector<Damage> damage_;
  Readers readers_ = Readers::kAnyone;
  bool system_wide_ = false;  // Some of what is staged is, so not everyone may read it.
};

}  // namespace oprof
