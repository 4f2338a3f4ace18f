#include "tests/e2e/collector/stored.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

TEST_CASE("the rings are drained while a read of /proc/stat hangs") {
  NEEDS_ROOT();
  SKIP_UNLESS(run("unshare --mount true").status == 0, "it needs a mount namespace");
  const TempDir work;
  build_workload(work, "shares.c");
  // Opening a FIFO blocks until it has a writer. The rings hold a quarter of what comes meanwhile.
  work.write("script", R"(
    export OPROFILE_SESSION_DIR=$PWD/session
    trap 'opcontrol --shutdown' EXIT
    opcontrol --event=TIMER --callgraph=8 --image="$PWD/shares" --start || exit
    mkfifo fifo && mount --bind fifo /proc/stat || exit
    opcontrol --dump &
    ./shares 1
    kill -0 $! && hung=yes
    umount --lazy /proc/stat && timeout 20 cp /proc/stat fifo
    wait $! && [ "$hung" ]
  )");
  output_of("unshare --mount bash script", work.path());
  const Stored stored(work / "session");
  CHECK(stored.sum(&Count::weight) > 0.8 * kSecond);
}

}  // namespace
}  // namespace oprof::test
