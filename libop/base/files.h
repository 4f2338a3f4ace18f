#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof {

class TemporaryDirectory;

// Expands a leading "~" or "~USER", which shells leave alone in --option=~/x and in lists.
std::string expand_home(std::string_view path);
std::string_view base_name(std::string_view path);
std::string parent_directory(std::string_view path);
// Absolute, without "." or repeated slashes. Symbolic links stay, and the file need not exist.
std::string absolute_path(std::string_view path);
std::optional<std::string> real_path(const std::string& path);
std::optional<std::string> read_link(const std::string& path);
// The first executable of that name in $PATH; a name with a slash is only checked.
std::optional<std::string> find_program(const std::string& name);
// The directory that holds the running program.
std::string own_directory();

bool path_exists(const std::string& path);
bool is_directory(const std::string& path);
// Sorted names, without "." and "..". Empty if the directory is absent; other failures throw.
std::vector<std::string> list_directory(const std::string& path);
void make_directories(const std::string& path, mode_t mode = 0777);
void remove_tree(const std::string& path);
// Makes a rename or a new name in the directory survive a power cut.
void sync_directory(const std::string& path);

// Opens for reading, and refuses FIFOs and devices without blocking. On failure, see errno.
UniqueFd open_regular_file(const std::string& path);
std::string read_file(const std::string& path);
// For /proc and /sys, where a file that is gone or forbidden is no error.
std::optional<std::string> try_read_file(const std::string& path);
// `name` is for the error message.
void write_all(int fd, std::string_view data, std::string_view name);

// A file of our own that takes its name only on commit(). However a run fails, it leaves the old
// file whole and nothing beside it. For a file that the user named, see OutputFile.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path, mode_t mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] int fd() const { return fd_.get(); }
  void write(std::string_view data) { write_all(fd_.get(), data, path_); }
  void commit();

 private:
  std::string path_;
  std::unique_ptr<TemporaryDirectory> staging_;  // Only where a file cannot be without a name.
  bool pending_ = false;
  UniqueFd fd_;
};

void write_file(const std::string& path, std::string_view data, mode_t mode = 0666);

// 2 * `bytes` hexadecimal digits from the kernel's generator.
std::string random_hex(std::size_t bytes);
std::uint64_t random_word();

}  // namespace oprof
