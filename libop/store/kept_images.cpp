#include "libop/store/kept_images.h"

#include <sys/stat.h>

#include "libop/base/files.h"
#include "libop/store/segment_reader.h"

namespace oprof {

KeptImages list_kept_images(const SessionPaths& session) {
  KeptImages images;
  for (const std::string& name : list_directory(session.images())) {
    const std::string path = session.images() + "/" + name;
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    KeptImage& image = images[name.substr(0, name.find('.', 1))];
    image.paths.push_back(path);
    image.bytes += status.st_size;
    image.copied = std::max(image.copied, status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec);
  }
  return images;
}

void find_image_uses(const SessionPaths& session, KeptImages& images) {
  if (images.empty()) return;
  for (const std::string& name : list_directory(session.samples())) {
    for (const SegmentFile& file : list_segments(session.profile(name))) {
      try {
        const SegmentReader segment(file);
        const bool permanent = name != "current" || !segment.recording().expires;
        for (const Image& image : segment.images()) {
          const auto kept = images.find(image.content_id);
          if (kept == images.end()) continue;
          kept->second.last_used = std::max(kept->second.last_used, file.range.end);
          kept->second.permanent |= permanent;
        }
      } catch (const Error&) {
        if (path_exists(file.path)) continue;     // Damaged, and so of no use with or without them.
        return find_image_uses(session, images);  // Sealed since it was listed.
      }
    }
  }
}

void remove_kept_image(const KeptImage& image) {
  for (const std::string& path : image.paths) remove_tree(path);
}

}  // namespace oprof
