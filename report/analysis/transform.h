// Edits of a Profile that come before any view, so that every view honours them.
// Make a Functions table only after the last of them.
#pragma once

#include <string>
#include <vector>

#include "libop/image/demangle.h"
#include "libop/model/profile.h"
#include "report/analysis/sources.h"

namespace oprof {

// Keeps the counts whose stack passes through a function that matches one of `focus` (all, if it
// is empty), and through none that matches one of `ignore`. Inlined functions count too.
void filter_stacks(Profile& profile, Sources& sources, const std::vector<std::string>& focus,
                   const std::vector<std::string>& ignore, Demangling demangling);

// The same by the function that a sample fell in, and by its exact name.
void filter_symbols(Profile& profile, const std::vector<std::string>& included,
                    const std::vector<std::string>& excluded, Demangling demangling);

bool is_parked(const Profile& profile, const Count& count);

// Gives all threads that were parked the whole time one task and one frame, "[parked threads]".
// A thread that was parked only for a while was blocked. It needs Detail::threads.
void fold_parked_threads(Profile& profile);

// Adds a leaf frame to each wait that says what it was for, as label_text() does, in brackets.
void add_label_frames(Profile& profile);

// "blocked, woken by make", "runnable", "openat, failed"; empty for kNoLabel.
std::string label_text(const Profile& profile, LabelId label);

}  // namespace oprof
