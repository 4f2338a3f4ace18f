#include "libop/store/kept_images.h"

#include <sys/stat.h>

#include <algorithm>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/store/segment_reader.h"

namespace oprof {
namespace {

// ID.zst, ID.1.zst, either without .zst, a copy under way, or a debug file. A user's
// d41d8cd98f00b204e9800998ecf8427e.jpg is not.
bool is_kept_image_name(std::string_view name) {
  const auto hex_digits = [](std::string_view text) {
    return text.find_first_not_of("0123456789abcdef") == std::string_view::npos ? text.size() : 0;
  };
  const std::vector<std::string_view> parts = split(name, '.');
  const auto is_suffix = [&](std::string_view part) {
    return part == "1" || part == "zst" || part == "debug" || part == "dwp" || part == "dwz" ||
           part == "dwo" || hex_digits(part) == 8;
  };
  return hex_digits(parts[0]) >= 16 && std::all_of(parts.begin() + 1, parts.end(), is_suffix);
}

}  // namespace

KeptImages list_kept_images(const SessionPaths& session) {
  KeptImages images;
  for (const std::string& name : list_directory(session.images())) {
    if (!is_kept_image_name(name)) continue;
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
