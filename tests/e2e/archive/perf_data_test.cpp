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
  NEEDS_PERF();
  const std::string options =
      GENERATE("", "-g", "--call-graph dwarf -m 8M", "--call-graph dwarf -z -m 8M", "-g --threads");
  INFO("perf record " << options);
  const TempDir work;
  build_workload(work, "stacks.c", options.starts_with("-g") ? "-O0" : "-O2 -fomit-frame-pointer");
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
  NEEDS_PERF();
  const TempDir work;
  record_with_perf(work, GENERATE("", "-z"), "dd if=/dev/urandom of=/dev/null bs=1M count=100");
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
  NEEDS_PERF();
  const TempDir work;
  build_workload(work, "stacks.c");
  record_with_perf(work, GENERATE("", "-z"), "./stacks chain 0.1");
  const TempDir other;
  output_of("mv " + build_workload(other, "stacks.c", "-O2 -Dspin=impostor") + " new", work.path());
  // In place, with an old time; or as a new file, which may get the same inode.
  output_of(GENERATE("touch -d 2001-01-01 new; cp -p new stacks", "rm stacks; cp new stacks"),
            work.path());
  const TestSession session;
  output_of("cp perf.data later.data; " + session.command("opimport", "later.data"), work.path());
  CHECK_THAT(session.report("-l"), !Catch::Contains("impostor") && Catch::Contains("stacks"));
}

using EventTotals = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;

EventTotals perfs_totals(const TempDir& work) {
  EventTotals totals;
  const std::string lines = output_of("perf script -i perf.data -G -F event,period", work.path());
  for (const std::string_view line : split(lines, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() < 2) continue;
    const std::string name(words[1].substr(0, words[1].find_first_of(":/")));
    auto& [samples, weight] = totals[name == "cpu-clock" ? "TIMER" : name];
    ++samples;
    weight += parse_unsigned(words[0]).value();
  }
  return totals;
}

EventTotals our_totals(const Profile& profile) {
  EventTotals totals;
  for (const Count& count : profile.counts) {
    auto& [samples, weight] = totals[profile.events[count.event].name];
    samples += count.samples;
    weight += count.weight;
  }
  return totals;
}

TEST_CASE("each of a perf.data's events has perf's own samples and weight") {
  NEEDS_ROOT();
  NEEDS_PERF();
  const std::string options = GENERATE("-e cpu-clock,task-clock -o perf.data",
                                       "-e '{cpu-clock,page-faults}:S' -o perf.data",
                                       "-e '{cpu-clock,task-clock}:S' -g -z -o perf.data",
                                       "-e cpu-clock --no-timestamp --per-thread -o perf.data",
                                       "-e cpu-clock,page-faults/period=3/ -g -o - >perf.data");
  INFO("perf record " << options);
  const TempDir work;
  build_workload(work, "stacks.c");
  output_of("perf record -N -F 997 " + options + " ./stacks chain 0.1", work.path());
  const TestSession session;
  output_of(session.command("opimport", "perf.data"), work.path());
  const Profile profile = load(session.path());
  CHECK(our_totals(profile) == perfs_totals(work));
  CHECK(by_function(profile).at("spin") > 20);
}

TEST_CASE("a recording is read from a pipe, and no copy of it adds anything") {
  NEEDS_ROOT();
  NEEDS_PERF();
  const TempDir work;
  build_workload(work, "stacks.c");
  const TestSession session;
  output_of("perf record -N -e cpu-clock -o - ./stacks chain 0.1 | tee perf.data | " +
                session.command("opimport", "-"),
            work.path());
  output_of("gzip -k perf.data; perf inject -b <perf.data >injected.data; " +
                session.command("opimport", "perf.data perf.data.gz injected.data - <perf.data"),
            work.path());
  const Profile profile = load(session.path());
  CHECK(our_totals(profile) == perfs_totals(work));
  CHECK(by_function(profile).at("spin") > 20);
}

TEST_CASE("a binary that has moved is named from --image-path") {
  NEEDS_ROOT();
  NEEDS_PERF();
  const TempDir work;
  build_workload(work, "stacks.c", "-O2 -no-pie");
  record_with_perf(work, "", "./stacks chain 0.1");
  const TestSession session;
  output_of("mkdir moved; mv stacks moved; " + session.command("opimport", "perf.data"),
            work.path());
  CHECK_THAT(session.report("-l"), !Catch::Contains(" spin\n"));
  CHECK_THAT(session.report("-l -p " + work / "moved"), Catch::Contains(" spin\n"));
}

TEST_CASE("the samples before a cut are imported, loudly, and never twice") {
  NEEDS_ROOT();
  NEEDS_PERF();
  const TempDir work;
  build_workload(work, "stacks.c");
  record_with_perf(work, "", "./stacks chain 0.2");
  const std::string whole = read_file(work / "perf.data");
  ByteReader header(bytes_of(whole).subspan(40));
  const auto offset = header.read<std::uint64_t>();
  const auto size = header.read<std::uint64_t>();
  // Only its features are missing; and so is its size, as after `kill -9`.
  work.write("plain.data", whole.substr(0, offset + size + 20));
  work.write("killed.data", whole.substr(0, offset + size).replace(48, 8, 8, '\0'));
  for (const char* file : {"plain.data", "killed.data"}) {
    const TestSession session;
    CHECK(run(session.command("opimport", file), work.path()).status == 4);
    output_of(session.command("opimport", "perf.data"), work.path());
    CHECK(our_totals(load(session.path())) == perfs_totals(work));
  }
  work.write("cut.data", whole.substr(0, offset + size - 2001));
  const TestSession session;
  const Outcome cut = run(session.command("opimport", "cut.data"), work.path());
  CHECK(cut.status == 4);
  CHECK_THAT(cut.err, Catch::Contains("cut.data is damaged") && Catch::Contains("samples added"));
  CHECK_THAT(session.report(), Catch::Contains("incomplete"));
  CHECK_THAT(run(session.command("opimport", "perf.data"), work.path()).err,
             Catch::Contains("shorter copy"));
}

TEST_CASE("a perf.data with no sample left is refused, and changes nothing") {
  NEEDS_ROOT();
  NEEDS_PERF();
  const TempDir work;
  record_with_perf(work, "", "seq 3000000 >/dev/null");
  const std::string good = read_file(work / "perf.data");
  const auto data_offset = ByteReader(bytes_of(good).subspan(40)).read<std::uint64_t>();
  const std::string damaged[] = {good.substr(0, 50), good.substr(0, data_offset + 100),
                                 std::string(good).replace(data_offset, 8, 8, '\0'),
                                 std::string(good).replace(7, 1, "3")};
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
