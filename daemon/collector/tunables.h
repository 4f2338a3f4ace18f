#pragma once

#include <map>
#include <string>
#include <vector>

#include "libop/base/unique_fd.h"
#include "libop/model/machine_readings.h"

namespace oprof {

// The kernel's settings: the sysctls that anyone may read, less counters and secrets, and a few
// from /sys. Use from one thread. Tests give it a tree of their own.
class TunableReader {
 public:
  explicit TunableReader(std::string root = "");

  // These two give what is new or has changed. Reading all takes 15 ms.
  std::vector<Tunable> read_all();
  // Those beside which someone has written. The kernel does not promise to tell of every write to
  // /proc, so this only makes it prompt, and read_all() must still be called at times.
  std::vector<Tunable> read_written();
  [[nodiscard]] int written_fd() const { return writes_.get(); }  // -1 if it tells of none.
  [[nodiscard]] std::vector<Tunable> latest() const;

 private:
  struct Folder {
    std::string path;
    std::string prefix;        // Of its files' names.
    std::string files;         // Which of them, as globs with commas between.
    bool has_choices = false;  // A value may be "always [madvise] never".
    UniqueFd held;  // Once the kernel forgets a folder of /proc, its watch hears nothing.
  };

  void read_tree(const Folder& top);
  // Gives its subfolders.
  std::vector<std::string> read_folder(const Folder& folder, int fd);
  void note(std::string name, std::string value);

  std::string root_;
  UniqueFd writes_;
  std::map<int, Folder> watched_;
  std::map<std::string, std::pair<WallTime, std::string>> values_;
  std::vector<Tunable> changes_;
};

}  // namespace oprof
