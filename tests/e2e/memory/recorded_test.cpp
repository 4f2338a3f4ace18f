// Resident memory, kills for lack of it, and tunables, as they are read from the kernel.
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <nlohmann/json.hpp>

#include "daemon/collector/tunables.h"
#include "daemon/tasks/resident_memory.h"
#include "libop/base/text.h"
#include "tests/e2e/support/limited_cgroup.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

constexpr double kMebibyte = 1 << 20;
// A dump waits for the names of what was sampled, which takes long on a busy machine.
constexpr const char* kFewBinaries = "--start --event=TIMER:10Hz";

std::map<std::string, std::string> values_of(const std::vector<Tunable>& tunables) {
  std::map<std::string, std::string> values;
  for (const Tunable& tunable : tunables) values[tunable.name] = tunable.value;
  return values;
}

TEST_CASE("operf keeps a command's resident memory, its peak and the kernel's settings") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string grows = build_workload(directory, "grows.c");
  const TestSession session;
  const Outcome operf = run(session.command(
      "operf", "sh -c " + quote(fmt::format("(echo; sleep 1.5; echo) | {} 40", grows))));
  REQUIRE(operf.status == 0);
  const nlohmann::json row = session.json("--memory " + grows)["rows"].at(0);
  CHECK(row["resident"].get<double>() == Approx(std::stod(operf.out)).margin(2 * kMebibyte));
  CHECK(row["growth"] == row["resident"]);
  CHECK(row["peak"].get<double>() == Approx(81 * kMebibyte).margin(2 * kMebibyte));
  CHECK(row["end"] > row["begin"]);
  CHECK(row["oom_killed"] == false);

  std::map<std::string, std::string> values;
  const nlohmann::json tunables = session.json("--tunables");
  for (const auto& tunable : tunables["rows"]) values[tunable["name"]] = tunable["value"];
  CHECK(values.at("vm.max_map_count") == trim(read_file("/proc/sys/vm/max_map_count")));
  CHECK(values.contains("boot.cmdline"));
  for (const char* name : {"kernel.random.uuid", "fs.file-nr", "kernel.cad_pid"}) {
    CHECK_FALSE(values.contains(name));
  }
}

TEST_CASE("the daemon tells who grew, and a kill for lack of memory from any other") {
  NEEDS_EVENT("OFF_CPU");
  const LimitedCgroup cgroup("memory.limit_in_bytes", "memory.max", "20M");
  SKIP_UNLESS(!cgroup.path.empty(), "it needs to make a memory cgroup");
  run("echo 0 | tee memory.swappiness memory.swap.max", cgroup.path);
  const TempDir directory;
  const std::string grows = build_workload(directory, "grows.c");
  Background old(fmt::format("mkfifo go; exec {} 70 <>go", grows), directory.path());
  const TestDaemon daemon(kFewBinaries);
  const auto row_of = [&](pid_t pid) {
    const Outcome report =
        run(daemon.command("opreport", fmt::format("--memory --format=json tgid:{}", pid)));
    return report.status == 0 ? nlohmann::json::parse(report.out)["rows"].at(0) : nlohmann::json();
  };
  REQUIRE(eventually([&] { return row_of(old.pid())["name"] == "grows"; }));
  const double before = static_cast<double>(wall_now()) / kSecond;
  output_of("echo >go", directory.path());
  REQUIRE(eventually([&] { return row_of(old.pid())["peak"] > 140 * kMebibyte; }));
  REQUIRE(eventually([&] { return row_of(old.pid())["resident"] < 75 * kMebibyte; }));
  CHECK(row_of(old.pid())["growth"].get<double>() == Approx(70 * kMebibyte).margin(2 * kMebibyte));
  CHECK(row_of(old.pid())["rise_end"] >= before);

  Background victim(fmt::format("echo $$ >{}/cgroup.procs; exec {} 100 <<<''", cgroup.path, grows));
  kill(old.pid(), SIGKILL);
  REQUIRE(victim.wait().status == 128 + SIGKILL);
  old.wait();
  REQUIRE(eventually([&] { return row_of(victim.pid())["oom_killed"] == true; }));
  CHECK(row_of(victim.pid())["name"] == "grows");
  CHECK(row_of(old.pid())["oom_killed"] == false);
  CHECK_THAT(daemon.report("--spikes"),
             Contains(fmt::format("grows ({}) was killed", victim.pid())));

  // A new profile starts with what has not changed.
  daemon.control("--reset");
  CHECK(eventually([&] { return row_of(getpid()).is_object(); }));
  CHECK_THAT(daemon.report("--tunables"), Contains("vm.max_map_count"));
}

