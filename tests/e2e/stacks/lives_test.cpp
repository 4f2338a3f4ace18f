// Each program runs for 0.2 s, and must keep its own names whatever becomes of its file.
#include <fmt/format.h>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/stacks/expect.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

const std::string kAsLibrary = "-shared -fPIC";

Folded record_script(const TempDir& directory, const std::string& script) {
  return Recorded("-g sh -ec " + quote(script), directory.path()).folded();
}

void expect_names(const Folded& profile, const std::vector<std::string>& functions) {
  for (const std::string& function : functions) {
    expect_stacks(profile, function, "[!T]*;" + function + "*", at_least_for(0.2));
  }
}

// The roots t/one and t/two have those functions in their /app, which the links /as_one and /as_two
// lead to. Both run together, and then the second many times, too briefly to be asked.
void expect_own_names_in_each_root(const TempDir& directory, const std::string& mount) {
  const std::string script = mount +
                             "; r() { chroot t/$1 /as_$1 spin $2; }; r one 0.3 & r two 0.3; wait; "
                             "r one 0.4 & for i in $(seq 60); do r two 0.003; done; wait";
  const Folded profile = record_script(directory, "unshare -m sh -ec " + quote(script));
  expect_names(profile, {"one", "two"});
  for (const FoldedStack& stack : profile.stacks) {
    CHECK_FALSE(stack.passes_through(stack.comm == "as_one" ? "two" : "one"));
  }
}

TEST_CASE("each version of a replaced program keeps its own names") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string flags = GENERATE("-Wl,--build-id=0x1234567890", "-Wl,--build-id=none");
  for (const char* name : {"one", "two", "six", "ten"}) build_life(directory, name, name, flags);
  // The second has the first's size, times and inode.
  expect_names(record_script(directory,
                             "cp -p one app; ./app spin 0.2; touch -r one two; cp -p two app; "
                             "./app spin 0.2; mv six app; ./app spin 0.2; rm app; cp ten app; "
                             "./app unlink 0.2; rm one two ten"),
               {"one", "two", "six", "ten"});
}

TEST_CASE("short runs of a program that is overwritten between them are never misnamed") {
  NEEDS_ROOT();
  const TempDir directory;
  build_life(directory, "one", "one");
  build_life(directory, "two", "two");
  const Folded profile =
      record_script(directory,
                    "ln -s app as_one; ln -s app as_two; for i in $(seq 25); do for v in one two; "
                    "do cp $v app; ./as_$v spin 0.003; done; done");
  CHECK(profile.of_comm("as_one") > 10);
  for (const FoldedStack& stack : profile.stacks) {
    CHECK_FALSE(stack.passes_through(stack.comm == "as_one" ? "two" : "one"));
  }
}

TEST_CASE("code keeps its names in a memfd and on anonymous pages") {
  NEEDS_ROOT();
  const TempDir directory;
  build_life(directory, "app", "remapped_program");
  build_life(directory, "payload", "in_memory");
  build_life(directory, "lib.so", "remapped_library", kAsLibrary);
  expect_names(
      record_script(directory,
                    "./app memfd 0.2 payload; ./app remap 0.2; ./app remap-lib 0.2 ./lib.so"),
      {"in_memory", "remapped_program", "remapped_library"});
}

TEST_CASE("generated code is not named after a second mapping of the program that it replaced") {
  NEEDS_ROOT();
  const TempDir directory;
  build_life(directory, "app", "never_run");
  // Only in the second run is the file known by the time that it is mapped again.
  const Folded profile = record_script(directory, "./app jit-on-copy 0.2; ./app jit-on-copy 0.2");
  CHECK(profile.of_comm("app") > at_least_for(0.4));
  CHECK(profile.self("never_run") == 0);
}

