#include "report/analysis/one_binary.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"

namespace oprof {
namespace {

// A program is selected with its libraries.
std::string only_path(const Profile& profile, const Specification& specification,
                      std::string_view output) {
  WeightsByName images;
  WeightsByName programs;
  std::uint64_t total = 0;
  for (const Count& count : profile.counts) {
    images[profile.image_at(count.leaf).path] += count.samples;
    programs[profile.images[profile.tasks[count.task].application].path] += count.samples;
    total += count.samples;
  }
  if (images.size() == 1 && !specification.images.empty()) {
    const std::string& leaf = images.begin()->first;
    const bool program_meant =
        programs.size() == 1 && leaf != programs.begin()->first &&
        specification.library_images.empty() &&
        base_name(specification.images[0]) == base_name(programs.begin()->first);
    if (!program_meant) return leaf;
  } else if (images.size() == 1) {
    return images.begin()->first;
  }
  // Even a run of one command has a sample or two from before its exec.
  std::string program = hottest_names(programs, 1).front();
  const bool one_command =
      !profile.system_wide && specification.images.empty() && programs[program] * 100 >= total * 99;
  if (specification.library_images.empty() && (programs.size() == 1 || one_command)) {
    if (images.contains(program)) return program;
    throw Error("no sample fell in the code of " + program + " itself",
                "name one of the images that it ran: " + join(hottest_names(images, 5), ", "));
  }
  throw Error(fmt::format("{} is for one binary, and the selection has {}", output, images.size()),
              "name one, such as " + join(hottest_names(images, 5), ", "));
}

// The output will be used with the file that is there now, so that version comes first, else the
// newest.
ImageId choose_version(const Profile& profile, const std::string& path) {
  std::set<ImageId> versions;
  for (const Count& count : profile.counts) {
    if (profile.image_at(count.leaf).path == path) {
      versions.insert(profile.locations[count.leaf].image);
    }
  }
  const UniqueFd file = open_regular_file(path);
  std::set<ImageId> present;
  for (const ImageId id : versions) {
    if (file && file_has_content_id(file.get(), profile.images[id].content_id)) present.insert(id);
  }
  const auto rank = [&](ImageId id) {
    const Image& image = profile.images[id];
    return std::tuple(image.fault == ImageFault::kNone, present.contains(id), image.modified, id);
  };
  const ImageId chosen =
      *std::ranges::max_element(versions, [&](ImageId a, ImageId b) { return rank(a) < rank(b); });
  const auto differs = [&](ImageId id) {
    return !is_same_version(profile.images[id], profile.images[chosen]);
  };
  if (std::ranges::any_of(versions, differs)) {
    warn("several versions of " + path +
         " ran, and only one is written; choose another with since: and until:");
  }
  return chosen;
}

}  // namespace

std::vector<std::string> hottest_names(const WeightsByName& weights, std::size_t most) {
  std::vector<std::string> names;
  for (const auto& entry : weights) names.push_back(entry.first);
  std::ranges::stable_sort(
      names, [&](const auto& a, const auto& b) { return weights.at(a) > weights.at(b); });
  names.resize(std::min(names.size(), most));
  return names;
}

bool is_same_version(const Image& a, const Image& b) {
  return a.path == b.path && a.content_id == b.content_id && a.build_id == b.build_id;
}

ImageId choose_one_binary(const Profile& profile, const Specification& specification,
                          std::string_view output) {
  // A heap that was all freed is a profile without counts.
  if (profile.counts.empty()) {
    throw Error(fmt::format("{} needs samples, and the selection has none", output),
                "choose another event with event:");
  }
  return choose_version(profile, only_path(profile, specification, output));
}

}  // namespace oprof
