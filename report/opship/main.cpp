#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/model/cgroup_labels.h"
#include "libop/query/criteria.h"
#include "libop/query/inputs.h"
#include "report/opship/ageing.h"
#include "report/opship/shipper.h"

namespace oprof {
namespace {

constexpr Nanoseconds kShippingPatience = 2 * kMinute;
constexpr Nanoseconds kAgeingPatience = kHour;

struct ShipArguments {
  FleetAccess access;
  std::string cluster;
  DirectoryChoice directory;
  Specification specification;
  ShipOptions shipping;
  FleetAges ages;
  bool once = false;

  [[nodiscard]] bool has_ages() const { return ages.roll_up || ages.expire; }
  [[nodiscard]] bool ships() const {
    return !has_ages() || directory.history || !directory.session_dir.empty() ||
           !specification.words.empty();
  }
};

void add_host_label(const std::string& text, Labels& labels) {
  const std::size_t equals = text.find('=');
  const std::string_view key = trim(std::string_view(text).substr(0, equals));
  const std::string_view value =
      equals == std::string::npos ? "" : trim(std::string_view(text).substr(equals + 1));
  const auto refuse = [&](const char* fix) {
    return Error(fmt::format("--label does not take \"{}\"", text), fix);
  };
  if (key.empty() || value.empty()) throw refuse("write KEY=VALUE, as in --label=role=web");
  if (key == kContainerKey || key == kPodKey)
    throw refuse("cgroups give that one: choose another key");
  if (key.find(',') != std::string::npos) throw refuse("a key holds no comma");
  if (find_label(labels, key) != nullptr) throw refuse("a host has one value for each key");
  labels.emplace(std::ranges::upper_bound(labels, key, {}, &Label::key), key, value);
}

Nanoseconds duration_of(const char* option, const std::string& text, Nanoseconds least) {
  const std::optional<Nanoseconds> duration = parse_duration(text);
  if (duration && *duration >= least) return *duration;
  throw Error(fmt::format("{} does not take \"{}\"", option, text),
              fmt::format("give a time of {} or more, such as 30s or 7d", format_duration(least)));
}

void check_arguments(const ShipArguments& arguments) {
  if (arguments.access.url.empty())
    throw Error("no server is named", "add --to=URL, as in --to=https://clickhouse.example:8443");
  if (!arguments.cluster.empty()) check_sql_name("--cluster", arguments.cluster);
  if (!narrowing_words(arguments.specification).empty() || !arguments.specification.hosts.empty()) {
    throw Error("opship sends all samples of a time, so that no part passes for the whole",
                "use only session:, archive:, since: and until:");
  }
  if (arguments.shipping.interval > kHour) throw Error("--interval may be an hour at most");
}

std::optional<ShipArguments> parse_ship_arguments(int argc, const char* const* argv) {
  using Text = const std::string&;
  ShipArguments to;
  CommandLine line(
      {.name = "opship",
       .operands = "--to=URL [session:NAME | archive:PATH] [since:TIME]",
       .summary =
           "Sends a session's samples to ClickHouse, each once, and follows its new commits.\n"
           "Read them with opreport --fleet=URL.",
       .examples = "opship --history --to=https://clickhouse.example:8443 --label=role=web\n"
                   "opship --once --session-dir=oprofile_data --to=http://localhost:8123\n"
                   "opship --to=http://localhost:8123 --roll-up=7d --max-age=90d\n"});
  line.heading("What to send");
  line.option("session-dir", 0, "DIR", "the session directory to read", to.directory.session_dir);
  line.flag("history", 0, "read the always-on service's directory", to.directory.history);
  line.option("label", 0, "KEY=VALUE", "a label of this host; repeatable",
              [&](Text text) { add_host_label(text, to.shipping.labels); });
  line.option("host", 0, "NAME", "this host's name, in place of the recorded one",
              to.shipping.host);
  line.flag("command-lines", 0, "also send command lines, which may hold secrets",
            to.shipping.command_lines);
  line.flag("once", 0, "send what is there, and end", to.once);
  line.option("interval", 0, "TIME", "time between batches (10s)",
              [&](Text text) { to.shipping.interval = duration_of("--interval", text, kTick); });
  line.heading("Where to");
  line.option("to", 0, "URL", "ClickHouse's HTTP interface", to.access.url);
  add_access_options(line, to.access);
  line.option("cluster", 0, "NAME", "create the tables on this cluster's shards and replicas",
              to.cluster);
  line.heading("The whole fleet's old samples (give these to one opship)");
  line.option("roll-up", 0, "AGE", "sum older days by the hour",
              [&](Text text) { to.ages.roll_up = duration_of("--roll-up", text, 0); });
  line.option("max-age", 0, "AGE", "remove older days",
              [&](Text text) { to.ages.expire = duration_of("--max-age", text, kDay); });
  const auto words = line.parse(argc, argv);
  if (!words) return std::nullopt;
  to.specification = parse_specification(*words);
  to.shipping.time = to.specification.time;
  to.once |= !to.specification.archives.empty();
  to.shipping.follow = !to.once;
  check_arguments(to);
  return to;
}

// Between a half and all of `time`, so that hosts which start together drift apart.
void pause_about(Nanoseconds time) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(time - random_word() % (time / 2)));
}

