// Saving, moving and erasing the profiles under DIR/samples. Only files of ours are ever removed.
// Unless a user keeps files of their own in a profile, each step is one rename, so a crash leaves
// a whole profile or none. Call these while no segment is open.
#pragma once

#include <string>
#include <vector>

#include "libop/session/directory.h"
#include "libop/store/segment_file.h"

namespace oprof {

// Leaves out a .db file with another kind of name: a user put it there.
std::vector<SegmentFile> own_segments(const std::string& profile);

// Throws if the name is not allowed, or is taken.
void check_save_name(const std::string& directory, const std::string& name);
// False if there was nothing to save.
bool save_current_profile(const std::string& directory, const std::string& name);
// Keeps operf from ever erasing it.
void mark_as_saved(const SessionPaths& paths, const std::string& name);

// A user's files stay where they are. `to` must hold no segments.
void move_profile(const SessionPaths& paths, const std::string& from, const std::string& to);
void erase_profile(const SessionPaths& paths, const std::string& name);
// Finishes an erasure that a crash cut short.
void empty_trash(const SessionPaths& paths);

// What tells operf's own runs, which it may erase, from the same samples saved or imported.
struct ProfileOrigin {
  std::vector<std::string> operf_runs;  // The ids of their recordings.
  bool saved = false;
};
ProfileOrigin read_origin(const std::string& profile);
// A full disk is no error: a profile of unknown origin is kept.
void add_operf_run(const std::string& profile, const std::string& recording_id);

}  // namespace oprof
