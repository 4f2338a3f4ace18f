#include "tests/e2e/support/sessions.h"

#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof::test {

std::string TestSession::command(const std::string& name, const std::string& arguments) const {
  return fmt::format("{} --session-dir={} {}", name, quote(path_), arguments);
}

std::string TestSession::report(const std::string& arguments) const {
  return output_of(command("opreport", arguments));
}

Folded TestSession::folded(const std::string& arguments) const {
  return Folded(report("--format=folded " + arguments));
}

nlohmann::json TestSession::json(const std::string& arguments) const {
  return nlohmann::json::parse(report("--format=json " + arguments));
}

Recorded::Recorded(const std::string& operf_arguments, const std::string& directory)
    : operf(run(command("operf", operf_arguments), directory)) {
  if (operf.status != 0) {
    throw Error(
        fmt::format("`operf {}` exited with {}:\n{}", operf_arguments, operf.status, operf.err));
  }
}

TestDaemon::TestDaemon(const std::string& arguments) {
  if (!arguments.empty()) control(arguments);
}

TestDaemon::~TestDaemon() {
  const pid_t daemon = pid();
  if (daemon == 0) return;
  ::kill(daemon, SIGKILL);
  eventually([&] { return !is_alive(daemon); });
}

std::string TestDaemon::control(const std::string& arguments) const {
  return output_of(command("opcontrol", arguments));
}

Outcome TestDaemon::try_control(const std::string& arguments) const {
  return run(command("opcontrol", arguments));
}

nlohmann::json TestDaemon::status() const {
  return nlohmann::json::parse(control("--status --json"));
}

pid_t TestDaemon::pid() const {
  const std::string holder(trim(try_read_file(path() + "/lock").value_or("")));
  if (try_read_file("/proc/" + holder + "/comm") != "oprofiled\n") return 0;
  return static_cast<pid_t>(parse_unsigned(holder).value_or(0));
}

bool is_alive(pid_t pid) {
  const std::optional<std::string> stat = try_read_file(fmt::format("/proc/{}/stat", pid));
  return stat && stat->find(") Z ") == std::string::npos;
}

}  // namespace oprof::test
