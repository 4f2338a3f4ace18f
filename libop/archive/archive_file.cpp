#include "libop/archive/archive_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "libop/archive/decompressor.h"
#include "libop/archive/libarchive_glue.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kBlockBytes = 1 << 17;
constexpr std::uint64_t kMostEntries = 1'000'000;

std::uint64_t unpack_limit() {
  const char* text = std::getenv("OPROFILE_UNPACK_LIMIT");
  if (text == nullptr) return kUnpackLimit;
  if (const std::optional<std::uint64_t> limit = parse_size(text)) return *limit;
  throw Error(fmt::format("OPROFILE_UNPACK_LIMIT is \"{}\", which is not a size", text),
              "write it as 500M or 32G");
}

// Only directories, regular files and hard links are made, so no later path can lead outside.
class Unpacker {
 public:
  Unpacker(const std::string& path, std::string root)
      : path_(path), root_(std::move(root)), in_(path) {
    archive_read_support_format_tar(tar_.get());
    const auto read = [](archive*, void* self, const void** data) {
      return Callbacks<Decompressor>::guard(self, [&](Decompressor& in) {
        const std::string_view block = in.next();
        *data = block.data();
        return block.size();
      });
    };
    check(archive_read_open(tar_.get(), &callbacks_, nullptr, read, nullptr));
  }

  bool holds(std::string_view name) {
    for (archive_entry* entry = nullptr;
         check(archive_read_next_header(tar_.get(), &entry)) != ARCHIVE_EOF;) {
      const char* found = archive_entry_pathname(entry);
      if (found != nullptr && found == name) return true;
    }
    return false;
  }

  void unpack() {
    Progress progress("Unpacking " + path_);
    archive_entry* entry = nullptr;
    for (std::uint64_t entries = 0;; ++entries) {
      if (check(archive_read_next_header(tar_.get(), &entry)) == ARCHIVE_EOF) break;
      if (entries == kMostEntries) throw bad("it holds over a million files");
      progress.update(in_.bytes_read(), in_.file_size());
      extract(entry);
    }
    // The checksum comes last.
    for (std::string_view rest; !(rest = in_.next()).empty();) spend(rest.size());
  }

 private:
  [[nodiscard]] Error bad(std::string_view detail) const {
    return Error(fmt::format("the archive {} is damaged: {}", path_, detail),
                 "copy it again, or make another with oparchive");
  }

  la_ssize_t check(la_ssize_t result) const {
    if (callbacks_.failure) std::rethrow_exception(callbacks_.failure);
    if (result < 0 && result != ARCHIVE_WARN) throw bad(last_error(tar_.get()));
    return result;
  }

  void spend(std::uint64_t bytes) {
    if (bytes > limit_ - spent_) {
      throw Error(fmt::format("the archive {} unpacks to more than the limit of {}", path_,
                              format_size(limit_)),
                  "if you trust it, raise the limit: OPROFILE_UNPACK_LIMIT=64G");
    }
    spent_ += bytes;
  }

  [[nodiscard]] std::string inside_root(const char* name) const {
    if (name == nullptr || !stays_inside(name)) {
      throw bad(fmt::format("the path \"{}\" leads outside it", name == nullptr ? "" : name));
    }
    return root_ + "/" + name;
  }

  void extract(archive_entry* entry) {
    const std::string target = inside_root(archive_entry_pathname(entry));
    spend(std::max<la_int64_t>(archive_entry_size(entry), 0));
    if (archive_entry_filetype(entry) == AE_IFDIR) return;
    make_directories(parent_directory(target), 0700);
    if (const char* first_name = archive_entry_hardlink(entry)) {
      if (::link(inside_root(first_name).c_str(), target.c_str()) != 0) {
        throw bad(fmt::format("{} is a link to nothing", archive_entry_pathname(entry)));
      }
      return;
    }
    if (archive_entry_filetype(entry) != AE_IFREG) {
      throw bad(fmt::format("{} is not a regular file", archive_entry_pathname(entry)));
    }
    const UniqueFd file(::open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file) {
      const int errnum = errno;
      throw os_error("cannot unpack " + target, errnum);
    }
    for (la_ssize_t got = 0;
         (got = check(archive_read_data(tar_.get(), block_.data(), block_.size()))) > 0;) {
      write_all(file.get(), {block_.data(), static_cast<std::size_t>(got)}, target);
    }
    const timespec modified{archive_entry_mtime(entry), 0};
    const timespec times[] = {modified, modified};
    ::futimens(file.get(), times);
  }

  std::string path_;
  std::string root_;
  std::uint64_t limit_ = unpack_limit();
  std::uint64_t spent_ = 0;
  std::vector<char> block_ = std::vector<char>(kBlockBytes);
  Decompressor in_;
  Callbacks<Decompressor> callbacks_{in_};
  ArchiveHandle tar_{archive_read_new(), archive_read_free};
};

}  // namespace

bool is_packed_archive(const std::string& path) {
  try {
    return Unpacker(path, "").holds(manifest_in("").substr(1));
  } catch (const Error&) {
    return false;
  }
}

OpenArchive::OpenArchive(std::string path) : path_(std::move(path)) {
  if (is_directory(path_)) {
    path_ = absolute_path(path_);
  } else {
    Unpacker(path_, unpacked_.emplace().path()).unpack();
  }
  if (!is_directory(session().samples()) && errno != EACCES) {
    throw Error(fmt::format("{} is not an archive: it has no {}/samples", path_,
                            kDefaultSessionDirectory + 1),
                "make one with oparchive; a session directory is read with --session-dir");
  }
}

bool stays_inside(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  return !parts[0].empty() && std::find(parts.begin(), parts.end(), "..") == parts.end();
}

}  // namespace oprof
