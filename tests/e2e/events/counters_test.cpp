#include "events/counters.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "events/open.h"
#include "libop/base/text.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

bool can_sample(const std::string& event) {
  return may_profile_kernel() &&
         !Counters({}, /*sampling=*/true).generic(*find_generic_event(event)).encodings.empty();
}

double weight_on_marked_line(const nlohmann::json& report, const std::string& mark) {
  const std::string source = source_path("tests/workloads/matrix.c");
  const int line = std::stoi(output_of(fmt::format("grep -n '// {}' {}", mark, quote(source))));
  double weight = 0;
  for (const auto& row : report.at("rows")) {
    if (row.value("line", 0) == line && base_name(row.value("file", "")) == "matrix.c") {
      weight += row.at("weight").get<double>();
    }
  }
  return weight;
}

TEST_CASE("walking a matrix by columns misses the cache many times as often as by rows") {
  SKIP_UNLESS(can_sample("L1-dcache-load-misses"), "this machine has no counter for cache misses");
  const TempDir directory;
  const Recorded session("-e DATA_CACHE_MISSES:100003:0:0:1 " +
                         build_workload(directory, "matrix.c"));
  const nlohmann::json report = session.json("--lines");
  const double by_columns = weight_on_marked_line(report, "COLUMNS");
  CHECK(by_columns > 0);
  CHECK(by_columns > 4 * weight_on_marked_line(report, "ROWS"));  // 16 ints share a cache line.
}

TEST_CASE("without counters, a hardware event is sampled and labelled as TIMER") {
  SKIP_UNLESS(may_profile_kernel() && !can_sample("cycles"), "it needs a machine without counters");
  const TempDir directory;
  const std::string work = build_workload(directory, "stacks.c") + " chain 0.1";
  const Recorded session("-e L2_CACHE_MISS:500 " + work);
  CHECK_THAT(session.operf.err, Catch::Contains("cannot sample L2_CACHE_MISS"));
  CHECK(session.json()["columns"][0]["event"] == "TIMER");
  CHECK_THAT(session.report(), Catch::Contains("L2_CACHE_MISS"));
  CHECK(run("operf --strict-events -e L2_CACHE_MISS:500 " + work, directory.path()).status == 1);
}

}  // namespace
}  // namespace oprof::test
