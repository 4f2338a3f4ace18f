#include "libop/query/image_forms.h"

namespace oprof {
namespace {

bool same_version(const Image& known, const Image& other) {
  if (known.modified != other.modified) return false;
  Image alike = other;
  alike.owner_uid = known.owner_uid;
  // Ids of two kinds cannot be compared. The size, the time and the build id still can.
  if (!other.content_id.empty() && other.content_id.size() != known.content_id.size()) {
    alike.content_id = known.content_id;
  }
  return alike == known;
}

}  // namespace

const Image& ImageForms::first_form_of(const Image& image) {
  if (image.content_id.empty()) return image;
  for (auto [at, end] = by_path_.equal_range(image.path); at != end; ++at) {
    auto& [first, best] = at->second;
    if (!same_version(best, image)) continue;
    const bool adds_owner = image.content_id == best.content_id && best.owner_uid == kUnknownOwner;
    if (adds_owner || image.content_id.size() > best.content_id.size()) best = image;
    return first;
  }
  return by_path_.emplace(image.path, Forms{image, image})->second.first;
}

Image ImageForms::best_form_of(const Image& first) const {
  for (auto [at, end] = by_path_.equal_range(first.path); at != end; ++at) {
    if (at->second.first == first) return at->second.best;
  }
  return first;
}

}  // namespace oprof
