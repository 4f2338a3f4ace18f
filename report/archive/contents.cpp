#include "report/archive/contents.h"

#include <fmt/format.h>

#include <filesystem>
#include <map>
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
      is_session_place(clean)) {
    return std::nullopt;
  }
  return clean;
}

void add_binary(Binary& binary, std::set<std::string>& kept_names, ArchiveContents& contents) {
  const Image& image = binary.image();
  if (image.kind == ImageKind::kFile && !image.content_id.empty() && binary.file() == nullptr) {
    warn(binary.why_no_file().describe() + " (its names are still archived)");
  }
  for (const ImagePart& part : binary.parts()) {
    if (!kept_names.insert(part.kept_name).second) continue;
    CarriedFile file{part, {session_in_archive("").images() + "/" + part.kept_name}};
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

void add_sources(const Profile& profile, Annotator& annotator, ArchiveContents& contents) {
  std::map<std::string, const SourceFile*> files;  // By place, or else by path.
  std::set<std::pair<ImageId, std::string_view>> seen;
  Progress progress("Finding source files");
  for (std::size_t id = 0; id < profile.locations.size(); ++id) {
    progress.update(id, profile.locations.size());
    const Location& location = profile.locations[id];
    const Image& image = profile.images[location.image];
    const auto add = [&](std::string_view path, bool from_top = false) {
      if (path.empty() || !seen.emplace(location.image, path).second) return;
      const std::string full = fmt::format("{}{}", from_top ? "/" : "", path);
      const SourceFile*& file = files[place_of(full).value_or(std::string(path))];
      if (file == nullptr || !file->found()) file = &annotator.source(path, image);
    };
    // Java names a file from the top of its tree, which is then the archive's.
    const std::string& script = profile.strings[profile.symbols[location.symbol].definition.file];
    add(script, /*from_top=*/!script.starts_with('/'));
    Binary& binary = annotator.binary(image);
    for (const SourceFrame& frame : binary.frames_at(location.address)) add(frame.position.file);
    add(binary.function_line(location.address).file);
  }
  std::size_t missing = 0;
  for (const auto& [place, file] : files) {
    if (file->refused) {
      warn(SourceFiles::why_missing(place, *file).describe());
    } else if (!file->found() || !place_of(place)) {
      ++missing;
    } else {
      contents.sources.push_back({place, file});
      if (!file->doubt.empty()) warn(file->describe_doubt(place));
    }
  }
  if (missing > 0) {
    warn(fmt::format("{} source files are not on this machine at the paths they were compiled from",
                     missing));
  }
}

}  // namespace

ArchiveContents find_contents(const Profile& profile, Annotator& annotator, bool sources) {
  ArchiveContents contents;
  std::set<std::string> kept_names;
  // Latest first: of two versions at one path, that one gets the path.
  for (auto image = profile.images.rbegin(); image != profile.images.rend(); ++image) {
    add_binary(annotator.binary(*image), kept_names, contents);
  }
  if (sources) add_sources(profile, annotator, contents);
  return contents;
}

}  // namespace oprof