TEST_CASE("a program that was remapped and deleted before we started keeps its names") {
  NEEDS_ROOT();
  const TempDir directory;
  const Background program("exec " + build_life(directory, "app", "remapped_early") + " remap 100");
  const std::string maps = fmt::format("/proc/{}/maps", program.pid());
  REQUIRE(eventually([&] { return glob_matches("*r-xp 00000000 00:00 0 \n*", read_file(maps)); }));
  remove_tree(directory / "app");
  const std::string until_it_ran = fmt::format(
      "t() {{ cut -d' ' -f14 /proc/{}/stat; }}; a=$(t); while [ $(t) -lt $((a + 20)) ]; do sleep "
      "0.05; done",
      program.pid());
  const Recorded session(fmt::format("-g -p {} sh -c {}", program.pid(), quote(until_it_ran)));
  expect_names(session.folded(), {"remapped_early"});
}

TEST_CASE("libraries that follow each other at one address keep their names") {
  NEEDS_ROOT();
  const TempDir directory;
  build_life(directory, "app", "unused");
  build_life(directory, "one.so", "one", kAsLibrary);
  build_life(directory, "two.so", "two", kAsLibrary);
  const Recorded session("-g ./app dlopen 0.2 ./one.so ./two.so", directory.path());
  const std::vector<std::string_view> addresses = split_words(session.operf.out);
  REQUIRE(addresses.size() == 2);
  CHECK(addresses[0] == addresses[1]);
  expect_names(session.folded(), {"one", "two"});
}

TEST_CASE("names survive exec from a thread and the main thread's exit") {
  NEEDS_ROOT();
  const TempDir directory;
  for (const char* name : {"before", "after"}) build_life(directory, name, name);
  build_life(directory, "lib.so", "orphaned", kAsLibrary);
  expect_names(record_script(directory,
                             "./before thread-exec 0.2 ./after; ./before main-exits 0.2 ./lib.so"),
               {"before", "after", "orphaned"});
}

TEST_CASE("a library has its names after more files than are opened before their samples") {
  NEEDS_ROOT();
  const TempDir directory;
  build_life(directory, "app", "unused");
  build_life(directory, "lib.so", "loaded_late", kAsLibrary);
  expect_names(record_script(directory, "./app many-files 0.5 ./lib.so"), {"loaded_late"});
}

TEST_CASE("names survive a reused pid") {
  NEEDS_ROOT();
  const TempDir directory;
  for (const char* name : {"before", "first", "second"}) build_life(directory, name, name);
  const std::string reuse = "unshare -pf ./before same-pid ";
  SKIP_UNLESS(run(reuse + "0 ./first ./second", directory.path()).status == 0,
              "pids cannot be chosen here");
  expect_names(record_script(directory, reuse + "0.2 ./first ./second"), {"first", "second"});
}

TEST_CASE("a container's program is named from its own file, after the container has gone") {
  NEEDS_ROOT();
  const auto [kind, mount] = GENERATE(table<std::string, std::string>({
      {"tmpfs", "mount -t tmpfs none bin; cp inside bin/app"},
      {"overlay",
       "mount -t tmpfs none t; mkdir t/l t/u t/w; cp inside t/l/app; "
       "mount -t overlay none -o lowerdir=t/l,upperdir=t/u,workdir=t/w bin"},
      {"chroot",
       "mount -t tmpfs none t; mkdir -p t$PWD/bin; cp inside t$PWD/bin/app; r=\"chroot t\""},
  }));
  INFO(kind);
  const TempDir directory;
  make_directories(directory / "bin");
  make_directories(directory / "t");
  build_life(directory, "bin/app", "on_host", "-static");
  build_life(directory, "inside", "in_container", "-static");
  const auto container = [&, setup = mount](const std::string& command) {
    return "unshare -mpf sh -ec " + quote(setup + "; " + command);
  };
  SKIP_UNLESS(run(container("true"), directory.path()).status == 0,
              "no container of this kind can be made here");
  const Folded profile = record_script(
      directory,
      container("$r $PWD/bin/app spin 0.2; for i in 1 2 3; do $r $PWD/bin/app spin 0.003; done") +
          "; rm inside");
  expect_names(profile, {"in_container"});
  CHECK(profile.through("on_host") == 0);
}

