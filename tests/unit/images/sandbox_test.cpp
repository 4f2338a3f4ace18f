#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>

#include "daemon/parser/helper_sandbox.h"
#include "libop/base/files.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {
namespace {

// Whether the call, which gives a negative number on failure, works in the sandbox.
bool works_in_sandbox(const std::function<int()>& call) {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    enter_helper_sandbox();
    _exit(call() < 0 ? 1 : 0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WIFEXITED(status));
  return WEXITSTATUS(status) == 0;
}

TEST_CASE("the helper can read files, and cannot change them or reach out") {
  NEEDS_PLAIN_BUILD();
  const TempDir directory;
  const std::string file = directory.write("file", "content");
  CHECK(works_in_sandbox([&] { return open(file.c_str(), O_RDONLY); }));
  CHECK_FALSE(works_in_sandbox([&] { return open(file.c_str(), O_WRONLY); }));
  CHECK_FALSE(works_in_sandbox([&] { return open(file.c_str(), O_RDONLY | O_TRUNC); }));
  CHECK_FALSE(works_in_sandbox([&] { return unlink(file.c_str()); }));
  CHECK_FALSE(works_in_sandbox([] { return socket(AF_UNIX, SOCK_STREAM, 0); }));
  CHECK_FALSE(works_in_sandbox([] { return execl("/bin/true", "true", nullptr); }));
  CHECK_FALSE(works_in_sandbox([parent = getpid()] { return kill(parent, 0); }));
  CHECK(read_file(file) == "content");
}

}  // namespace
}  // namespace oprof::test
