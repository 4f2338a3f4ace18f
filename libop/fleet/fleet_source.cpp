#include "libop/fleet/fleet_source.h"

#include <fmt/format.h>

#include <set>

#include "libop/base/command_line.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_loader.h"
#include "libop/fleet/roster.h"
#include "libop/fleet/tables.h"
#include "libop/fleet/upkeep.h"
#include "libop/image/debuginfo/improve_names.h"
#include "libop/present/hosts.h"
#include "libop/query/event_coverage.h"
#include "libop/query/loading.h"
#include "libop/query/selection.h"
#include "libop/store/chunk.h"

namespace oprof {
namespace {

constexpr Nanoseconds kQueryPatience = 10 * kMinute;

class FleetSource final : public ProfileSource {
 public:
  FleetSource(Specification specification, const ReadOptions& options)
      : ProfileSource(std::move(specification)),
        search_{{}, options.image_paths, options.root},
        server_(options.fleet, kQueryPatience) {
    try {
      check_tables(server_);
    } catch (const MissingTable& error) {
      throw EmptyResult(
          fmt::format("No sample found: {} has no fleet in the database {}", server_.url(),
                      server_.database()),
          "send samples with opship, or name another --database\n" + std::string(error.what()));
    }
  }

  [[nodiscard]] Separation separation() const override {
    return checked([&] {
      const Roster roster(server_, Criteria(specification_), specification_.time);
      return roster.separation();
    });
  }

  [[nodiscard]] TimeRange stored_range() const override {
    const Upkeep upkeep = Upkeep::read(server_);
    const TimeRange time = upkeep.answerable(in_whole_ticks(specification_.time));
    Where where = upkeep.rows_of(time);
    if (!specification_.hosts.empty() || !specification_.labels.empty())
      where = checked([&] {
                return Roster(server_, Criteria(specification_), time);
              }).with_origins(where);
    TimeRange stored;
    server_.select(
        fmt::format("SELECT min({0}), max({0} + duration) FROM {1} WHERE kind = 0 AND {2} AND "
                    "{0} < {3} AND {0} + duration > {4}",
                    kRowTime, server_.table("samples"), where.sql(), time.end, time.begin),
        where, [&](AnswerRow& row) {
          stored = {static_cast<WallTime>(row.number()), static_cast<WallTime>(row.number())};
        });
    return stored.empty() ? TimeRange{} : stored.within(time);
  }

  [[nodiscard]] Profile load(const Detail& detail, TimeRange time) const override {
    if ((detail.memory || detail.tunables) && detail.may_lack_counts && !detail.stacks) {
      throw Error("a fleet has counts and stacks, but no resident memory or tunables",
                  "ask the host itself, without --fleet");
    }
    constexpr int kMostAttempts = 5;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      std::optional<Profile> profile = checked(
          [&] { return load_from_fleet(server_, specification_, detail, in_whole_ticks(time)); });
      if (!profile) continue;
      if (!is_an_answer(*profile, detail)) {
        if (!detail.only_with.empty()) return load(with_more_time(detail), time);
        throw checked([&] { return explain_emptiness(*profile); });
      }
      for (const std::string& warning : improve_names(*profile, search_))
        add_notice(profile->notices, warning);
      return std::move(*profile);
    }
    throw Error("the samples of that time keep being replaced", "try again");
  }

 private:
  template <typename Read>
  std::invoke_result_t<Read> checked(Read read) const {
    try {
      return read();
    } catch (const BadChunk& bad) {
      throw Error(fmt::format("{} holds a row that cannot be read: {}", server_.url(), bad.what()),
                  "upgrade oprof, or choose other hosts or another time");
    }
  }

  [[nodiscard]] EmptyResult explain_emptiness(const Profile& profile) const {
    std::set<std::string> hosts;
    std::set<std::string> labels;
    for (const KnownOrigin& origin : read_origins(server_, {}, TimeRange::always())) {
      hosts.insert(origin.recording.host.name);
      for (const Label& label : origin.recording.host.labels)
        labels.insert(fmt::format("{}={}", label.key, label.text));
    }
    std::vector<std::string> lines = profile.notices;
    if (!specification_.words.empty())
      lines.insert(lines.begin(), "nothing matches " + join(specification_.words, " "));
    lines.push_back(hosts.empty() ? "no host has shipped any; see opship(1)"
                                  : "hosts: " + some_of({hosts.begin(), hosts.end()}));
    if (!labels.empty()) lines.push_back("labels: " + some_of({labels.begin(), labels.end()}));
    for (std::string& line : lines) line = printable(line);
    return EmptyResult("No sample found in the fleet at " + server_.url(), join(lines, "\n"));
  }

  ImageSearch search_;
  mutable ClickHouse server_;
};

}  // namespace

void add_access_options(CommandLine& command_line, FleetAccess& access) {
  command_line.option("credentials", 0, "FILE", "the fleet's USER= and PASSWORD=, a line each",
                      access.credentials_file);
  command_line.option("ca-file", 0, "FILE", "trust this authority for the fleet's certificate",
                      access.ca_file);
  command_line.option("database", 0, "NAME", "the fleet's database (oprof)", access.database);
}

void add_fleet_options(CommandLine& command_line, ReadOptions& options) {
  command_line.option("fleet", 0, "URL", "read what opship has sent to this ClickHouse",
                      [&options](const std::string& url) {
                        if (url.empty()) throw Error("--fleet needs a URL");
                        options.fleet.url = url;
                      });
  add_access_options(command_line, options.fleet);
}

std::unique_ptr<ProfileSource> open_source(Specification specification,
                                           const ReadOptions& options) {
  if (options.fleet.url.empty())
    return std::make_unique<SessionSource>(open_profiles(std::move(specification), options));
  if (options.directory.history || !options.directory.session_dir.empty() ||
      !specification.archives.empty() || !specification.sessions.empty()) {
    throw Error("--fleet is a source of its own, and has no sessions or archives",
                "leave out --session-dir, --history, session: and archive:");
  }
  return std::make_unique<FleetSource>(std::move(specification), options);
}

}  // namespace oprof
