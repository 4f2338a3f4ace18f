#pragma once

#include <map>
#include <string>

#include "libop/model/catalog.h"

namespace oprof {

// Segments may describe one version of a binary differently: format 1 has another kind of content
// id, and neither it nor an import says who owned the file. A profile has that version once.
class ImageForms {
 public:
  // The same for every description of one version.
  const Image& first_form_of(const Image& image);
  // The one that says the most, of those seen.
  [[nodiscard]] Image best_form_of(const Image& first) const;

 private:
  struct Forms {
    Image first;
    Image best;
  };
  std::multimap<std::string, Forms> by_path_;
};

inline void forget_owners(std::vector<Image>& images) {
  for (Image& image : images) image.owner_uid = kUnknownOwner;
}

}  // namespace oprof
