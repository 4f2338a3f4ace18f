#if defined(__x86_64__)

#include <fmt/format.h>

#include "tests/e2e/collector/stored.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

std::string build_agent_jit(const TempDir& directory) {
  return build_workload(directory, "agent-jit.c",
                        fmt::format("-O2 -I{0} -Wl,--no-as-needed,-rpath,{1} -L{1} -lopagent",
                                    quote(source_path("libopagent")), quote(build_path("lib"))));
}

TEST_CASE("code that libopagent is told of has names, lines and assembly, also once it is gone") {
  NEEDS_ROOT();
  const TempDir directory;
  const Recorded session(
      "-g -e TIMER sh -c " + quote("umask 022; JITDUMPDIR=. exec " + build_agent_jit(directory)),
      directory.path());
  output_of("rm -r opagent-*", directory.path());
  const Stored profile(session.path());
  CHECK(profile.seconds_in("first") == Approx(0.1).margin(0.035));
  CHECK(profile.seconds_in("second") == Approx(0.2).margin(0.05));
  CHECK(profile.seconds_in("inherited") == Approx(0.1).margin(0.035));
  CHECK_THAT(session.report("--lines"),
             Catch::Contains("first.toy:11") && Catch::Contains("second.toy:21"));
  const auto assembly = [&](const std::string& function) {
    return output_of(session.command("opannotate", "--assembly -i " + function));
  };
  CHECK_THAT(assembly("first"), Catch::Contains("imul") && !Catch::Contains("bsr"));
  CHECK_THAT(assembly("second"), Catch::Contains("bsr") && !Catch::Contains("imul"));
}

TEST_CASE("libopagent has OProfile's symbols, and says why it cannot be opened") {
  CHECK(output_of("nm -D --defined-only -j " + quote(build_path("lib/libopagent.so.1")) +
                  " | sed 's/@@OPAGENT_1.0$/@/' | LC_ALL=C sort | xargs") ==
        "OPAGENT_1.0 op_close_agent@ op_major_version@ op_minor_version@ op_open_agent@ "
        "op_unload_native_code@ op_write_debug_line_info@ op_write_native_code@\n");
  const TempDir directory;
  CHECK(run("LC_ALL=C JITDUMPDIR=absent " + build_agent_jit(directory), directory.path()).err ==
        "op_open_agent: No such file or directory\n");
}

}  // namespace
}  // namespace oprof::test

#endif
