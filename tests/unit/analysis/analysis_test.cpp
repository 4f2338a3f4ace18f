#include <elf.h>

#include <random>

#include "libop/present/header.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/contexts.h"
#include "report/analysis/difference.h"
#include "report/analysis/quality.h"
#include "report/analysis/transform.h"
#include "tests/support/catch.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;
using Texts = std::vector<std::string>;

Texts rows_of(const Profile& profile, Functions::Versions versions = Functions::Versions::kMatched,
              EventId event = 0) {
  const Functions functions(profile, Demangling::kNormal, versions);
  const std::vector<Tally> tallies = self_tallies(functions, of_event(event));
  Texts rows;
  for (FunctionId id = 0; id < tallies.size(); ++id) {
    if (!tallies[id].empty())
      rows.push_back(functions.name(id) + " " + std::to_string(tallies[id].samples));
  }
  return rows;
}

TEST_CASE("percentages are seven wide") {
  CHECK(format_percent(2.68714) == " 2.6871");
  CHECK(format_percent(64.48021) == "64.4802");
  CHECK(format_percent(100) == "100.000");
  CHECK(format_percent(99.99996) == "100.000");
  CHECK(format_percent(0) == "      0");
  CHECK(format_percent(0.00089) == "8.9e-04");
  CHECK(format_percent(0.0011) == " 0.0011");
}

TEST_CASE("where the rate changed, shown samples follow the weights and keep their total") {
  const Profile profile =
      ProfileBuilder().add({{"early"}, 1000}).add({{"late"}, 100, 1000 * kTimerPeriod}).build();
  const Scale scale = scales_of(profile)[0];
  CHECK(scale.value(Tally::of(profile.counts[0])) == 550);
  CHECK(scale.value(Tally::of(profile.counts[1])) == 550);
  CHECK_THAT(header_lines(profile, {scale}).back(), Contains("scaled"));
}

TEST_CASE("too few samples get a warning, unless every hit was counted") {
  const auto warned = [](const Samples& samples) {
    const Profile profile = ProfileBuilder().add(samples).build();
    return few_samples_warning(profile, scales_of(profile)).has_value();
  };
  CHECK(warned({{"main"}, 99}));
  CHECK(!warned({{"main"}, 100}));
  CHECK(!warned({{"main"}, 5, 5}));
}

TEST_CASE("unnamed code is in brackets, and apart where its bounds are known") {
  const Profile profile = ProfileBuilder()
                              .add({{"/lib/libz.so.1!?1"}, 1})
                              .add({{"/lib/libz.so.1!?2"}, 2})
                              .add({{"/lib/libz.so.1!?+1"}, 3})
                              .add({{"/lib/libz.so.1!?+2"}, 4})
                              .add({{"[vdso]!?"}, 5})
                              .build();
  CHECK(rows_of(profile) ==
        Texts{"[libz.so.1+0x1000] 1", "[libz.so.1+0x1100] 2", "[libz.so.1] 7", "[vdso] 5"});
}

TEST_CASE("a frame in anonymous memory leaves out the process and the range") {
  CHECK(rows_of(ProfileBuilder().add({{"anon (tgid:7 range:0x1000-0x2000)!?"}}).build()) ==
        Texts{"[anon] 1"});
}

TEST_CASE("functions of one name") {
  ProfileBuilder builder;
  SECTION("stay apart within a file") {
    CHECK(rows_of(builder.add({{"init#1"}, 1}).add({{"init#2"}, 2}).build()) ==
          Texts{"init 1", "init 2"});
  }
  SECTION("are one across versions, unless addresses are to be shown") {
    const Profile profile =
        builder.add({{"_Z4workv"}, 1}).rebuild("/src/demo").add({{"_Z4workv"}, 2}).build();
    CHECK(rows_of(profile) == Texts{"work() 3"});
    CHECK(rows_of(profile, Functions::Versions::kApart) == Texts{"work() 1", "work() 2"});
  }
  SECTION("are not guessed at across versions where one has two") {
    builder.add({{"init#1"}, 1}).add({{"init#2"}, 2}).rebuild("/src/demo").add({{"init"}, 4});
    CHECK(rows_of(builder.build()) == Texts{"init 1", "init 2", "init 4"});
  }
  SECTION("are one where a JIT compiled a method twice") {
    CHECK(rows_of(builder.add({{"7.jo!run#1"}, 1}).add({{"7.jo!run#2"}, 2}).build()) ==
          Texts{"run 3"});
  }
}

TEST_CASE("the innermost entry to the kernel is a sample's context") {
  const auto context = [](const Texts& kernel_frames,
                          const std::string& application = "/src/demo") {
    Samples samples{.application = application};
    if (application != "kallsyms") samples.stack = {"main"};
    for (const std::string& frame : kernel_frames) samples.stack.push_back("kallsyms!" + frame);
    const Profile profile = ProfileBuilder().add(samples).build();
    const Contexts contexts(profile);
    return contexts.name(contexts.of(profile.counts[0]));
  };
  CHECK(context({}) == "user");
  CHECK(context({"memcpy"}) == "kernel");
  CHECK(context({"entry_SYSCALL_64_after_hwframe", "do_syscall_64"}) == "syscall");
  CHECK(context({"do_syscall_64", "__x64_sys_pread64", "ksys_read"}) == "syscall pread64");
  CHECK(context({"do_syscall_64", "ksys_write", "vfs_write"}) == "syscall write");
  CHECK(context({"el0_svc", "__arm64_sys_newfstat"}) == "syscall fstat");
  CHECK(context({"do_syscall_64", "ksys_read", "asm_exc_page_fault", "clear_page"}) ==
        "page fault");
  CHECK(context({"asm_exc_page_fault", "asm_sysvec_apic_timer_interrupt", "tick"}) == "interrupt");
  CHECK(context({"asm_common_interrupt", "__do_softirq", "net_rx_action"}) == "softirq");
  CHECK(context({"kthread", "worker_thread"}, "kallsyms") == "kernel thread");
  CHECK(context({"do_idle", "default_idle"}, "kallsyms") == "idle");
}

