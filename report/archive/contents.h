// Which files, beside the samples, an archive carries.
#pragma once

#include <string>
#include <vector>

#include "libop/query/query.h"

namespace oprof {

struct CarriedFile {
  std::string path;
  // Where it goes, below the archive's root. Readers use the first. The others are links to it at
  // the paths where OProfile's archives had them, made where nothing else is in the way.
  std::vector<std::string> places;
};

struct ArchiveContents {
  std::vector<CarriedFile> files;
  std::vector<std::string> warnings;
};

ArchiveContents find_contents(const Profile& profile, const ReadOptions& options, bool sources);

}  // namespace oprof