TEST_CASE("snapshots that have different programs under one path and inode each keep their names") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("mkfs.btrfs");
  const TempDir directory;
  for (const char* name : {"one", "two"}) build_life(directory, name, name, "-static");
  // Files that are made in turn differ in their generation. Those that are overwritten do not.
  const bool overwritten = GENERATE(false, true);
  INFO(overwritten);
  const auto mounted = [](const std::string& script) {
    return "unshare -m sh -ec " + quote("mount -o loop disk t; " + script);
  };
  output_of("mkdir t; truncate -s 128M disk; mkfs.btrfs disk", directory.path());
  SKIP_UNLESS(run(mounted("btrfs subvolume create t/base"), directory.path()).status == 0,
              "it cannot mount this file system from a file");
  if (overwritten) output_of(mounted("touch t/base/app; chmod +x t/base/app"), directory.path());
  const std::string inodes = output_of(
      mounted("for v in one two; do btrfs -q subvolume snapshot t/base t/$v; cp -p $v t/$v/app; "
              "ln -s app t/$v/as_$v; stat -c %i t/$v/app; done"),
      directory.path());
  REQUIRE(split_words(inodes).at(0) == split_words(inodes).at(1));

  expect_own_names_in_each_root(directory, "mount -o loop disk t");
}

TEST_CASE("a container that has overwritten its image's program does not get another's names") {
  NEEDS_ROOT();
  const TempDir directory;
  for (const char* name : {"one", "two"}) build_life(directory, name, name, "-static");
  const std::string mount =
      "mount -t tmpfs none t; mkdir t/image; cp one t/image/app; for v in one two; do "
      "mkdir t/$v t/u$v t/w$v; "
      "mount -t overlay none -o lowerdir=t/image,upperdir=t/u$v,workdir=t/w$v t/$v; "
      "ln -s app t/$v/as_$v; done; cp two t/two/app";
  SKIP_UNLESS(run("mkdir t; unshare -m sh -ec " + quote(mount), directory.path()).status == 0,
              "no container of this kind can be made here");
  expect_own_names_in_each_root(directory, mount);
}

TEST_CASE("a program on a FUSE mount that only root may use has its names") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("bindfs");
  const TempDir directory;
  output_of("mkdir real mounted", directory.path());
  build_life(directory, "real/app", "on_fuse");
  const auto mounted = [](const std::string& script) {
    return "unshare -m sh -ec " +
           quote("bindfs --no-allow-other real mounted; trap 'umount -l mounted' EXIT; " + script);
  };
  SKIP_UNLESS(run(mounted("true"), directory.path()).status == 0,
              "it cannot mount a FUSE file system");
  output_of(mounted("operf -g mounted/app spin 0.2"), directory.path());
  expect_names(Folded(output_of("opreport --format=folded", directory.path())), {"on_fuse"});
}

TEST_CASE("an image with fixed times that is mounted in another's place has its own names") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("mksquashfs");
  const TempDir directory;
  for (const std::string name : {"one", "two"}) {
    make_directories(directory / name);
    // The linker's own id leaves out the names, which are all that differs.
    build_life(directory, name + "/app", name, "-Wl,--build-id=uuid");
    output_of(fmt::format("mksquashfs {0} {0}.img -all-time 1", name), directory.path());
  }
  SKIP_UNLESS(run("unshare -m mount -o loop one.img one", directory.path()).status == 0,
              "it cannot mount this file system from a file");
  const std::string script =
      "mount -o loop one.img one; one/app spin 0.2; until umount one; do sleep 0.1; done; "
      "mount -o loop two.img one; one/app spin 0.2";
  expect_names(record_script(directory, "unshare -m sh -ec " + quote(script)), {"one", "two"});
}

