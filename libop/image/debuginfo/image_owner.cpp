#include "libop/image/debuginfo/image_owner.h"

#include <sys/stat.h>

#include <algorithm>

#include "libop/base/files.h"
#include "libop/image/content_id.h"

namespace oprof {
namespace {

bool have_same_content(const std::string& one, const std::string& other) {
  if (one == other) return true;
  const std::optional<std::string> id = content_id_of_file(open_regular_file(one).get());
  return id && id == content_id_of_file(open_regular_file(other).get());
}

}  // namespace

std::optional<uid_t> recorded_owner(const Image& image) {
  if (image.owner_uid == kUnknownOwner || image.in_container) return std::nullopt;
  return image.owner_uid;
}

std::optional<uid_t> owner_of(Binary& binary, ImageFinder& local) {
  const Image& image = binary.image();
  if (const std::optional<uid_t> recorded = recorded_owner(image)) return recorded;
  const std::vector<ImagePart> own = local.binary(image).parts();
  const auto is_local = [&](const ImagePart& part) {
    const auto twin = std::ranges::find(own, part.kept_name, &ImagePart::kept_name);
    return twin != own.end() && have_same_content(twin->path, part.path);
  };
  if (own.empty() || !std::ranges::all_of(binary.parts(), is_local)) return std::nullopt;
  // A program's path was a real one. A link there now may lead to root's own copy.
  const std::string& path = own.front().path;
  const bool redirected =
      image.kind == ImageKind::kFile && path == image.path && real_path(path) != path;
  struct stat status {};
  if (redirected || ::stat(path.c_str(), &status) != 0) return std::nullopt;
  return status.st_uid;
}

}  // namespace oprof
