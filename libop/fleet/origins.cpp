#include "libop/fleet/origins.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/fleet/names.h"
#include "libop/fleet/tables.h"
#include "libop/store/row_codec.h"
#include "libop/store/schema.h"

namespace oprof {
namespace {

// A host that has been silent for longer is taken to have left the fleet.
constexpr Nanoseconds kLongestSilence = 7 * kDay;

std::string pack_host_labels(const Labels& labels) {
  ColumnWriter column;
  for (const Label& label : labels) {
    column.text(label.key);
    column.text(label.text);
  }
  return std::string(column.bytes());
}

std::string pack_origin(const Origin& origin) {
  ColumnWriter column;
  column.text(pack_host_labels(origin.recording.host.labels));
  put_field(column, origin.interval);
  std::apply([&](const auto&... field) { (put_field(column, field), ...); },
             recording_fields(origin.recording));
  return std::string(column.bytes());
}

void unpack_origin(std::string_view packed, Origin& origin) {
  ColumnReader column(bytes_of(packed));
  for (ColumnReader labels(bytes_of(column.text())); !labels.at_end();) {
    const std::string_view key = labels.text();
    origin.recording.host.labels.emplace_back(key, labels.text());
  }
  get_field(column, origin.interval);
  origin.interval = std::clamp<Nanoseconds>(origin.interval, 0, kDay);
  std::apply([&](auto&... field) { (get_field(column, field), ...); },
             recording_fields(origin.recording));
}

}  // namespace

std::uint64_t Origin::id() const { return hash_of_content(pack_origin(*this)); }

std::uint64_t Origin::recording_id() const { return hash_of_content(recording.id); }

std::uint64_t Origin::labels_id() const {
  return hash_of_content(pack_host_labels(recording.host.labels));
}

void Origin::write(ClickHouse& server, WallTime since) const {
  BlockWriter row;
  row.set("period", period_of(since)).set("host", recording.host.name).set("id", id());
  row.set("since", static_cast<std::uint64_t>(since)).set("data", pack_origin(*this)).end_row();
  server.insert("origins", row);
}

std::vector<KnownOrigin> read_origins(ClickHouse& server, const std::vector<std::string>& hosts,
                                      TimeRange time) {
  const WallTime earliest = std::max<WallTime>(time.begin - kLongestSilence, 0);
  Where where;
  where.add(fmt::format("period >= {} AND since >= {} AND since < {}", period_of(earliest),
                        earliest, time.end));
  const auto is_glob = [](const std::string& name) {
    return name.find_first_of("*?[\\") != std::string::npos;
  };
  if (!hosts.empty() && std::ranges::none_of(hosts, is_glob))
    where.add(where.among_texts("host", hosts));
  std::vector<KnownOrigin> origins;
  server.select(fmt::format("SELECT id, max(since), any(data) FROM {} WHERE {} GROUP BY id "
                            "ORDER BY max(since), id",
                            server.table("origins"), where.sql()),
                where, [&](AnswerRow& row) {
                  KnownOrigin& origin = origins.emplace_back();
                  origin.stored_id = row.number();
                  origin.since = static_cast<WallTime>(row.number());
                  unpack_origin(row.text(), origin);
                });
  return origins;
}

}  // namespace oprof
