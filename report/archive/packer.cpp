#include "report/archive/packer.h"

#include <archive_entry.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <map>

#include "libop/archive/libarchive_glue.h"
#include "libop/archive/zstd_file.h"
#include "libop/base/error.h"
#include "libop/base/file_streams.h"

namespace oprof {
namespace {

class Packer {
 public:
  Packer(const std::string& path, mode_t mode) : path_(path), out_(path, mode) {
    archive_write_set_format_gnutar(tar_.get());
    const auto write = [](archive*, void* self, const void* data, std::size_t size) {
      return Callbacks<ZstdWriter>::guard(self, [&](ZstdWriter& out) {
        out.write({static_cast<const char*>(data), size});
        return size;
      });
    };
    check(archive_write_open(tar_.get(), &callbacks_, nullptr, write, nullptr));
  }

  void add_tree(const std::string& root, const std::string& prefix) {
    for (const std::string& name : list_directory(fmt::format("{}/{}", root, prefix))) {
      const std::string relative = prefix + name;
      const std::string path = fmt::format("{}/{}", root, relative);
      struct stat status {};
      if (::lstat(path.c_str(), &status) != 0) continue;
      if (S_ISDIR(status.st_mode)) add_tree(root, relative + "/");
      if (S_ISREG(status.st_mode)) add_file(path, relative, status);
    }
  }

  void commit() {
    check(archive_write_close(tar_.get()));
    out_.commit();
  }

 private:
  void check(la_ssize_t result) const {
    if (callbacks_.failure) std::rethrow_exception(callbacks_.failure);
    if (result < 0 && result != ARCHIVE_WARN) {
      throw Error(fmt::format("cannot write {}: {}", path_, last_error(tar_.get())));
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
    });
  }

  std::string path_;
  ZstdWriter out_;
  Callbacks<ZstdWriter> callbacks_{out_};
  ArchiveHandle tar_{archive_write_new(), archive_write_free};
  std::map<ino_t, std::string> first_names_;
};

}  // namespace

void pack_archive(const std::string& root, const std::string& path, mode_t mode) {
  Packer packer(path, mode);
  packer.add_tree(root, "");
  packer.commit();
}

}  // namespace oprof