TEST_CASE("a stripped program in a container is named from the debug file in that container") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("objcopy");
  const TempDir directory;
  build_life(directory, "app", "in_container");
  const std::string container =
      "unshare -mpf sh -ec 'mount -t tmpfs none /mnt; objcopy --only-keep-debug app "
      "/mnt/app.debug; "
      "chmod a+r /mnt/app.debug; objcopy -S --add-gnu-debuglink=/mnt/app.debug app /mnt/app; "
      "exec \"$@\"' - ";
  SKIP_UNLESS(run(container + "true", directory.path()).status == 0,
              "no container can be made here");
  // It stays until its debug file has been read, however busy the machine is.
  expect_names(record_script(directory, container + "/mnt/app spin 1"), {"in_container"});
}

TEST_CASE("the daemon lets go of a file system once its programs have ended") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_life(directory, "app", "on_mount");
  const TestDaemon daemon("--event=TIMER --start");
  const Outcome outcome =
      run("mkdir m; unshare -m sh -ec " +
              quote("mount -t tmpfs none m || exit 77; cp app m; m/app spin 0.8; "
                    "for i in $(seq 600); do umount m && exit; sleep 0.1; done; exit 1"),
          directory.path());
  SKIP_UNLESS(outcome.status != 77 && outcome.err.find("unshare") == std::string::npos,
              "it cannot mount a file system");
  CHECK(outcome.status == 0);
  CHECK(daemon.folded("image:" + directory / "m/app").self("on_mount") >= at_least_for(0.8));
}

TEST_CASE("a file system that hangs costs only its own names") {
  NEEDS_ROOT();
  const TempDir directory;
  build_workload(directory, "stuck-fs.c");
  build_life(directory, "far", "far_away");
  build_life(directory, "near", "nearby");
  const std::string stuck = "unshare -m ./stuck-fs m far ";
  SKIP_UNLESS(run("mkdir m; " + stuck + "true", directory.path()).status == 0,
              "it cannot mount a FUSE file system");
  // The second program is gone, with its file, before anything stops hanging.
  const Recorded session("-g " + stuck + "'m/far spin 0.3 && ./near unlink 0.5'", directory.path());
  CHECK(session.operf.out.starts_with("left hanging"));
  const Folded profile = session.folded();
  CHECK(profile.of_comm("far") >= at_least_for(0.3));
  expect_names(profile, {"nearby"});
}

TEST_CASE("a helper that cannot start is not blamed on the file") {
  NEEDS_ROOT();
  const TempDir directory;
  build_life(directory, "app", "unread");
  SKIP_UNLESS(run("unshare -m true").status == 0, "it needs a mount namespace");
  output_of("unshare -m sh -ec 'mount -t tmpfs none /dev; operf ./app spin 0.1'", directory.path());
  CHECK_THAT(output_of("opreport --quality", directory.path()),
             Catch::Contains("could not start") && !Catch::Contains("damaged"));
}

TEST_CASE("binaries are read by a helper without privileges, which is replaced if it dies") {
  NEEDS_ROOT();
  const TempDir directory;
  build_life(directory, "one", "one");
  build_life(directory, "two", "two");
  const Recorded session("sh -ec " + quote(R"sh(
      ./one spin 0.2
      until helper=$(pgrep -P $PPID -u 65534 -f -- --image-helper); do cp one o$((i += 1)); ./o$i spin 0.1; [ $i -lt 100 ]; done
      grep -h CapEff /proc/$(echo $helper | cut -d' ' -f1)/status
      kill -9 $helper
      ./two spin 0.2)sh"),
                         directory.path());
  CHECK(session.operf.out == "CapEff:\t0000000000000000\n");
  CHECK(session.folded().self("one") >= at_least_for(0.2));
  CHECK(session.folded().self("two") >= at_least_for(0.2));
}

}  // namespace
}  // namespace oprof::test
