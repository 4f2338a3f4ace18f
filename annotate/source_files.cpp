#include "annotate/source_files.h"

#include <fmt/format.h>
#include <nettle/md5.h>
#include <nettle/version.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "libop/archive/archive_file.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/output_file.h"
#include "libop/base/text.h"
#include "libop/base/user_access.h"
#include "libop/image/debuginfo/debuginfod.h"
#include "libop/image/debuginfo/image_owner.h"

namespace oprof {
namespace {

constexpr off_t kLargestSource = 256 << 20;

std::string md5_of(std::string_view text) {
  md5_ctx state;
  md5_init(&state);
  md5_update(&state, text.size(), reinterpret_cast<const std::uint8_t*>(text.data()));
  std::array<std::uint8_t, MD5_DIGEST_SIZE> digest{};
#if NETTLE_VERSION_MAJOR >= 4
  md5_digest(&state, digest.data());
#else
  md5_digest(&state, digest.size(), digest.data());
#endif
  return to_hex(std::as_bytes(std::span(digest)));
}

bool lies_in(const std::string& real, const std::string& tree) {
  const std::optional<std::string> top = real_path(tree);
  return top && real.starts_with(*top == "/" ? *top : *top + "/");
}

bool was_edited_before_archiving(const std::string& real, const std::string& root) {
  const std::string place = printable(real.substr(real_path(root).value_or("").size()));
  const std::string list = try_read_file(edited_sources_in(root)).value_or("");
  return std::ranges::count(split(list, '\n'), place) != 0;
}

}  // namespace

std::string_view SourceFile::line(std::size_t number) const {
  if (number - 1 >= line_starts.size()) return {};
  std::string_view line = std::string_view(text).substr(line_starts[number - 1]);
  line = line.substr(0, line.find('\n'));
  return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

std::vector<SourceFiles::Candidate> SourceFiles::candidates(const std::string& path,
                                                            const Image& image) const {
  std::vector<Candidate> all;
  const auto in_trees = [&](const std::vector<std::string>& trees, std::string_view rest,
                            Origin origin = Origin::kGivenTree) {
    for (const std::string& tree : trees) {
      all.push_back({fmt::format("{}/{}", tree, rest), origin, tree});
    }
  };
  in_trees(search_.archive_roots, path, Origin::kArchive);
  for (std::string_view base : search_.base_dirs) {
    if (base.ends_with('/')) base.remove_suffix(1);
    if (path.starts_with(std::string(base) + "/")) {
      in_trees(search_.search_dirs, path.substr(base.size() + 1));
    }
  }
  in_trees(search_.search_dirs, path);
  if (!search_.local.root.empty()) in_trees({search_.local.root}, path);
  all.push_back({path, Origin::kOwnPath});
  if (!path.starts_with('/')) {
    all.push_back({parent_directory(image.path) + "/" + path, Origin::kOwnPath});
  }
  // Then ever shorter ends of the path, so that a moved tree needs no --base-dirs.
  for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    in_trees(search_.search_dirs, path.substr(slash + 1));
  }
  all.push_back({path, Origin::kServer});
  return all;
}

bool SourceFiles::owner_could_read(Binary& binary, const std::string& real) {
  if (!owners_.contains(&binary)) owners_[&binary] = owner_of(binary, local_);
  return could_read(owners_[&binary], real);
}

SourceFile SourceFiles::read(const Candidate& candidate, Binary& binary) {
  const Image& image = binary.image();
  const Origin origin = candidate.origin;
  const std::string path = origin == Origin::kServer
                               ? download_source(image.build_id, candidate.path).value_or("")
                               : candidate.path;
  const UniqueFd fd = open_regular_file(path);
  struct stat status {};
  // The files of /proc, which may never end, have no size.
  if (!fd || ::fstat(fd.get(), &status) != 0 || status.st_size == 0 ||
      status.st_size > kLargestSource) {
    return {};
  }
  const std::string real = path_of_open_file(fd.get(), path);
  const bool in_tree = lies_in(real, candidate.tree);
  if (origin == Origin::kArchive && !in_tree) return {};
  // Whoever gives a tree of sources vouches for the code in it, but not for a key.
  const bool vouched =
      origin == Origin::kServer || origin == Origin::kArchive || (in_tree && has_source_name(real));
  if (!vouched && !owner_could_read(binary, real)) return {.refused = true};

  SourceFile file{.found_at = path, .readers = readers_of(real)};
  std::string buffer(status.st_size, '\0');
  for (std::string_view block; !(block = read_some(fd.get(), buffer, path)).empty();) {
    if ((file.text += block).size() >= buffer.size()) break;
  }
  for (std::size_t at = 0; at < file.text.size();) {
    file.line_starts.push_back(at);
    at = std::min(file.text.find('\n', at), file.text.size()) + 1;
  }

  const WallTime changed = status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
  if (origin == Origin::kArchive) {
    if (was_edited_before_archiving(real, candidate.tree)) {
      file.doubt = "was changed between the build and the archive";
    }
  } else if (origin != Origin::kServer && image.modified != 0) {
    // `cp -p`, `mv`, rsync and tar bring an old time with other text, but none can set the time of
    // the last change. A copy in a given tree always has a late one.
    if (modified_at(status) > image.modified) {
      file.doubt = "is newer than the binary";
    } else if (origin == Origin::kOwnPath && changed > image.modified) {
      file.doubt = "was replaced or changed after the binary was built";
    }
  }
  return file;
}

const SourceFile& SourceFiles::get(std::string_view path, Binary& binary) {
  auto& files = files_[&binary];
  if (const auto known = files.find(path); known != files.end()) return known->second;

  const std::string name(path);
  const std::string checksum = binary.source_md5(path);
  SourceFile best;
  for (const Candidate& candidate : candidates(name, binary.image())) {
    SourceFile file = read(candidate, binary);
    if (file.found() && !checksum.empty()) {
      file.doubt = md5_of(file.text) == checksum ? "" : "is not the text that was compiled";
    }
    if (file.found() && (checksum.empty() || file.doubt.empty()))
      return files[name] = std::move(file);
    if (!best.found() && (file.found() || file.refused)) best = std::move(file);
  }
  return files[name] = std::move(best);
}

Error SourceFiles::why_missing(std::string_view path, const SourceFile& file) {
  if (file.refused) {
    return Error(fmt::format("the source file {} is left out, since the owner of the binary that "
                             "names it is not known to be able to read it",
                             path),
                 "if it is the source, give the top of its tree with opannotate --search-dirs=DIR, "
                 "or give --root=/");
  }
  return Error(fmt::format("the source file {} could not be read", path),
               "give the top of its source tree to opannotate with --search-dirs=DIR");
}

}  // namespace oprof
