#include "libop/base/mapped_file.h"

#include <unistd.h>

#include <algorithm>

#include "libop/base/files.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {
namespace {

TEST_CASE("a mapped file that shrinks reads as zeros, and is known to have changed") {
  constexpr std::size_t kKept = 64 << 10;
  const TempDir directory;
  const std::string path = directory.write("file", std::string(16 * kKept, 'x'));
  const MappedFile file(open_regular_file(path).get(), path);
  CHECK_FALSE(file.has_changed());
  REQUIRE(truncate(path.c_str(), kKept) == 0);
  CHECK(std::ranges::count(file.bytes(), std::byte{'x'}) == kKept);
  CHECK(file.has_changed());
}

TEST_CASE("a mapped file stays good when another is renamed over it") {
  const TempDir directory;
  const std::string path = directory.write("file", "old");
  const MappedFile file(open_regular_file(path).get(), path);
  write_file(path, "newer");
  CHECK(text_of(file.bytes()) == "old");
  CHECK_FALSE(file.has_changed());
}

}  // namespace
}  // namespace oprof::test
