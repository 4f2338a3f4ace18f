#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "libop/base/text.h"
#include "tests/e2e/waits/waiting.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using BytesByPath = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;

// Those whose bytes are the same in every run.
bool is_steady_file(const std::string& path) {
  return path.starts_with('/') && !path.starts_with("/proc") && !path.starts_with("/memfd");
}

BytesByPath bytes_by_strace(const TempDir& work, const std::string& command) {
  output_of(
      "strace -ff -y -s0 -o trace -e "
      "trace=read,readv,pread64,write,writev,pwrite64,copy_file_range " +
          command,
      work.path());
  const std::regex call(R"((\w+)\(\d+<([^>]*)>(?:, \w+, \d+<([^>]*)>)?.* = (\d+))");
  const std::string trace = output_of("cat trace.*", work.path());
  BytesByPath bytes;
  for (const std::string_view line : split(trace, '\n')) {
    std::cmatch parts;
    if (!std::regex_match(line.begin(), line.end(), parts, call) || parts[4] == "0") continue;
    const std::uint64_t size = std::stoull(parts[4]);
    const bool writes = parts.str(1).find("write") != std::string::npos;
    (writes ? bytes[parts[2]].second : bytes[parts[2]].first) += size;
    if (parts[3].matched) bytes[parts[3]].second += size;
  }
  std::erase_if(bytes, [](const auto& entry) { return !is_steady_file(entry.first); });
  return bytes;
}

std::map<std::string, nlohmann::json> io_rows(const Recorded& session) {
  std::map<std::string, nlohmann::json> rows;
  const nlohmann::json report = session.json("--io");
  for (const nlohmann::json& row : report.at("rows")) rows[row.at("object")] = row;
  return rows;
}

// "CALLS READ WRITTEN ERRORS"
std::string io_figures(const nlohmann::json& row) {
  return fmt::format("{} {} {} {}", row.at("calls").dump(), row.at("bytes_read").dump(),
                     row.at("bytes_written").dump(), row.at("errors_by_name").dump());
}

TEST_CASE("opreport --io has strace's bytes for every file of some real programs") {
  NEEDS_EVENT("IO_TIME");
  NEEDS_PROGRAM("strace");
  const TempDir work;
  const std::string command =
      "sh -c " + quote("tar -cf - -C " + source_path("docs") +
                       " . | gzip >packed && cp packed copy && gzip -dc <copy >/dev/null");
  const BytesByPath expected = bytes_by_strace(work, command);
  REQUIRE(expected.size() > 10);

  BytesByPath found;
  for (const auto& [object, row] : io_rows(Recorded("--io " + command, work.path()))) {
    const std::uint64_t read = row.at("bytes_read");
    const std::uint64_t written = row.at("bytes_written");
    if (is_steady_file(object) && read + written != 0) found[object] = {read, written};
  }
  CHECK(found == expected);
}

TEST_CASE("opreport --io names files, sockets and what was not found, with errors and callers") {
  NEEDS_EVENT("IO_TIME");
  const TempDir work;
  const std::string here = real_path(work.path()).value_or("");
  const Recorded session("--io " + build_workload(work, "io.c") + " kinds", work.path());
  const auto ports = truths_of(session.operf.out);
  const auto rows = io_rows(session);
  const std::string text = session.report("--io -t 0");
  INFO(text);
  const auto of_socket = [&](const char* protocol, const char* name, const char* side = "") {
    return io_figures(rows.at(fmt::format("{}:127.0.0.1:{}{}", protocol, ports.at(name), side)));
  };

  CHECK(io_figures(rows.at(here + "/folder/data")) == "5 1500 1023 null");
  CHECK(io_figures(rows.at(here + "/copy")) == R"(3 0 500 "EBADF 1")");
  CHECK(io_figures(rows.at(here + "/absent.conf")) == R"(3 0 0 "ENOENT 3")");
  CHECK(io_figures(rows.at(here + "/elsewhere")) == R"(1 0 0 "ENOENT 1")");
  CHECK(of_socket("tcp", "tcp") == "2 0 77 null");
  CHECK(of_socket("tcp", "refused") == R"(1 0 0 "ECONNREFUSED 1")");
  CHECK(of_socket("udp", "udp") == "2 0 42 null");
  CHECK(of_socket("udp", "udp", " (local)") == "1 42 0 null");
  CHECK(io_figures(rows.at("unix:local.sock")) == "2 0 9 null");
  CHECK_THAT(rows.at(here + "/absent.conf").at("callers"), Catch::Contains("look_for_settings"));
  CHECK_THAT(text, Catch::Contains("/absent.conf  (ENOENT 3)"));
  CHECK(session.folded("event:IO_WRITTEN").through("save") == 1009);
  CHECK(session.report("--io --format=csv -t 100") ==
        output_of("opreport --io --format=csv --session-dir=" + session.path() + " | sed -n 1p"));
}

TEST_CASE("opreport --io loses no call, byte or name when they come as fast as they can",
          "[serial]") {
  NEEDS_EVENT("IO_TIME");
  const TempDir work;
  const std::string program = build_workload(work, "io.c");
  const std::string output = real_path(work.path()).value_or("") + "/output";
  CHECK(
      io_figures(io_rows(Recorded("--io " + program + " small 100000", work.path())).at(output)) ==
      "100001 0 300000 null");

  const Recorded session("--io " + program + " names 70000", work.path());
  const nlohmann::json report = session.json("event:IO_TIME --group-by=object");
  CHECK(sum_of(report, "samples", {{"object", output}}) == 3);
  CHECK(sum_of(report, "samples", {{"object", "[unknown]"}}) == 0);
  CHECK(sum_of(report, "samples", {}) > 70000);
}

TEST_CASE("calls on many files are shared among their callers, and no file gets a wrong one",
          "[serial]") {
  NEEDS_EVENT("IO_TIME");
  const TempDir work;
  const std::string program = build_workload(work, "io.c");
  const Recorded session("--io " + program + " mixed 60000", work.path());
  const Folded profile = session.folded("event:IO_TIME");
  const auto once = static_cast<double>(profile.through("look_once"));
  const auto thrice = static_cast<double>(profile.through("look_thrice"));
  const auto again = static_cast<double>(profile.through("look_again"));
  CHECK(once + thrice + again > 0.7 * static_cast<double>(profile.total()));
  CHECK(once / (once + thrice) == Approx(0.25).margin(0.15));

  const Folded of_one = session.folded("event:IO_TIME label:object=*/again-0");
  CHECK(again == Approx(of_one.total()).epsilon(0.25));
  const Folded of_once = session.folded("event:IO_TIME label:object=*/once-*");
  CHECK(of_once.through("look_once") > 0);
  CHECK(of_once.through("look_thrice") == 0);
  for (const auto& [object, row] : io_rows(session)) {
    if (object.find("/once-") == std::string::npos) continue;
    REQUIRE_THAT(row.at("callers"), !Catch::Contains("look_thrice"));
  }
}

}  // namespace
}  // namespace oprof::test
