#include "libop/image/debuginfo/dwarf_companions.h"

#include <fmt/format.h>

#include <utility>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"
#include "libop/image/debug_files.h"

namespace oprof {
namespace {

struct SharedLink {
  std::string path;
  std::string id;
};

// GNU's section, or that of DWARF 5, which the shared file also has, to give its own id.
SharedLink shared_link_of(const ElfFile& file) {
  std::string buffer;
  if (const ElfSection* section = file.section(".gnu_debugaltlink")) {
    ByteReader reader(file.unpacked(*section, buffer));
    const std::string_view path = reader.c_string();
    return {std::string(path), to_hex(reader.take(reader.remaining()))};
  }
  if (const ElfSection* section = file.section(".debug_sup")) {
    ByteReader reader(file.unpacked(*section, buffer));
    reader.skip(3);
    const std::string_view path = reader.c_string();
    return {std::string(path), to_hex(reader.take(reader.uleb128()))};
  }
  return {};
}

std::string seen_from(const std::string& directory, const std::string& path) {
  return path.starts_with('/') ? path : directory + "/" + path;
}

}  // namespace

DwarfCompanions::DwarfCompanions(ImageLocator& locator, const Image& image, std::string dwarf_path)
    : locator_(locator),
      image_(image),
      dwarf_path_(std::move(dwarf_path)),
      package_name_(kept_name_of(image) + ".dwp") {}

std::optional<ElfFile> DwarfCompanions::shared_file(const ElfFile& file) {
  const SharedLink link = shared_link_of(file);
  if (!is_hex_id(link.id)) return std::nullopt;
  const auto accept = [&](const ElfFile& candidate) {
    const SharedLink own = shared_link_of(candidate);
    return candidate.build_id() == link.id || (own.path.empty() && own.id == link.id);
  };
  const std::string kept_name = link.id + ".dwz";
  std::vector<std::string> places = {seen_from(parent_directory(image_.path), link.path),
                                     "/usr/lib/debug/" + build_id_path(link.id) + ".debug"};
  // A relative link starts from the file that holds it, but not from a copy of that.
  if (!locator_.is_kept_copy(dwarf_path_)) {
    const std::string holder = real_path(dwarf_path_).value_or(dwarf_path_);
    places.insert(places.begin(), seen_from(parent_directory(holder), link.path));
  }
  std::optional<ElfFile> shared =
      locator_.find_companion(image_, dwarf_path_, kept_name, places, accept);
  if (!shared) shared = locator_.download(Download::kDebugFile, link.id);
  if (shared) found_.push_back(ImagePart::of(*shared, kept_name));
  damage_explained_ = !shared;
  if (!shared) warn_of_missing(places.front(), "some inlined functions and source directories");
  return shared;
}

std::unique_ptr<SplitUnit> DwarfCompanions::split_unit(const Skeleton& skeleton,
                                                       const std::string& build_directory) {
  std::unique_ptr<SplitUnit> unit = package_ ? SplitUnit::open(skeleton, *package_) : nullptr;
  if (unit) return unit;

  std::optional<SplitFile> opened;
  const auto find = [&](const std::string& kept_name, const std::vector<std::string>& paths) {
    const auto file = locator_.find_companion(
        image_, dwarf_path_, kept_name, paths, [&](const ElfFile& candidate) {
          unit = SplitUnit::open(skeleton, opened.emplace(candidate));
          return unit != nullptr;
        });
    if (file) found_.push_back(ImagePart::of(*file, kept_name));
    return file.has_value();
  };
  if (!package_ && find(package_name_, {image_.path + ".dwp", dwarf_path_ + ".dwp"})) {
    package_ = std::move(opened);
    return unit;
  }
  const std::string as_built = seen_from(build_directory, skeleton.dwo_name);
  if (!find(fmt::format("{:016x}.dwo", skeleton.id),
            {as_built, seen_from(parent_directory(image_.path),
                                 std::string(base_name(skeleton.dwo_name)))})) {
    warn_of_missing(as_built, "some inlined functions");
  }
  return unit;
}

void DwarfCompanions::warn_of_missing(const std::string& path, std::string_view loss) {
  constexpr std::size_t kMostNamed = 3;
  if (!missing_.insert(path).second) return;
  if (missing_.size() == kMostNamed + 1)
    locator_.warn("more .dwo files of " + image_.path + " are missing");
  if (missing_.size() > kMostNamed) return;
  locator_.warn(
      fmt::format("{} lacks {}: {}, a part of its debug information, {}; give a directory that "
                  "holds it{} with --image-path=DIR",
                  image_.path, loss, path, locator_.why_unfit(path),
                  path.ends_with(".dwo") ? ", or the .dwp package," : ""));
}

void DwarfCompanions::warn_of_damage(std::string_view what) {
  if (std::exchange(damage_explained_, true)) return;
  locator_.warn(
      fmt::format("some {} cannot be read from the debug information in {}: a section of it is "
                  "damaged or was removed",
                  what, dwarf_path_));
}

}  // namespace oprof