TEST_CASE("memory is read within a budget, from a thread that is left, and only changes are kept") {
  const TempDir proc;
  const auto set = [&](const std::string& task, int resident, int swapped) {
    proc.write(task + "/status",
               fmt::format("Name:\tx\\nVmRSS: 1\nVmHWM:\t{0} kB\nVmRSS:\t  {0} kB\n"
                           "VmSwap:\t{1} kB\nThreads:\t2\n",
                           resident, swapped));
  };
  constexpr std::uint32_t kFirst = 5'000'000;  // No real process has such a pid.
  std::vector<ProcessNews> news;
  for (std::uint32_t pid = kFirst; pid < kFirst + 30; ++pid) {
    set(std::to_string(pid), 1000, 0);
    news.push_back({.pid = pid, .start = kSecond, .name = "x"});
  }
  ResidentMemory memory(10, Procfs(proc.path()));
  CHECK(memory.look(news, {}, kSecond).size() == 30);
  CHECK(memory.look(news, {}, 10 * kSecond).empty());

  ResidentMemory hurried(10, Procfs(proc.path()));
  hurried.look(news, {}, kMillisecond);
  for (const ProcessNews& one : news) set(std::to_string(one.pid), 400, 600);
  proc.write(fmt::format("{}/status", kFirst), "Name:\tx\nThreads:\t2\n");
  set(fmt::format("{}/task/{}", kFirst, kFirst + 99), 400, 600);
  std::size_t seen = 0;
  for (int second = 0; second < 4; ++second) {
    const std::vector<ProcessMemory> changes = hurried.look(news, {}, kSecond);
    CHECK(changes.size() <= 11);
    for (const ProcessMemory& process : changes) {
      CHECK(process.readings.back().resident == 400 << 10);
      CHECK(process.readings.back().swapped == 600 << 10);
    }
    seen += changes.size();
  }
  CHECK(seen == 30);
}

TEST_CASE("tunables leave out counters and secrets, and a write is noticed") {
  const TempDir root;
  root.write("proc/cmdline", "ro iscsi_password=\"a b\" iommu.passthrough=1 token=x quiet\n");
  root.write("proc/sys/vm/swappiness", "60\n");
  root.write("proc/sys/vm/private", "1\n");
  root.write("proc/sys/fs/file-nr", "1\t2\t3\n");
  root.write("proc/sys/net/core/netdev_rss_key", "12:34\n");
  root.write("proc/sys/net/ipv4/tcp_rmem", "4096\t131072\t6291456\n");
  root.write("proc/sys/net/ipv4/conf/eth0.1/forwarding", "0\n");
  root.write("proc/sys/net/ipv4/conf/veth12ab/forwarding", "0\n");
  root.write("sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n");
  root.write("sys/kernel/mm/transparent_hugepage/khugepaged/full_scans", "7\n");
  root.write("sys/devices/system/cpu/cpufreq/policy0/scaling_governor", "powersave\n");
  root.write("sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq", "800000\n");
  root.write("sys/devices/system/cpu/vulnerabilities/meltdown", "Mitigation: PTI\n");
  output_of("chmod -R a+r . && chmod 600 proc/sys/vm/private", root.path());

  using Values = std::map<std::string, std::string>;
  TunableReader reader(root.path());
  CHECK(values_of(reader.read_all()) ==
        Values{{"boot.cmdline", "ro iscsi_password=... iommu.passthrough=1 token=... quiet"},
               {"cpufreq.policy0.scaling_governor", "powersave"},
               {"net.ipv4.conf.eth0/1.forwarding", "0"},
               {"net.ipv4.tcp_rmem", "4096 131072 6291456"},
               {"transparent_hugepage.enabled", "madvise"},
               {"vm.swappiness", "60"},
               {"vulnerabilities.meltdown", "Mitigation: PTI"}});
  output_of("echo 10 >proc/sys/vm/swappiness", root.path());
  CHECK(values_of(reader.read_written()) == Values{{"vm.swappiness", "10"}});
  CHECK(reader.read_all().empty());
}

TEST_CASE("the daemon notes when a sysctl changed") {
  NEEDS_ROOT();
  // In a namespace of its own, the name is nobody else's.
  SKIP_UNLESS(run("unshare --uts sh -c 'echo a >/proc/sys/kernel/domainname'").status == 0,
              "it needs to write a sysctl in a namespace");
  const TestDaemon daemon("");
  const std::string script = fmt::format(
      "echo first >/proc/sys/kernel/domainname; {} >&2; {} >&2; date +%s.%N; "
      "echo second >/proc/sys/kernel/domainname",
      daemon.command("opcontrol", kFewBinaries), daemon.command("opcontrol", "--dump"));
  const double written = std::stod(output_of("unshare --uts sh -c " + quote(script)));
  nlohmann::json change;
  REQUIRE(eventually([&] {
    const nlohmann::json report = daemon.json("--tunables");
    for (const auto& one : report["changes"]) {
      if (one["name"] == "kernel.domainname") change = one;
    }
    return change.is_object();
  }));
  CHECK(change["previous_value"] == "first");
  CHECK(change["value"] == "second");
  CHECK(change["changed_at"] >= written - 0.002);
}

}  // namespace
}  // namespace oprof::test
