// Which files, beside the samples, an archive carries.
#pragma once

#include <string>
#include <vector>

#include "annotate/annotator.h"

namespace oprof {

struct CarriedFile {
  ImagePart part;
  // Where it goes, below the archive's root. Readers use the first. The others are links to it at
  // the paths where OProfile's archives had them, made where nothing else is in the way.
  std::vector<std::string> places;
};

struct CarriedSource {
  std::string place;
  const SourceFile* file = nullptr;
};

// It points into the Annotator.
struct ArchiveContents {
  std::vector<CarriedFile> files;
  std::vector<CarriedSource> sources;
};

// It warns of what cannot be carried.
ArchiveContents find_contents(const Profile& profile, Annotator& annotator, bool sources);

}  // namespace oprof
