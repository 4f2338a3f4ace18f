#include "tests/e2e/control/private_machine.h"

#include <fmt/format.h>

#include <cstdio>

#include "libop/base/error.h"
#include "tests/support/paths.h"

namespace oprof::test {

PrivateMachine::PrivateMachine()
    : holder_("exec unshare --mount sh -ec " +
                  quote(fmt::format("(grep -v ^oprofile: /etc/group; echo oprofile:x:{}:) >group\n"
                                    "mkdir -m 755 lib; mount --bind lib /var/lib\n"
                                    "mount --bind group /etc/group; echo ready; exec sleep 600",
                                    kTestGroupId)),
              files.path()) {
  eventually([this] { return !holder_.out().empty() || !holder_.err().empty(); });
  if (holder_.out() != "ready\n") throw Error("no private machine: " + holder_.err());
}

std::string PrivateMachine::inside(const std::string& command) const {
  return fmt::format("HOME={} nsenter --target={} --mount --wd bash -o pipefail -c {}",
                     quote(files.path()), holder_.pid(), quote(command));
}

Outcome PrivateMachine::run(const std::string& command) const { return test::run(inside(command)); }

std::string PrivateMachine::type(const std::string& command) const {
  return output_of(inside(command));
}

bool can_make_private_machine() {
  return !build_path("").starts_with("/var/lib/") && run("unshare --mount true").status == 0;
}

Spinner::Spinner(const TempDir& directory) : name("spin" + random_hex(4)), path(directory / name) {
  std::rename(build_workload(directory, "shares.c").c_str(), path.c_str());
}

void Spinner::spin(double seconds) const { output_of(fmt::format("{} {}", quote(path), seconds)); }

}  // namespace oprof::test
