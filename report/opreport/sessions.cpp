#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

void write_session_records(const std::vector<StoredProfile>& sessions, const ReportOptions& options,
                           ReportOutput& out) {
  RecordWriter writer(options, out, "sessions", [](JsonWriter&) {});
  for (const StoredProfile& session : sessions) {
    ReportRecord record;
    record.add("name", session.name);
    if (session.range.empty()) {
      record.add("begin").add("end");
    } else {
      record.time("begin", session.range.begin).time("end", session.range.end);
    }
    writer.write(
        record.number("samples", session.samples)
            .number("bytes", session.bytes)
            .add("events", join(session.events, ","))
            .add("hosts", join(session.hosts, ","))
            .add("command", session.command)
            .add("damage", session.damage.empty() ? ReportRecord::Value() : session.damage));
  }
  writer.finish();
}

std::string session_contents(const StoredProfile& session) {
  if (!session.damage.empty()) return "unreadable: " + session.damage;
  std::string text = join(session.events, ",");
  if (session.hosts.size() > 1) text += " on " + join(session.hosts, ",");
  return session.command.empty() ? text : text + " of " + session.command;
}

}  // namespace

void write_sessions(const std::vector<StoredProfile>& sessions, const ReportOptions& options,
                    ReportOutput& out) {
  if (options.writes_records()) return write_session_records(sessions, options, out);
  std::size_t width = std::string_view("session").size();
  for (const StoredProfile& session : sessions) width = std::max(width, session.name.size());
  const auto row = [&](const std::string& name, const std::string& from, const std::string& to,
                       const std::string& samples, const std::string& size,
                       const std::string& rest) {
    out.line(fmt::format("{:<{}}  {:<21}  {:<21} {:>11} {:>10}  {}", printable(name), width, from,
                         to, samples, size, printable(rest)));
  };
  if (options.header) row("session", "from", "to", "samples", "size", "events");
  for (const StoredProfile& session : sessions) {
    const bool timed = !session.range.empty();
    row(session.name, timed ? format_time(session.range.begin) : "-",
        timed ? format_time(session.range.end) : "-", std::to_string(session.samples),
        format_size(session.bytes), session_contents(session));
  }
}

}  // namespace oprof
