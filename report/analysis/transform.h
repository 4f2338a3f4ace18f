// Edits of a Profile that come before any view, so that every view honours them.
// Make a Functions table only after the last of them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "libop/image/demangle.h"
#include "libop/model/profile.h"
#include "report/analysis/sources.h"

namespace oprof {

// These go by the counts, and by the earlier readings of levels too.
template <typename Visit>
void for_each_count(Profile& profile, Visit visit) {
  for (Count& count : profile.counts) visit(count);
  for (Count& count : profile.earlier_levels) visit(count);
}
template <typename Test>
void erase_counts(Profile& profile, Test is_unwanted) {
  std::erase_if(profile.counts, is_unwanted);
  std::erase_if(profile.earlier_levels, is_unwanted);
}
inline bool lacks_counts(const Profile& profile) {
  return profile.counts.empty() && profile.earlier_levels.empty();
}
// For a view that shows none, so that nothing is said of them.
inline void drop_counts(Profile& profile) {
  profile.counts.clear();
  profile.events.clear();
}

// Keeps the counts whose stack passes through a function that matches one of `focus` (all, if it
// is empty), and through none that matches one of `ignore`. Inlined functions count too.
void filter_stacks(Profile& profile, Sources& sources, const std::vector<std::string>& focus,
                   const std::vector<std::string>& ignore, Demangling demangling);

// The same by the function that a sample fell in, and by its exact name.
void filter_symbols(Profile& profile, const std::vector<std::string>& included,
                    const std::vector<std::string>& excluded, Demangling demangling);

// Adds rows to a profile's labels.
class Relabeller {
 public:
  explicit Relabeller(Profile& profile) : profile_(profile) {}
  // The same labels, but with that text for that key. Both must outlive this.
  LabelId with(LabelId labels, std::string_view key, std::string_view text);

 private:
  Profile& profile_;
  std::map<std::tuple<LabelId, std::string_view, std::string_view>, LabelId> added_;
};

inline constexpr std::string_view kEventKey = "event";  // It is never stored.
// Gives each count its event's name as a label, and makes one event of all probes' hits.
void label_by_event(Profile& profile);

// The same for all of a thread's tasks.
using ThreadKey = std::tuple<HostId, std::uint32_t, WallTime, std::uint32_t>;
inline ThreadKey thread_key(const Task& task) {
  return {task.host, task.pid, task.process_start, task.tid};
}

// The threads that did anything but stay parked, in the selected time or in its surroundings.
std::set<ThreadKey> active_threads(const Profile& profile);

bool is_parked(const Profile& profile, const Count& count);

// Gives all threads that are not active one task and one frame, "[parked threads]".
// An active thread that was parked for a while was blocked. It needs Detail::threads.
void fold_parked_threads(Profile& profile);

// Adds a leaf frame to each wait that says what it was for, as label_text() does, in brackets.
void add_label_frames(Profile& profile);

// "blocked, woken by make", "runnable", "openat, failed"; empty for kNoLabel.
std::string label_text(const Profile& profile, LabelId label);

}  // namespace oprof
