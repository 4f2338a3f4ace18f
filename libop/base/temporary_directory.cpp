#include "libop/base/temporary_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"

namespace oprof {
namespace {

// A shell that waits for its input to close, as it does however we end, and then removes `path`.
// `opreport archive:x.tar.zst | head` dies of SIGPIPE, and would otherwise leave gigabytes behind.
pid_t start_sweeper(const std::string& path, int input) {
  return spawn({.words = {"/bin/sh", "-c", R"(read -r _; [ ! -e "$0" ] || rm -rf -- "$0")", path},
                .redirections = {{STDIN_FILENO, input}, {STDOUT_FILENO}, {STDERR_FILENO}},
                .own_session = true});
}

}  // namespace

TemporaryDirectory::TemporaryDirectory(const std::string& parent) {
  const char* preferred = std::getenv("TMPDIR");
  const std::string fallback = preferred != nullptr && *preferred != '\0' ? preferred : "/tmp";
  const std::string above = absolute_path(parent.empty() ? fallback : parent);
  path_ = above + "/.oprof-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) {
    const int errnum = errno;
    throw os_error("cannot write in " + above, errnum,
                   parent.empty() ? "set TMPDIR to a writable directory" : "");
  }
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) return;
  const UniqueFd input(ends[0]);
  lifeline_.reset(ends[1]);
  sweeper_ = start_sweeper(path_, input.get());
}

TemporaryDirectory::~TemporaryDirectory() {
  try {
    remove_tree(path_);
  } catch (const Error&) {
    return;  // The sweeper tries again.
  }
  if (sweeper_ < 0) return;
  ::kill(sweeper_, SIGKILL);
  wait_for_child(sweeper_);
}

}  // namespace oprof