TEST_CASE("only threads that never moved are folded as parked") {
  ProfileBuilder builder;
  const EventId off = builder.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu, .count = 1});
  builder.add({.stack = {"idle_a"}, .event = off, .tid = 1, .subject = "parked"})
      .add({.stack = {"idle_b"}, .event = off, .tid = 2, .subject = "parked"})
      .add({.stack = {"nap"}, .event = off, .tid = 3, .subject = "parked"})
      .add({.stack = {"nap"}, .event = off, .tid = 3, .subject = "runnable"});
  Profile profile = builder.build();
  fold_parked_threads(profile);
  CHECK(rows_of(profile, Functions::Versions::kMatched, off) ==
        Texts{"nap 2", "[parked threads] 2"});
  CHECK(label_text(profile, profile.counts[2].label) == "blocked");
}

TEST_CASE("quality blames the image that costs names or stacks, and gives its remedy") {
  Profile profile =
      ProfileBuilder()
          .add({{"main", "work"}, 50})
          .add({.stack = {"main", "[anon]!?"}, .samples = 30, .application = "/usr/bin/node"})
          .add({.stack = {"/lib/libasm.so!crypt", "work"}, .samples = 15, .end = StackEnd::kNoRule})
          .add({{"/usr/bin/python3.11!_PyEval_EvalFrameDefault"}, 5})
          .build();
  profile.losses = {{LossCause::kRingFull, 20},
                    {LossCause::kThrottled, 80},
                    {LossCause::kTaskRecords, 7},
                    {LossCause::kExactEvents, 9000}};
  const Quality quality = assess_quality(profile, 0);
  CHECK(quality.named.samples == 70);
  CHECK(quality.whole.samples == 85);
  CHECK(quality.lost_percent == Approx(10));
  CHECK(quality.throttled_percent == Approx(40));
  REQUIRE(quality.unnamed.size() == 1);
  CHECK_THAT(quality.unnamed[0].remedy, Contains("--perf-basic-prof"));
  REQUIRE(quality.truncated.size() == 1);
  CHECK(profile.images[quality.truncated[0].image].path == "/lib/libasm.so");
  REQUIRE(quality.notes.size() == 1);
  CHECK_THAT(quality.notes[0], Contains("python3.11") && Contains("interpreter's own"));
}

TEST_CASE("quality does not take a 32-bit Arm program's missing callers for an exit") {
  Profile profile =
      ProfileBuilder().add({.stack = {"work"}, .end = StackEnd::kNoUserState}).build();
  const auto remedy_for = [&](std::uint16_t machine) {
    for (Image& image : profile.images) image.machine = machine;
    return assess_quality(profile, 0).truncated.at(0).remedy;
  };
  CHECK(remedy_for(EM_AARCH64) == "none is needed");
  CHECK(remedy_for(EM_ARM) == "none is known");
}

TEST_CASE("functions match across a rebuild, a new name and a new library version") {
  const auto profile_of = [](const std::string& program, const Texts& leaves) {
    ProfileBuilder builder;
    for (const std::string& leaf : leaves) builder.add({.stack = {leaf}, .application = program});
    return builder.build();
  };
  const Profile before = profile_of(
      "/old/slow", {"gone", "kept", "f.isra.0", "/lib/libz.so.1.2!inflate", "/lib/liba.so!init"});
  const Profile after =
      profile_of("/new/fast",
                 {"kept", "f.isra.3", "fresh", "/lib/libz.so.1.3.1!inflate", "/lib/libb.so!init"});
  const Functions old_functions(before);
  const Functions new_functions(after);
  Texts pairs;
  for (const FunctionPair& pair : match_functions(old_functions, new_functions)) {
    pairs.push_back((pair.baseline ? old_functions.name(*pair.baseline) : "") + ">" +
                    (pair.changed ? new_functions.name(*pair.changed) : ""));
  }
  CHECK_THAT(pairs, Catch::UnorderedEquals(Texts{"[truncated]>[truncated]", "[unknown]>[unknown]",
                                                 "gone>", "kept>kept", "f.isra.0>f.isra.3",
                                                 ">fresh", "inflate>inflate", "init>", ">init"}));
}

TEST_CASE("noise covers what chance gives, and not a real change") {
  std::mt19937 random(7);
  const auto noisy_runs = [&](double before, double after) {
    const auto draw = [&](double share) {
      const auto hits = std::binomial_distribution<std::uint64_t>(2000, share)(random);
      return Tally{hits, hits};
    };
    int runs = 0;
    for (int i = 0; i < 1000; ++i)
      runs += within_noise(draw(before), {2000, 2000}, draw(after), {2000, 2000});
    return runs;
  };
  CHECK(noisy_runs(0.2, 0.2) >= 985);
  CHECK(noisy_runs(0.2, 0.3) == 0);
}

}  // namespace
}  // namespace oprof::test
