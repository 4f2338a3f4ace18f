#include <fmt/format.h>

#include "libop/base/text.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

using ImageCounts = std::map<std::string, std::uint64_t>;

ImageCounts perfs_counts(const TempDir& work) {
  ImageCounts counts;
  const std::string report = output_of(
      "perf report --stdio -q -n --no-children --no-inline -g none --sort dso", work.path());
  for (const std::string_view line : split(report, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() < 3) continue;
    // Code in the kernel is one image here, as the two tools name its parts differently.
    const bool kernel = words[2].starts_with('[') && words[2] != "[vdso]";
    counts[kernel || words[2].starts_with("bpf_") ? "kernel" : std::string(words[2])] +=
        parse_unsigned(words[1]).value();
  }
  return counts;
}

ImageCounts our_counts(const Profile& profile) {
  ImageCounts counts;
  for (const Count& count : profile.counts) {
    const Image& image = profile.image_at(count.leaf);
    const bool kernel = image.in_kernel() || image.kind == ImageKind::kUnmapped;
    counts[kernel ? "kernel" : std::string(base_name(image.path))] += count.samples;
  }
  return counts;
}

void record_with_perf(const TempDir& work, const std::string& options, const std::string& command) {
  output_of(
      fmt::format("perf record -N -e cpu-clock -F 997 {} -- sh -c {}", options, quote(command)),
      work.path());
}

TEST_CASE("an imported perf.data has perf's own counts per image") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("perf");
  const std::string options =
      GENERATE("", "-g", "--call-graph dwarf -m 8M", "--call-graph dwarf -z -m 8M");
  INFO("perf record " << options);
  const TempDir work;
  build_workload(work, "stacks.c", options == "-g" ? "-O0" : "-O2 -fomit-frame-pointer");
  record_with_perf(work, options, "./stacks chain 0.15; ./stacks vdso 0.1; ./stacks syscall 0.1");
  const TestSession session;
  output_of(session.command("opimport", "perf.data perf.data"), work.path());
  output_of(session.command("opimport", "perf.data"), work.path());
  const Profile profile = load(session.path());
  CHECK(our_counts(profile) == perfs_counts(work));
  CHECK(profile.events.at(0).name == "TIMER");
  CHECK(by_function(profile).at("spin") > 50);
  if (!options.empty()) {
    CHECK_THAT(session.report("--format=folded"), Catch::Contains("main;outer;middle;inner;spin "));
  }
}

TEST_CASE("a perf.data of the running kernel has the kernel's names") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("perf");
  const TempDir work;
  record_with_perf(work, "", "dd if=/dev/urandom of=/dev/null bs=1M count=100");
  const std::string perfs = output_of("perf report --stdio -q -F sample,sym", work.path());
  const std::vector<std::string_view> hottest = split_words(perfs);
  SKIP_UNLESS(hottest.at(1) == "[k]" && !hottest.at(2).starts_with("0x"),
              "perf has no kernel names");
  const TestSession session;
  output_of(session.command("opimport", "perf.data"), work.path());
  const Profile profile = load(session.path());
  const auto hot = std::ranges::max(profile.counts, {}, &Count::samples);
  SKIP_UNLESS(profile.image_at(hot.leaf).kind != ImageKind::kModule, "that code is in a module");
  CHECK(by_function(profile)[std::string(hottest.at(2))] == parse_unsigned(hottest.at(0)));
}

TEST_CASE("a program rebuilt since perf ran does not lend its names") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("perf");
  const TempDir work;
  build_workload(work, "stacks.c");
  record_with_perf(work, "", "./stacks chain 0.1");
  build_workload(work, "stacks.c", "-O2 -Dspin=impostor");
  const TestSession session;
  output_of(session.command("opimport", "perf.data"), work.path());
  CHECK_THAT(session.report("-l"), !Catch::Contains("impostor") && Catch::Contains("stacks"));
}

TEST_CASE("a damaged perf.data is refused, and changes nothing") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("perf");
  const TempDir work;
  record_with_perf(work, "", "seq 3000000 >/dev/null");
  const std::string good = read_file(work / "perf.data");
  const auto data_offset = ByteReader(bytes_of(good).subspan(40)).read<std::uint64_t>();
  const std::string damaged[] = {
      good.substr(0, 50), good.substr(0, data_offset + 100), good.substr(0, good.size() - 2000),
      std::string(good).replace(data_offset, 8, 8, '\0'), std::string(good).replace(7, 1, "3")};
  for (const std::string& bytes : damaged) {
    work.write("bad.data", bytes);
    const Outcome outcome = run("opimport --session-dir=new bad.data", work.path());
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Catch::Contains("bad.data is damaged") || Catch::Contains("newer"));
    CHECK_FALSE(path_exists(work / "new"));
  }
}

}  // namespace
}  // namespace oprof::test
