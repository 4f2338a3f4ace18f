// Edits that give a Profile's stacks other frames. Like those of transform.h, they come before any
// view.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "report/analysis/sources.h"

namespace oprof {

// Puts frames_of(), outermost first, in the place of each location. It is asked once for each. A
// count that is left with no frame keeps its leaf alone.
void replace_frames(Profile& profile,
                    const std::function<std::vector<LocationId>(LocationId)>& frames_of);

// Adds locations for inlined functions, at the address of an instruction that is in them.
class InlinedLocations {
 public:
  explicit InlinedLocations(Profile& profile);
  LocationId add(LocationId instruction, const SourceFrame& frame);

 private:
  Profile& profile_;
  std::map<std::pair<ImageId, std::string>, SymbolId> symbols_;
};

// Gives each inlined call a frame of its own. Code without debug information stays as it is.
void expand_inlines(Profile& profile, Sources& sources);

// The opposite, for a runtime whose inlined methods are stored as frames.
void hide_inlined_methods(Profile& profile);

// Puts the interpreter's own frames back in the place of a script's.
void show_native_frames(Profile& profile);

}  // namespace oprof
