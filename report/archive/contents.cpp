#include "report/archive/contents.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "libop/archive/archive_file.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/image/debuginfo/image_finder.h"

namespace oprof {
namespace {

// Where a full path lies in an archive. Nothing for a path that is not full, or that would land
// among the samples: both come from the profiled programs, and may say anything.
std::optional<std::string> place_of(std::string_view path) {
  const std::string clean = std::filesystem::path(path).lexically_normal().string();
  if (!clean.starts_with('/') || !stays_inside(clean.substr(1)) || clean.ends_with('/') ||
      (clean + "/").starts_with(std::string(kDefaultSessionDirectory) + "/")) {
    return std::nullopt;
  }
  return clean;
}

void add_binary(Binary& binary, std::set<std::string>& kept_names, ArchiveContents& contents) {
  const Image& image = binary.image();
  if (image.kind == ImageKind::kFile && !image.content_id.empty() && binary.file() == nullptr) {
    contents.warnings.push_back(binary.why_no_file().describe() +
                                " (its names are still archived)");
  }
  for (const ImagePart& part : binary.parts()) {
    if (!kept_names.insert(part.kept_name).second) continue;
    CarriedFile file{part.path, {session_in_archive("").images() + "/" + part.kept_name}};
    const std::optional<std::string> own_place = place_of(image.path);
    if (own_place && part.kept_name.find('.') == std::string::npos) {
      file.places.push_back(*own_place);
    } else if (own_place && part.kept_name.ends_with(".debug")) {
      file.places.push_back(fmt::format("{}/.debug/{}", parent_directory(*own_place),
                                        image.debuglink.empty() || !stays_inside(image.debuglink)
                                            ? std::string(base_name(*own_place)) + ".debug"
                                            : image.debuglink));
    }
    contents.files.push_back(std::move(file));
  }
}

void add_sources(const Profile& profile, const ReadOptions& options, ImageFinder& finder,
                 ArchiveContents& contents) {
  std::set<std::string_view> paths;
  Progress progress("Finding source files");
  for (std::size_t id = 0; id < profile.locations.size(); ++id) {
    progress.update(id, profile.locations.size());
    Binary& binary = finder.binary(profile.image_at(id));
    const std::uint64_t address = profile.locations[id].address;
    for (const SourceFrame& frame : binary.frames_at(address)) paths.insert(frame.position.file);
    paths.insert(binary.function_line(address).file);
  }
  std::vector<std::string> roots = profile.archive_roots;
  roots.push_back(options.root);
  std::set<std::string> places;
  std::size_t missing = 0;
  for (const std::string_view path : paths) {
    const std::optional<std::string> place = place_of(path);
    if (path.empty() || (place && !places.insert(*place).second)) continue;
    const auto root = std::find_if(roots.begin(), roots.end(), [&](const std::string& prefix) {
      return place && open_regular_file(prefix + *place);
    });
    if (root == roots.end()) {
      ++missing;
    } else {
      contents.files.push_back({*root + *place, {*place}});
    }
  }
  if (missing > 0) {
    contents.warnings.push_back(fmt::format(
        "{} source files are not on this machine at the paths they were compiled from", missing));
  }
}

}  // namespace

ArchiveContents find_contents(const Profile& profile, const ReadOptions& options, bool sources) {
  ImageFinder finder({profile.image_directories, options.image_paths, options.root});
  ArchiveContents contents;
  std::set<std::string> kept_names;
  // Latest first: of two versions at one path, that one gets the path.
  for (auto image = profile.images.rbegin(); image != profile.images.rend(); ++image) {
    add_binary(finder.binary(*image), kept_names, contents);
  }
  if (sources) add_sources(profile, options, finder, contents);
  return contents;
}

}  // namespace oprof
