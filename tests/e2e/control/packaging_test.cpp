#include <fmt/format.h>

#include "libop/base/text.h"
#include "tests/e2e/control/private_machine.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// With only `bin` and the system in $PATH, and the build's own programs out of sight.
void check_main_job(const PrivateMachine& machine, const std::string& bin) {
  const Spinner program(machine.files);
  const std::string output =
      machine.type(fmt::format("set -e; mount -t tmpfs hidden {}; export PATH={}:/usr/bin:/bin\n"
                               "opcontrol --init --event=TIMER --start; {} 0.2; opcontrol --dump\n"
                               "readlink /proc/$(cat /var/lib/oprofile/lock)/exe\n"
                               "opreport -l --merge=all image:{}; opcontrol --shutdown",
                               quote(build_path("bin")), quote(bin), program.path, program.path));
  CHECK_THAT(output, Contains(bin + "/oprofiled\n") && Contains("heavy\n"));
}

std::string complete_in_bash(const std::string& line, const std::string& directory = ".") {
  return output_of(fmt::format("source {}; COMP_LINE={}; COMP_POINT=${{#COMP_LINE}}; _oprof;"
                               "echo \"${{COMPREPLY[*]}}\"",
                               quote(source_path("packaging/completions/oprof.bash")), quote(line)),
                   directory);
}

TEST_CASE("the installed tree is complete, and runs the main job") {
  NEEDS_PRIVATE_MACHINE();
  const PrivateMachine machine;
  const std::string prefix = machine.files / "prefix";
  output_of(fmt::format("{} --install {} --prefix {}", quote(CMAKE_PROGRAM), quote(build_path("")),
                        prefix));
  const std::string zsh = read_file(prefix + "/share/zsh/site-functions/_oprof");
  for (const std::string& command : list_directory(prefix + "/bin")) {
    INFO(command);
    CHECK(path_exists(fmt::format("{}/share/man/man1/{}.1", prefix, command)));
    CHECK(path_exists(fmt::format("{}/share/bash-completion/completions/{}", prefix, command)));
    CHECK_THAT(zsh.substr(0, zsh.find('\n')), Contains(" " + command));
  }
  const std::string unit = prefix + "/lib/systemd/system/oprofiled.service";
  CHECK_THAT(read_file(unit), Contains("ExecStart=\"" + prefix + "/bin/oprofiled\""));
  check_main_job(machine, prefix + "/bin");

  NEEDS_PROGRAM("systemd-analyze");
  CHECK_THAT(output_of("systemd-analyze verify --man=no " + unit + " 2>&1"),
             !Contains("oprofiled"));
}

TEST_CASE("the Debian package names what it needs, and runs the main job") {
  NEEDS_PRIVATE_MACHINE();
  NEEDS_PROGRAM("dpkg-shlibdeps");
  NEEDS_PROGRAM("file");
  const PrivateMachine machine;
  const std::string& here = machine.files.path();
  output_of(fmt::format("{} --config {} -B . -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd &&"
                        "dpkg-deb --raw-extract oprof_*.deb root",
                        quote(CPACK_PROGRAM), quote(build_path("CPackConfig.cmake"))),
            here);
  CHECK_THAT(output_of("dpkg-deb --field oprof_*.deb Depends", here),
             Contains("libsqlite3-0") && Contains("libpfm4") && Contains("libpopt0"));
  CHECK_THAT(read_file(here + "/root/usr/lib/systemd/system/oprofiled.service"),
             Contains("ExecStart=\"/usr/bin/oprofiled\""));
  CHECK_THAT(read_file(here + "/root/DEBIAN/postinst"), Contains("groupadd --system oprofile"));
  check_main_job(machine, here + "/root/usr/bin");
}

TEST_CASE("the service's unit allows exactly the capabilities that the daemon keeps") {
  const auto capabilities_in = [](const std::string& lines, const std::string& file) {
    return output_of(fmt::format("grep -oE '{}' {} | grep -oE 'CAP_[A-Z_]+' | sort", lines,
                                 quote(source_path(file))));
  };
  CHECK(capabilities_in("^CapabilityBoundingSet=.*", "packaging/oprofiled.service.in") ==
        capabilities_in("^ +CAP_[A-Z_]+,", "daemon/service/confinement.cpp"));
}

TEST_CASE("the service's unit allows every system call that the daemon makes") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("strace");
  NEEDS_PROGRAM("systemd-analyze");
  const TempDir here;
  here.write("check", R"(
    expand() { for word; do case $word in
      @*) expand $(systemd-analyze syscall-filter $word | tail -n +2 | grep -v '#');;
      *) echo $word;; esac; done; }
    expand @default $(sed -n 's/^SystemCallFilter=//p' "$1") | sort -u >allowed
    strace -f -qq -o calls oprofiled --foreground --session-dir=session --events=TIMER --callgraph=9 &
    until opcontrol --session-dir=session --dump; do kill -0 $! || exit 1; sleep 0.1; done
    for i in $(seq 100); do /bin/true; done
    opcontrol --session-dir=session --shutdown >&2; wait
    # Only a process that ends in a cgroup not seen before makes it use the last one.
    (sed -nE 's/^[0-9]+ +([a-z0-9_]+)\(.*/\1/p' calls; echo open_by_handle_at) | sort -u >used
    grep -qx perf_event_open used && comm -23 used allowed)");
  CHECK_THAT(
      output_of("bash check " + quote(source_path("packaging/oprofiled.service.in")), here.path()),
      Catch::Equals(""));
}

TEST_CASE("bash completes options, events, lists and sessions") {
  const TempDir here;
  here.write("oprofile_data/samples/before/segment", "");
  here.write("oprofile_data/samples/$(touch run)/segment", "");
  CHECK(complete_in_bash("opcontrol --max-") == "--max-overhead= --max-size= --max-age=\n");
  CHECK(complete_in_bash("opcontrol --sh") == "--shutdown\n");
  CHECK(complete_in_bash("opcontrol --separate=cpu,th") == "cpu,thread\n");
  CHECK(complete_in_bash("operf -e TIM") == "TIMER\n");
  CHECK(complete_in_bash("opreport -l session:b", here.path()) == "before\n");
  CHECK_FALSE(path_exists(here / "run"));
}

}  // namespace
}  // namespace oprof::test
