// An event of a kind that no view knows is shown by what it states: its unit, and that it is
// measured.
#include "libop/present/header.h"
#include "tests/support/catch.h"
#include "tests/unit/opreport/examples.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;

Profile bytes_example(std::uint64_t mebibytes) {
  ProfileBuilder builder;
  const EventId heap = builder.event({.name = "HEAP",
                                      .kind = EventKind::kProbe,
                                      .measure = {.unit = Unit::kBytes, .sampled = false}});
  builder.add({.stack = {"main", "grow"}, .samples = 2, .weight = mebibytes << 20, .event = heap});
  builder.add({.stack = {"main", "tag"}, .samples = 50, .weight = 1 << 20, .event = heap});
  return builder.build();
}

TEST_CASE("every view and export of an event in bytes shows its bytes, and not its samples") {
  const std::string arguments =
      GENERATE("-l", "-d", "-c", "--tree", "--inverted", "-l --format=json", "-l --format=csv",
               "-l -X", "--format=folded", "--format=callgrind");
  CAPTURE(arguments);
  const std::string text = opreport(arguments, bytes_example(3));
  CHECK_THAT(text, Contains("3145728") && Contains("1048576") && !Contains("nanoseconds") &&
                       !Contains("wait"));
  if (arguments != "--format=folded") CHECK_THAT(text, Contains("bytes"));
}

TEST_CASE("totals in bytes are given in MiB") {
  const Profile profile = bytes_example(3);
  CHECK_THAT(opreport("", profile),
             Contains("HEAP is shown in bytes, 4.0 MiB in all") && Contains("4194304"));
  CHECK_THAT(opreport("--timeline", profile), Contains("4194304") && !Contains("waiting"));
  CHECK_THAT(opreport("-l", profile, bytes_example(7)),
             Contains("409.6 KiB/s before, 819.2 KiB/s after"));
  CHECK_THAT(opreport("--shares", profile, bytes_example(7)),
             Contains("4.0 MiB of HEAP before, 8.0 MiB of HEAP after"));
  const std::vector<Scale> scales = scales_of(profile);
  CHECK(scales[1].format({2, 3 << 10}) == "3.0 KiB");
  CHECK_FALSE(few_samples_warning(profile, scales));
}

}  // namespace
}  // namespace oprof::test
