// The commands on a made-up big.LITTLE machine: a sysfs tree in a mount namespace of the test's
// own, and a preloaded perf_event_open.
#include <fmt/format.h>
#include <sched.h>

#include <nlohmann/json.hpp>

#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

std::vector<int> usable_cpus() {
  cpu_set_t set;
  ::sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

class TwoClusters {
 public:
  explicit TwoClusters(int paranoid = 2) {
    output_of(
        "mv " + build_workload(work_, "two-clusters.c", "-DKERNEL -shared -fPIC") + " kernel.so",
        work_.path());
    build_workload(work_, "two-clusters.c");
    add_cluster("pmus/armv8_cortex_a55/", 108, cpus_.front());
    add_cluster("pmus/armv8_cortex_a76/", 109, cpus_.back());
    work_.write("pmus/armv8_cortex_a76/events/remote_access", "event=0x0031\n");
    work_.write("paranoid", std::to_string(paranoid));
  }

  [[nodiscard]] Outcome run_there(const std::string& command) const {
    const std::string script = fmt::format(
        "mount --bind pmus /sys/bus/event_source/devices && "
        "mount --bind paranoid /proc/sys/kernel/perf_event_paranoid && "
        "LITTLE={} BIG={} LD_PRELOAD=$PWD/kernel.so {}",
        cpus_.front(), cpus_.back(), command);
    return run("unshare --mount sh -c " + quote(script), work_.path());
  }

 private:
  void add_cluster(const std::string& pmu, int type, int cpu) {
    work_.write(pmu + "type", std::to_string(type));
    work_.write(pmu + "cpus", std::to_string(cpu));
    work_.write(pmu + "format/event", "config:0-15\n");
  }

  TempDir work_;
  std::vector<int> cpus_ = usable_cpus();
};

#define NEEDS_TWO_CLUSTERS()                                                        \
  NEEDS_ROOT();                                                                     \
  NEEDS_SYSFS();                                                                    \
  SKIP_UNLESS(usable_cpus().size() >= 2 && run("unshare --mount true").status == 0, \
              "it needs two CPUs and a mount namespace")

TEST_CASE("ocount counts on both clusters, and does not scale what only one has") {
  NEEDS_TWO_CLUSTERS();
  const Outcome outcome =
      TwoClusters().run_there("ocount --json -e instructions,remote_access,faults ./two-clusters");
  INFO(outcome.err);
  const nlohmann::json counts = nlohmann::json::parse(outcome.out).at("counts");
  const double faults = counts.at(2).at("count");
  CHECK(faults >= 12000);
  CHECK(counts.at(0).at("count").get<double>() == Approx(faults).margin(500));
  CHECK(counts.at(1).at("count").get<double>() == Approx(9000).margin(500));
  for (const auto& count : counts) CHECK(count.at("percent_counted") == 100);
}

TEST_CASE("Arm's counters are not passed off as precise") {
  NEEDS_TWO_CLUSTERS();
  const Outcome outcome = TwoClusters().run_there("ophelp --encode cycles:pp");
  CHECK_THAT(outcome.out, Catch::Contains("precise=0") && !Catch::Contains("precise=2"));
  CHECK_THAT(outcome.err, Catch::Contains("precision 0, not 2"));
}

TEST_CASE("CAP_PERFMON is advised only where it is enough") {
  NEEDS_TWO_CLUSTERS();
  const int paranoid = GENERATE(2, 3, 4);
  const std::string advice =
      TwoClusters(paranoid).run_there("REFUSE=1 ocount -s -e faults true").err;
  CHECK_THAT(advice, Catch::Contains(paranoid == 2 ? "CAP_PERFMON" : "CAP_SYS_ADMIN") &&
                         !Catch::Contains(paranoid == 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON"));
}

}  // namespace
}  // namespace oprof::test
