#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "libop/image/debuginfo/image_finder.h"
#include "libop/model/profile.h"

namespace oprof {

// A script's function has no debug information: the profile itself says where it was written.
inline bool has_definition(const Symbol& symbol) { return symbol.definition.file != kEmptyString; }

// The source behind a profile's locations. The profile may gain rows meanwhile.
class Sources {
 public:
  Sources(const Profile& profile, ImageFinder& finder) : profile_(profile), finder_(finder) {}

  [[nodiscard]] Binary& binary(ImageId image);
  // Innermost first: the inlined functions, and last the real one. Empty if nothing is known.
  [[nodiscard]] std::vector<SourceFrame> frames_at(LocationId id);
  // The instruction's own line, in an inlined function if it is in one.
  [[nodiscard]] SourceLine line_at(LocationId id);
  // Where the location's own function starts, and its line that is running, be it a call of inlined
  // code.
  [[nodiscard]] SourceFrame frame_in_function(LocationId id);
  // Where the function is defined.
  [[nodiscard]] SourceLine function_line(const Symbol& function);

  // From now on, a location that has frames in files that pass shows only those.
  void keep_files(std::function<bool(std::string_view)> passes) { passes_ = std::move(passes); }

 private:
  const Profile& profile_;
  ImageFinder& finder_;
  std::vector<Binary*> binaries_;
  std::function<bool(std::string_view)> passes_;
};

}  // namespace oprof
