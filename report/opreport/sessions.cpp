#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "report/opreport/records.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

std::string damage_text(const StoredProfile& session) {
  std::vector<std::string> files;
  files.reserve(session.damage.size());
  for (const Damage& file : session.damage) files.push_back(file.cause);
  return join(files, "; ");
}

void write_session_records(const std::vector<StoredProfile>& sessions,
                           const std::vector<Damage>& damage, const ReportOptions& options,
                           ReportOutput& out) {
  RecordWriter writer(options, out, "sessions",
                      [&](JsonWriter& json) { describe_damage(damage, json); });
  for (const StoredProfile& session : sessions) {
    ReportRecord record;
    record.add("name", session.name);
    if (session.range.empty()) {
      record.add("begin").add("end");
    } else {
      record.time("begin", session.range.begin).time("end", session.range.end);
    }
    writer.write(record.number("samples", session.samples)
                     .number("bytes", session.bytes)
                     .add("events", join(session.events, ","))
                     .add("hosts", join(session.hosts, ","))
                     .add("command", session.command)
                     .text("damage", damage_text(session)));
  }
  writer.finish();
}

std::string session_contents(const StoredProfile& session) {
  std::string text = join(session.events, ",");
  if (session.hosts.size() > 1) text += " on " + join(session.hosts, ",");
  if (!session.command.empty()) text += " of " + session.command;
  if (session.damage.empty()) return text;
  return text.empty() ? "unreadable: " + damage_text(session) : text + " (partly damaged)";
}

}  // namespace

void write_sessions(const std::vector<StoredProfile>& sessions, const std::vector<Damage>& damage,
                    const ReportOptions& options, ReportOutput& out) {
  if (options.writes_records()) return write_session_records(sessions, damage, options, out);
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

// It reads no profile, so the command calls write_sessions() itself.
const View kSessionsView = {.name = "list-sessions", .help = "the profiles that are stored"};

}  // namespace oprof
