#include "report/archive/packer.h"

#include <archive_entry.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <zstd.h>

#include <map>
#include <memory>
#include <set>

#include "libop/archive/archive_file.h"
#include "libop/archive/libarchive_glue.h"
#include "libop/base/compressor.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/file_streams.h"

namespace oprof {
namespace {

// libarchive has a filter for zstd, but it writes no checksum.
class ZstdWriter {
 public:
  explicit ZstdWriter(OutputFile& file) : file_(file) {}

  void write(std::string_view data, bool last = false) {
    ZSTD_inBuffer in{data.data(), data.size(), 0};
    std::size_t unflushed = 0;
    do {
      ZSTD_outBuffer out{buffer_.data(), buffer_.size(), 0};
      unflushed =
          ZSTD_compressStream2(context_.get(), &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(unflushed)) {
        throw Error(fmt::format("cannot compress: {}", ZSTD_getErrorName(unflushed)));
      }
      file_.write({buffer_.data(), out.pos});
    } while (last ? unflushed != 0 : in.pos < in.size);
  }

 private:
  OutputFile& file_;
  Compressor context_ = make_compressor(ZSTD_CLEVEL_DEFAULT, Checksum::kWith);
  std::string buffer_ = std::string(ZSTD_CStreamOutSize(), 0);
};

// Files with several names count once.
std::uint64_t size_of_tree(const std::string& path, std::set<ino_t>& seen) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !seen.insert(status.st_ino).second) return 0;
  if (!S_ISDIR(status.st_mode)) return status.st_size;
  std::uint64_t size = 0;
  for (const std::string& name : list_directory(path)) {
    size += size_of_tree(fmt::format("{}/{}", path, name), seen);
  }
  return size;
}

class Packer {
 public:
  Packer(Packing packing, OutputFile& out, std::uint64_t total) : out_(out), size_(total) {
    archive_write_set_format_gnutar(tar_.get());
    archive_write_set_bytes_in_last_block(tar_.get(), 1);
    if (packing == Packing::kZstd) zstd_.emplace(out);
    if (packing == Packing::kGzip) check(archive_write_add_filter_gzip(tar_.get()));
    if (packing == Packing::kXz) check(archive_write_add_filter_xz(tar_.get()));
    const auto write = [](archive*, void* self, const void* data, std::size_t size) {
      return Callbacks<Packer>::guard(self, [&](Packer& packer) {
        const std::string_view block(static_cast<const char*>(data), size);
        packer.zstd_ ? packer.zstd_->write(block) : packer.out_.write(block);
        return size;
      });
    };
    check(archive_write_open(tar_.get(), &callbacks_, nullptr, write, nullptr));
  }

  void add(const std::string& root, const std::string& place) {
    const std::string path = root + place;
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0) return;
    if (S_ISREG(status.st_mode)) return add_file(path, place.substr(1), status);
    for (const std::string& name : list_directory(path)) {
      const std::string below = fmt::format("{}/{}", place, name);
      if (below != manifest_in("")) add(root, below);
    }
  }

  void finish() {
    check(archive_write_close(tar_.get()));
    if (zstd_) zstd_->write({}, true);
  }

 private:
  void check(la_ssize_t result) const {
    if (callbacks_.failure) std::rethrow_exception(callbacks_.failure);
    if (result < 0 && result != ARCHIVE_WARN) {
      throw Error(fmt::format("cannot pack the archive: {}", last_error(tar_.get())));
    }
  }

  void add_file(const std::string& path, const std::string& relative, const struct stat& status) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), relative.c_str());
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_perm(entry.get(), status.st_mode & 0755);
    archive_entry_set_mtime(entry.get(), status.st_mtime, 0);
    const auto [first, is_first] = first_names_.emplace(status.st_ino, relative);
    if (!is_first) archive_entry_set_hardlink(entry.get(), first->second.c_str());
    archive_entry_set_size(entry.get(), is_first ? status.st_size : 0);
    check(archive_write_header(tar_.get(), entry.get()));
    if (!is_first) return;
    read_in_blocks(path, [&](std::string_view block) {
      check(archive_write_data(tar_.get(), block.data(), block.size()));
      progress_.update(packed_ += block.size(), size_);
    });
  }

  OutputFile& out_;
  std::uint64_t size_;
  std::uint64_t packed_ = 0;
  Progress progress_{"Packing"};
  std::optional<ZstdWriter> zstd_;
  Callbacks<Packer> callbacks_{*this};
  ArchiveHandle tar_{archive_write_new(), archive_write_free};
  std::map<ino_t, std::string> first_names_;
};

}  // namespace

void pack_archive(const std::string& root, Packing packing, OutputFile& out) {
  std::set<ino_t> seen;
  Packer packer(packing, out, size_of_tree(root, seen));
  packer.add(root, manifest_in(""));
  packer.add(root, "");
  packer.finish();
}

}  // namespace oprof
