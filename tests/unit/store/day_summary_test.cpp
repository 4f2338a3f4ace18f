#include "libop/base/files.h"
#include "libop/store/retention.h"
#include "libop/store/segment_file.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

constexpr Nanoseconds kFirstMidnight = 12 * kHour;

// A minute of two programs in every sixth hour, from noon to the end of the fourth day.
class FourDays {
 public:
  FourDays() {
    SessionBuilder builder(directory_.path());
    for (Nanoseconds at = 0; at < kFirstMidnight + 3 * kDay; at += 6 * kHour) {
      builder.add({.at = at, .samples = 100});
      builder.add({.at = at + kSecond,
                   .program = "/bin/backup",
                   .stack = {"main", at < 2 * kDay ? "compress" : "send"},
                   .samples = static_cast<std::uint64_t>(1 + at / kHour),
                   .pid = 200,
                   .cpu = 1});
      if (at == kDay) builder.slice.losses.push_back({LossCause::kRingFull, 7});
      builder.commit(at, at + kMinute);
      builder.seal();
    }
    keep({});
  }

  void keep(const Retention& retention) const {
    keep_house(path(), retention, kNoon + kFirstMidnight + 3 * kDay + 3 * kHour, {});
  }
  [[nodiscard]] const std::string& path() const { return directory_.path(); }
  [[nodiscard]] std::string samples() const { return directory_ / "samples/current"; }

 private:
  TempDir directory_;
};

TEST_CASE("days' summaries give the answers that their hours give") {
  const FourDays days;
  REQUIRE(list_summaries(days.samples()).size() == 3);
  const std::string words = GENERATE(as<std::string>(), "", "backup", "tgid:200", "cpu:1",
                                     between(kDay, 3 * kDay), between(kFirstMidnight, 3 * kDay));
  INFO(words);
  const Profile summed = load(days.path(), words);
  output_of("rm *.sum", days.samples());
  const Profile hourly = load(days.path(), words);
  CHECK(by_function(summed) == by_function(hourly));
  CHECK(summed.coverage == hourly.coverage);
  CHECK(summed.recorded_samples == hourly.recorded_samples);
  CHECK(summed.coarsest_step == hourly.coarsest_step);
  REQUIRE(summed.losses.size() == 1);
  CHECK(summed.losses[0].count == 7);
  REQUIRE(summed.lossy_ranges.size() == 1);
  CHECK(summed.lossy_ranges[0].range == hourly.lossy_ranges.at(0).range);
}

TEST_CASE("a damaged summary costs nothing") {
  const FourDays days;
  const std::map<std::string, std::uint64_t> truth = by_function(load(days.path()));
  REQUIRE(truth.at("work") == 1400);
  output_of(std::string("for f in *.sum; do ") +
                GENERATE("truncate -s -20 $f", "truncate -s 9 $f",
                         "printf XXXX | dd of=$f bs=1 seek=$(($(wc -c <$f) / 2)) conv=notrunc") +
                "; done",
            days.samples());
  const Profile profile = load(days.path());
  CHECK(by_function(profile) == truth);
  CHECK(profile.damage.empty());
}

TEST_CASE("a summary does not outlive an hour of its day") {
  const FourDays days;
  SECTION("that was removed by hand") {
    list_segments(days.samples()).at(3).remove();
    CHECK(by_function(load(days.path())).at("work") == 1300);
    days.keep({});
    CHECK(by_function(load(days.path())).at("work") == 1300);
  }
  SECTION("that has expired") {
    days.keep({.max_age = 2 * kDay + 17 * kHour});
    CHECK(by_function(load(days.path())).at("work") == 1000);
    CHECK(list_summaries(days.samples()).size() == 2);
  }
}

}  // namespace
}  // namespace oprof::test
