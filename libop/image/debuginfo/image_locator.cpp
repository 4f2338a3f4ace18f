#include "libop/image/debuginfo/image_locator.h"

#include <elf.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "libop/base/decompress.h"
#include "libop/base/files.h"
#include "libop/base/user_access.h"
#include "libop/image/content_id.h"
#include "libop/image/debug_files.h"
#include "libop/image/debuginfo/image_owner.h"
#include "libop/image/packed_copy.h"

namespace oprof {
namespace {

using Paths = std::vector<std::string>;

Paths operator+(Paths first, const Paths& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string running_release() {
  utsname system{};
  ::uname(&system);
  return system.release;
}

// Distributions compress their kernel modules.
std::optional<ElfFile> open_module(const std::string& path) {
  constexpr std::size_t kLargestModule = 1 << 30;
  if (std::optional<ElfFile> plain = ElfFile::try_open(path)) return plain;
  const std::string packed = try_read_file(path).value_or("");
  for (const Compression format : {Compression::kXz, Compression::kZstd, Compression::kZlib}) {
    std::optional<std::string> plain = decompress(bytes_of(packed), format, kLargestModule);
    try {
      if (plain) return ElfFile::own(std::move(*plain), path);
    } catch (const Error&) {
      break;
    }
  }
  return std::nullopt;
}

std::optional<ElfFile> if_accepted(std::optional<ElfFile> file,
                                   const ImageLocator::Accept& accept) {
  return file && accept(*file) ? std::move(file) : std::nullopt;
}

std::optional<ElfFile> first_accepted(const Paths& paths, const ImageLocator::Accept& accept,
                                      decltype(open_module)* open = ElfFile::try_open) {
  for (const std::string& path : paths) {
    if (auto file = if_accepted(open(path), accept)) return file;
  }
  return std::nullopt;
}

// "snd-hda.ko.xz" is the module snd_hda, and "vmlinux-6.1.0" is a vmlinux.
std::string search_key(std::string_view path) {
  std::string name(base_name(path));
  if (name.starts_with("vmlinux")) return "vmlinux";
  const std::size_t suffix = name.rfind(".ko");
  if (suffix != std::string::npos && (suffix + 3 == name.size() || name[suffix + 3] == '.')) {
    name.resize(suffix + 3);
    std::replace(name.begin(), name.end(), '-', '_');
  }
  return name;
}

std::multimap<std::string, std::string> index_trees(const Paths& roots) {
  std::multimap<std::string, std::string> index;
  for (std::string root : roots) {
    char* const start[] = {root.data(), nullptr};
    const std::unique_ptr<FTS, int (*)(FTS*)> walk(
        ::fts_open(start, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, nullptr),
        ::fts_close);
    while (const FTSENT* entry = walk ? ::fts_read(walk.get()) : nullptr) {
      if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP) {
        index.emplace(search_key(entry->fts_path), entry->fts_path);
      }
    }
  }
  return index;
}

Paths look_up(const std::multimap<std::string, std::string>& index, const std::string& path) {
  Paths found;
  for (auto [at, end] = index.equal_range(search_key(path)); at != end; ++at) {
    found.push_back(at->second);
  }
  std::sort(found.begin(), found.end());
  return found;
}

// What the image's file is called, where its path is only a label.
std::string file_name_of(const Image& image) {
  if (image.kind == ImageKind::kKernel && !image.path.starts_with('/')) return "vmlinux";
  const bool bare = image.kind == ImageKind::kModule && !search_key(image.path).ends_with(".ko");
  return bare ? image.path + ".ko" : image.path;
}

bool has_code(const ElfFile& file) {
  return std::any_of(file.sections().begin(), file.sections().end(), [](const ElfSection& section) {
    return section.is_code() && section.type != SHT_NOBITS;
  });
}

// Whether the image has a file, and the profile's addresses can be placed in it.
bool may_have_file(const Image& image) {
  if (image.kind == ImageKind::kKernel) return true;
  if (image.kind == ImageKind::kModule) return image.text_start != 0;
  return (image.kind == ImageKind::kFile || image.kind == ImageKind::kVdso) &&
         image.fault == ImageFault::kNone;
}

// For a kept copy that was not accepted. Nothing if it is merely absent.
std::optional<Error> why_copy_is_unfit(const std::string& copy, const Image& image) {
  const int errnum = open_regular_file(copy) ? 0 : errno;
  if (errnum == ENOENT || errnum == ENOTDIR) return std::nullopt;
  const std::string what = "the kept copy of " + image.path + ", " + copy;
  if (errnum != 0 && errnum != EINVAL) {
    return os_error(
        "cannot read " + what, errnum,
        errnum == EACCES ? "the copy of a private file is for the user who recorded it" : "");
  }
  return Error(what + ", is damaged or was replaced: it is not the binary that ran",
               "remove it, and give a directory that holds that version with --image-path=DIR");
}

// Who owns the file at the image's path, if that is the binary that ran. The path was a real one,
// so a link there now may lead to root's own copy.
std::optional<uid_t> present_owner(const Image& image) {
  const UniqueFd fd = open_regular_file(image.path);
  struct stat status {};
  if (!fd || path_of_open_file(fd.get(), image.path) != image.path ||
      ::fstat(fd.get(), &status) != 0 || !file_has_content_id(fd.get(), image.content_id)) {
    return std::nullopt;
  }
  return status.st_uid;
}

}  // namespace

std::string kept_name_of(const Image& image) {
  if (is_hex_id(image.content_id)) return image.content_id;
  return is_hex_id(image.build_id) ? image.build_id : xxh3_id(bytes_of(image.path));
}

Paths ImageLocator::kept_copies(const std::string& name) const {
  Paths paths = search_.image_directories;
  for (std::string& path : paths) path += "/" + name;
  return paths;
}

// One for each directory. Where there is a second name, something else had taken the first.
Paths ImageLocator::packed_copies(const std::string& name) const {
  Paths paths;
  for (const std::string& base : kept_copies(name)) {
    const auto last = std::ranges::find_if(
        kPackedCopySuffixes.rbegin(), kPackedCopySuffixes.rend(),
        [&](std::string_view suffix) { return path_exists(base + std::string(suffix)); });
    if (last != kPackedCopySuffixes.rend()) paths.push_back(base + std::string(*last));
  }
  return paths;
}

bool ImageLocator::is_kept_copy(const std::string& path) const {
  return std::ranges::count(kept_copies(std::string(base_name(path))), path) != 0;
}

Paths ImageLocator::given_files_like(const std::string& path) {
  if (!given_files_) given_files_ = index_trees(search_.image_paths);
  return look_up(*given_files_, path);
}

Paths ImageLocator::installed_modules_like(const std::string& name) {
  if (!installed_modules_) {
    installed_modules_ = index_trees(
        {search_.root + "/lib/modules/" + (search_.root.empty() ? running_release() : "")});
  }
  return look_up(*installed_modules_, name);
}

std::optional<ElfFile> ImageLocator::find_binary(const Image& image) {
  if (!may_have_file(image)) return std::nullopt;
  if (image.in_kernel()) return find_kernel_file(image);
  if (image.content_id.empty()) return find_same_build(image);
  std::optional<ElfFile> file = find_same_content(image);
  if (!file) {
    file = find_same_build(image);
    if (file) found_by_build_id_.insert(image.content_id);
  }
  return file;
}

std::optional<ElfFile> ImageLocator::find_same_content(const Image& image) {
  const Accept same_content = [&](const ElfFile& file) {
    if (file.build_id() != image.build_id) return false;
    // Or a report on Chromium would hold all 280 MiB of it.
    return file.status() != nullptr ? mapping_has_content_id(file.bytes(), image.content_id)
                                    : has_content_id(file.bytes(), image.content_id);
  };
  const std::string name = kept_name_of(image);
  Paths copies = kept_copies(name);
  if (auto file = first_accepted(copies, same_content)) return file;
  std::optional<ElfFile> file = first_accepted({search_.root + image.path}, same_content);
  if (!file) file = first_accepted(given_files_like(image.path), same_content);
  if (!file) {
    const Paths packed = packed_copies(name);
    // Only the checksums of its pieces vouch for a part.
    file = if_accepted(open_packed_copies(packed, image.file_size), [&](const ElfFile& copy) {
      return copy.present().empty() ? same_content(copy) : copy.build_id() == image.build_id;
    });
    if (!file) copies = copies + packed;
  }
  for (const std::string& copy : copies) {
    const std::optional<Error> fault = why_copy_is_unfit(copy, image);
    if (!fault || !faults_of_copies_.emplace(image.content_id, *fault).second) continue;
    if (!file) {
      warn(fault->what());
    } else if (open_regular_file(copy)) {
      warn(std::string(fault->what()) + "; using " + file->name() + " instead");
    }
  }
  return file;
}

std::optional<ElfFile> ImageLocator::find_same_build(const Image& image) {
  if (!is_hex_id(image.build_id)) return std::nullopt;
  const Accept same_build = [&](const ElfFile& file) {
    return file.build_id() == image.build_id && has_code(file);
  };
  // A tree that the user points to may hold the same build before it was stripped. A file that
  // merely has the path and the build id is not trusted: build ids get reused.
  Paths paths = given_files_like(image.path);
  if (!search_.root.empty() || (image.content_id.empty() && !image.in_container)) {
    paths.insert(paths.begin(), search_.root + image.path);
  }
  if (auto file = first_accepted(paths, same_build)) return file;
  // An archive carries such a file if no better one was found when it was made.
  if (auto file = first_accepted(kept_copies(image.build_id), same_build)) {
    if (!image.content_id.empty()) {
      warn(file->name() + " stands in for " + image.path +
           ": it has the same build id, but not the same content");
    }
    return file;
  }
  return if_accepted(download(Download::kBinary, image.build_id), same_build);
}

std::optional<Error> ImageLocator::fault_of_copy(const Image& image) const {
  const auto found = faults_of_copies_.find(image.content_id);
  return found != faults_of_copies_.end() ? std::optional(found->second) : std::nullopt;
}

std::string ImageLocator::archived_name_of(const Image& image) const {
  return found_by_build_id_.contains(image.content_id) ? image.build_id : kept_name_of(image);
}

std::optional<ElfFile> ImageLocator::find_kernel_file(const Image& image) {
  const bool verifiable = !image.build_id.empty();
  const Accept accept = [&](const ElfFile& file) {
    return has_code(file) && (!verifiable || file.build_id() == image.build_id);
  };
  const std::string name = file_name_of(image);
  Paths named = kept_copies(kept_name_of(image));
  if (name.starts_with('/')) named.push_back(search_.root + name);
  auto* const open = image.kind == ImageKind::kModule ? open_module : ElfFile::try_open;
  if (image.kind == ImageKind::kKernel && verifiable) named = named + search_.image_paths;
  if (auto file = first_accepted(named + given_files_like(name), accept, open)) return file;
  if (!is_hex_id(image.build_id)) return std::nullopt;

  const std::string release = running_release();
  const std::string debug = search_.root + "/usr/lib/debug";
  Paths installed = {debug + "/" + build_id_path(image.build_id) + ".debug"};
  if (image.kind == ImageKind::kModule) {
    installed = installed_modules_like(name) + installed;
  } else {
    installed = installed + Paths{debug + "/boot/vmlinux-" + release,
                                  debug + "/lib/modules/" + release + "/vmlinux",
                                  search_.root + "/boot/vmlinux-" + release,
                                  search_.root + "/lib/modules/" + release + "/build/vmlinux"};
  }
  if (auto file = first_accepted(installed, accept, open)) return file;
  return if_accepted(download(Download::kBinary, image.build_id), accept);
}

std::optional<ElfFile> ImageLocator::find_debug_file(
    const Image& image, const std::function<const ElfFile*()>& binary) {
  if (!may_have_file(image)) return std::nullopt;
  DebugFileKey key{image.path, image.build_id, {image.debuglink, image.debuglink_crc}};
  std::optional<ElfFile> symbols_only;
  const Accept accept = [&](const ElfFile& file) {
    const bool has_dwarf = file.has_dwarf();
    if (!has_dwarf && (symbols_only || file.section_of_type(SHT_SYMTAB) == nullptr)) return false;
    if (!is_debug_file_for(file, key)) return false;
    if (const ElfFile* code = binary()) {
      if (!is_debug_file_for(file, DebugFileKey::of(*code, image.path))) return false;
    }
    if (!has_dwarf) symbols_only = file;
    return has_dwarf;
  };

  if (auto file = first_accepted(kept_copies(kept_name_of(image) + ".debug"), accept)) return file;
  if (auto file = first_named(image, "", debug_file_candidates(key), accept)) return file;

  const std::string name = file_name_of(image);
  Paths paths = given_files_like(name) + given_files_like(name + ".debug");
  if (!key.link.name.empty()) paths = paths + given_files_like(key.link.name);
  if (is_hex_id(key.build_id)) paths = paths + given_files_like(key.build_id.substr(2) + ".debug");
  if (!search_.root.empty()) paths.push_back(search_.root + image.path);
  if (auto file = first_accepted(paths, accept)) return file;
  if (auto file = if_accepted(download(Download::kDebugFile, image.build_id), accept)) return file;
  return symbols_only;
}

std::optional<ElfFile> ImageLocator::find_companion(const Image& image, const std::string& named_by,
                                                    const std::string& kept_name,
                                                    const Paths& paths, const Accept& accept) {
  std::optional<ElfFile> file = first_accepted(kept_copies(kept_name), accept);
  if (!file) file = first_named(image, named_by, paths, accept);
  for (const std::string& path : paths) {
    if (!file) file = first_accepted(given_files_like(path), accept);
  }
  return file;
}

std::optional<ElfFile> ImageLocator::first_named(const Image& image, const std::string& named_by,
                                                 const Paths& paths, const Accept& accept) {
  for (const std::string& path : paths) {
    for (const std::string& place :
         search_.root.empty() ? Paths{path} : Paths{search_.root + path, path}) {
      const UniqueFd fd = open_regular_file(place);
      if (!fd) continue;
      if (!may_name(image, named_by, path_of_open_file(fd.get(), place))) {
        refused_.insert(path);
      } else if (auto file = if_accepted(ElfFile::try_map(fd.get(), place), accept)) {
        return file;
      }
    }
  }
  return std::nullopt;
}

bool ImageLocator::may_name(const Image& image, const std::string& named_by,
                            const std::string& real) {
  // The tree of --root is the user's own choice.
  if (!search_.root.empty() && real.starts_with(real_path(search_.root).value_or("/") + "/"))
    return true;
  if (could_read(std::nullopt, real)) return true;
  if (const std::optional<uid_t> owner = recorded_owner(image)) return could_read(owner, real);
  // In doubt, a user keeps their own files, whose ids must still match. Root can read too much.
  if (::geteuid() != 0) return true;

  // An archive can pair a binary of root's with debug information of its own.
  if (is_kept_copy(named_by) && base_name(named_by) != image.content_id) return false;
  const auto [owner, fresh] = present_owners_.try_emplace({image.path, image.content_id});
  if (fresh) owner->second = present_owner(image);
  return could_read(owner->second, real);
}

std::string ImageLocator::why_unfit(const std::string& path) const {
  if (refused_.contains(path)) return "is not open to the binary's owner";
  if (open_regular_file(path)) return "is damaged or of another build";
  return errno == EACCES ? "may not be read" : "is missing";
}

}  // namespace oprof
