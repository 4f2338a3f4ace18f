#include "libop/fleet/tables.h"

#include <fmt/format.h>

#include <iterator>

namespace oprof {
namespace {

struct NewTable {
  const char* name;
  const char* columns;
  const char* engine;
  const char* layout;
  const char* sharded_by;
};

// The version of a database is the number of these steps that it has had. They are never edited,
// and each can be repeated, so that several hosts may start at once, and be killed.
constexpr NewTable kMigrations[] = {
    {"migrations", "version UInt32, cluster String", "ReplacingMergeTree", "ORDER BY version",
     "version"},
    {"upkeep", "day UInt32, step UInt8, number UInt64", "ReplacingMergeTree",
     "ORDER BY (day, step, number)", "day"},
    {"names", "period UInt32, kind UInt8, id UInt64, data String", "ReplacingMergeTree",
     "PARTITION BY period ORDER BY (kind, id) SETTINGS index_granularity = 512", "id"},
    {"origins", "period UInt32, host String, id UInt64, since UInt64, data String",
     "ReplacingMergeTree",
     "PARTITION BY period ORDER BY (host, id, since) SETTINGS index_granularity = 512", "id"},
    // Sorted so that an hour of all hosts lies together, and in it each host, and each of its
    // threads. A granule is compressed alone, and ids that come again in a large one take a third
    // of their bytes. A recording stays in one shard, so that a block is not split.
    {"samples",
     "kind UInt8, hour UInt32, slot UInt8, tick UInt8, nanos UInt32, ticks UInt16, "
     "recording UInt64, "
     "attempt UInt32, generation UInt64, origin UInt64, host_labels UInt64, "
     "event_set UInt64, clock UInt8, "
     "samples UInt64, event UInt64, context UInt64, labels UInt64, cgroup UInt64, image UInt64, "
     "callers UInt64, leaf UInt64, pid UInt32, tid UInt32, started UInt64, cpu UInt32, "
     "weight UInt64, longest UInt64, duration UInt64, first_commit UInt64, last_commit UInt64, "
     "busy UInt64, idle UInt64, lossy UInt8, notices String, facts String, processes String",
     "MergeTree",
     "PARTITION BY (intDiv(hour, 24), generation) "
     "ORDER BY (kind, hour, recording, event, cgroup, context, tid, image, callers, leaf, slot) "
     "SETTINGS index_granularity = 131072",
     "recording"},
};
constexpr std::uint32_t kTablesVersion = std::size(kMigrations);

std::string on_cluster(const std::string& cluster) {
  return cluster.empty() ? "" : fmt::format(" ON CLUSTER `{}`", cluster);
}

void create_table(ClickHouse& server, const std::string& cluster, const NewTable& table) {
  const auto create = [&](const std::string& name, const std::string& engine) {
    server.execute(fmt::format("CREATE TABLE IF NOT EXISTS {}{} ({}) ENGINE = {}",
                               server.table(name), on_cluster(cluster), table.columns, engine));
  };
  if (cluster.empty()) return create(table.name, fmt::format("{} {}", table.engine, table.layout));
  const std::string local = fmt::format("{}_local", table.name);
  create(local, fmt::format("Replicated{}('/clickhouse/tables/{{shard}}/{}/{}', '{{replica}}') {}",
                            table.engine, server.database(), table.name, table.layout));
  create(table.name, fmt::format("Distributed('{}', '{}', '{}', {})", cluster, server.database(),
                                 local, table.sharded_by));
}

struct StoredVersion {
  std::uint64_t version = 0;
  std::string cluster;
};

StoredVersion read_version(ClickHouse& server) {
  StoredVersion stored;
  server.select(fmt::format("SELECT version, cluster FROM {} ORDER BY version DESC LIMIT 1",
                            server.table("migrations")),
                {}, [&](AnswerRow& row) {
                  stored = {row.number(), std::string(row.text())};
                });
  if (stored.version > kTablesVersion) {
    throw Error(fmt::format("the tables at {} are of version {}, and this oprof knows up to {}",
                            server.url(), stored.version, kTablesVersion),
                "upgrade oprof");
  }
  return stored;
}

}  // namespace

void SampleRow::add_to(BlockWriter& block) const {
  block.set("kind", kind).set("hour", static_cast<std::uint32_t>(time / kHour));
  block.set("slot", static_cast<std::uint8_t>(time % kHour / kTick / kTicksPerSlot));
  block.set("tick", static_cast<std::uint8_t>(time / kTick % kTicksPerSlot));
  block.set("nanos", static_cast<std::uint32_t>(time % kTick)).set("ticks", ticks);
  block.set("recording", recording).set("attempt", attempt).set("generation", generation);
  block.set("origin", origin).set("host_labels", host_labels).set("clock", clock);
  block.set("event_set", event_set);
  block.set("samples", samples).set("event", event).set("context", context).set("labels", labels);
  block.set("cgroup", cgroup).set("image", image).set("callers", callers).set("leaf", leaf);
  block.set("pid", pid).set("tid", tid).set("started", started).set("cpu", cpu);
  block.set("weight", weight).set("longest", longest).set("duration", duration);
  block.set("first_commit", first_commit).set("last_commit", last_commit).set("busy", busy);
  block.set("idle", idle).set("lossy", lossy).set("notices", notices).set("facts", facts);
  block.set("processes", processes).end_row();
}

std::string in_hours_of(TimeRange time) {
  return fmt::format("hour >= {} AND hour <= {}", time.begin / kHour, (time.end - 1) / kHour);
}

std::string migrate_tables(ClickHouse& server, const std::string& cluster) {
  StoredVersion stored;
  try {
    stored = read_version(server);
  } catch (const MissingTable&) {
    stored = {};
  }
  if (stored.version == 0) stored.cluster = cluster;
  if (!cluster.empty() && cluster != stored.cluster) {
    throw Error(fmt::format("the database {} was made {}", server.database(),
                            stored.cluster.empty() ? "without --cluster"
                                                   : "with --cluster=" + stored.cluster),
                "leave --cluster out, or name a new --database");
  }
  if (!stored.cluster.empty()) check_sql_name("--cluster", stored.cluster);
  if (stored.version == kTablesVersion) return stored.cluster;

  server.execute(fmt::format("CREATE DATABASE IF NOT EXISTS `{}`{}", server.database(),
                             on_cluster(stored.cluster)));
  for (std::uint64_t step = stored.version; step < kTablesVersion; ++step)
    create_table(server, stored.cluster, kMigrations[step]);
  BlockWriter done;
  done.set("version", kTablesVersion).set("cluster", stored.cluster).end_row();
  server.insert("migrations", done);
  // Some other server may have said yes to all of that. A replica may not know of it yet.
  if (stored.cluster.empty()) check_tables(server);
  return stored.cluster;
}

void check_tables(ClickHouse& server) {
  if (read_version(server).version == kTablesVersion) return;
  throw MissingTable("the tables at " + server.url() + " are unfinished, or of an older version",
                     "run opship of this version once");
}

void drop_partition(ClickHouse& server, const std::string& cluster, const std::string& table,
                    const std::string& partition) {
  server.execute(fmt::format("ALTER TABLE {}{} DROP PARTITION {}",
                             server.table(cluster.empty() ? table : table + "_local"),
                             on_cluster(cluster), partition));
}

}  // namespace oprof