class ShipService {
 public:
  explicit ShipService(const ShipArguments& arguments)
      : arguments_(arguments), shipper_(server_, arguments.shipping) {}

  int run_once() {
    constexpr int kMostFailures = 7;  // In a row, with no progress between them.
    for (int failures = 0;;) {
      const WallTime before = shipper_.reached();
      try {
        if (work()) break;
      } catch (const FleetUnavailable&) {
        if (shipper_.reached() != before) failures = 0;
        if (++failures == kMostFailures) throw;
        pause_about((50 * kMillisecond) << failures);
      }
    }
    if (arguments_.ships()) {
      note(!shipper_.has_sent() ? "Nothing to send: the fleet has all that it can take from here."
                                : fmt::format("Sent to {}, which now has the samples up to {}.",
                                              server_.url(), format_time(shipper_.reached())));
    }
    return shipper_.left_some_out() ? kExitDamaged : 0;
  }

  [[noreturn]] void follow() {
    const Nanoseconds interval = arguments_.shipping.interval;
    Nanoseconds pause = interval;
    for (std::string trouble;; pause_about(pause)) {
      try {
        work();
        if (!std::exchange(trouble, {}).empty()) note("The server takes samples again.");
        pause = interval;
      } catch (const FleetUnavailable& error) {
        if (trouble.empty()) warn(error.describe() + "; the samples wait here meanwhile");
        pause = trouble.empty() ? std::min(interval, kSecond) : std::min(2 * pause, 3 * interval);
        trouble = error.what();
      }
    }
  }

 private:
  // False if it should be done again.
  bool work() {
    if (!cluster_) cluster_ = migrate_tables(server_, arguments_.cluster);
    if (!shipper_.ship()) return false;
    if (arguments_.has_ages() && monotonic_now() >= next_ageing_) {
      if (!arguments_.once) next_ageing_ = monotonic_now() + kHour;
      ClickHouse patient(arguments_.access, kAgeingPatience);
      // What a replica that is behind has not seen would be dropped unsummed.
      patient.set("max_replica_delay_for_distributed_queries", "1");
      patient.set("fallback_to_stale_replicas_for_distributed_queries", "0");
      age_fleet(patient, cluster_.value_or(""), arguments_.ages);
    }
    return true;
  }

  const ShipArguments& arguments_;
  ClickHouse server_{arguments_.access, kShippingPatience};
  Shipper shipper_;
  std::optional<std::string> cluster_;  // Known once the tables are there.
  Nanoseconds next_ageing_ = 0;
};

void warn_of_exposure(const FleetAccess& access) {
  if (access.credentials_file.empty()) return;
  if (readers_of(access.credentials_file) == Readers::kAnyone)
    warn("every user may read " + access.credentials_file + ": chmod 600 it");
  const std::string url = to_lower(access.url);
  if (url.starts_with("http://") && !url.starts_with("http://127.") &&
      !url.starts_with("http://localhost") && !url.starts_with("http://[::1]")) {
    warn("the password crosses the network in the clear: use https://");
  }
}

int run_opship(ShipArguments arguments) {
  std::optional<Inputs> inputs;  // It owns what an archive is unpacked to.
  if (arguments.ships()) {
    inputs.emplace(arguments.specification, SourceOptions{arguments.directory});
    arguments.shipping.profiles = inputs->profiles();
    const std::string& directory = inputs->session_directory();
    if (arguments.once && !ask_for_dump(directory))
      warn("the daemon did not dump when asked, so its last few seconds are left for next time");
    if (inputs->files(arguments.shipping.time).empty()) {
      if (arguments.once) {
        throw Error("No sample found in " + directory,
                    "record with operf or opcontrol --start, or name another --session-dir");
      }
      note("Waiting for samples in " + directory + ".");
    }
  }
  ShipService service(arguments);
  warn_of_exposure(arguments.access);
  if (arguments.once) return service.run_once();
  // It may end at any moment, so this is the normal way to stop it.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { ::_exit(0); });
  service.follow();
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("opship", [&] {
    auto arguments = oprof::parse_ship_arguments(argc, argv);
    return arguments ? oprof::run_opship(std::move(*arguments)) : 0;
  });
}
