#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "libop/base/files.h"
#include "libop/base/readers.h"

namespace oprof {

// Whether it is named as source code or a build script is.
bool has_source_name(const std::string& path);
// Whether it stands for a pipe, a terminal or a descriptor, and so has no content to replace.
bool is_stream(const std::string& path);
// Whether a file could be an earlier report: text that is no source or script, pprof or gmon.out.
bool could_be_report(const std::string& path);

// Whether the file belongs to the user who called sudo.
inline bool is_callers(const struct stat& status) {
  const std::optional<Account> caller = sudo_caller();
  return caller && caller->uid == status.st_uid;
}

struct OutputRules {
  // Asked about a file that is already there, unless it is empty.
  std::function<bool(const std::string& path)> may_replace = could_be_report;
  // Under sudo, a new file belongs to the user who called it. Never set this for a file that root
  // will later trust, such as settings.
  bool give_to_caller = true;
};

// A file that the user named. The constructor refuses one that is read-only or may not be
// replaced, so make it before the long work. A symbolic link is followed, and stays.
//
// The old file stays whole until commit(), and nothing is left behind if that never comes.
// A pipe, a terminal, "-" and a descriptor such as /dev/fd/1 are written to directly.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path, const OutputRules& rules = {});

  [[nodiscard]] int fd() const { return file_ ? file_->fd() : stream_.get(); }
  void write(std::string_view data) { write_all(fd(), data, name_); }
  // Gives the file its name. `readers` are those of its sources; the umask, and the mode of the
  // file that it replaces, still apply. Later writes add to it, and a second call does nothing.
  void commit(Readers readers);

 private:
  std::string name_;
  UniqueFd stream_;
  std::optional<AtomicFile> file_;
  std::optional<struct stat> replaced_;
  bool committed_ = false;
};

// As make_directories(), and under sudo the new ones belong to the user who called it.
void make_output_directories(const std::string& path, Readers readers = Readers::kAnyone);

}  // namespace oprof
