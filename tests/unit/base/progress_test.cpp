#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "libop/base/console.h"
#include "libop/base/unique_fd.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

// All that work of over half a second writes to `stderr_fd`, as read from `other_end`.
std::string progress_shown(UniqueFd stderr_fd, const UniqueFd& other_end) {
  const UniqueFd saved(dup(STDERR_FILENO));
  dup2(stderr_fd.get(), STDERR_FILENO);
  {
    Progress progress("Sorting");
    std::this_thread::sleep_for(std::chrono::milliseconds(550));
    progress.update(1, 4);
    note("a remark");
    std::this_thread::sleep_for(std::chrono::milliseconds(150));
    progress.update(3, 4);
  }
  dup2(saved.get(), STDERR_FILENO);
  stderr_fd.reset();

  std::string shown;
  std::array<char, 256> block{};
  for (ssize_t got = 0; (got = read(other_end.get(), block.data(), block.size())) > 0;) {
    shown.append(block.data(), got);
  }
  return shown;
}

TEST_CASE("progress shows on a terminal, makes way for a message, and is erased at the end") {
  const UniqueFd terminal(posix_openpt(O_RDWR | O_NOCTTY));
  REQUIRE(unlockpt(terminal.get()) == 0);
  CHECK(progress_shown(UniqueFd(open(ptsname(terminal.get()), O_RDWR | O_NOCTTY)), terminal) ==
        "\rSorting: 25%\033[K\r\033[Ka remark\r\n\rSorting: 75%\033[K\r\033[K");
}

TEST_CASE("progress stays out of a pipe") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  CHECK(progress_shown(UniqueFd(ends[1]), UniqueFd(ends[0])) == "a remark\n");
}

}  // namespace
}  // namespace oprof::test
