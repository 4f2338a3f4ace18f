#include "control/opcontrol/status.h"
#include "libop/base/json_writer.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

constexpr int kStatusSchemaVersion = 1;

double in_seconds(Nanoseconds time) {
  return static_cast<double>(time) / static_cast<double>(kSecond);
}

template <typename Value>
void nullable_field(JsonWriter& json, std::string_view name, bool present, const Value& value) {
  json.key(name);
  present ? json.value(value) : json.null();
}

void list_field(JsonWriter& json, std::string_view name, const std::vector<std::string>& items) {
  json.key(name).begin_array();
  for (const std::string& item : items) json.value(item);
  json.end_array();
}

void write_settings(JsonWriter& json, const Settings& settings) {
  json.key("settings").begin_object();
  list_field(json, "events", settings.events);
  json.field("callgraph", settings.stack_depth());
  list_field(json, "separate", separation_words(settings.separation));
  list_field(json, "images", settings.image_filter);
  nullable_field(json, "vmlinux", !settings.vmlinux.empty(), settings.vmlinux);
  json.field("idle", settings.idle);
  json.field("strict_events", settings.strict_events);
  json.field("cmdline", settings.command_lines);
  nullable_field(json, "max_size_bytes", settings.max_size.has_value(),
                 settings.max_size.value_or(0));
  nullable_field(json, "max_age_seconds", settings.max_age.has_value(),
                 settings.max_age.value_or(0) / kSecond);
  nullable_field(json, "max_overhead_percent", settings.max_overhead > 0, settings.max_overhead);
  nullable_field(json, "ring_budget_bytes", settings.ring_budget != 0, settings.ring_budget);
  nullable_field(json, "trace_seconds", settings.trace.on, in_seconds(settings.trace.window));
  json.field("trace_limit_bytes", settings.trace.limit);
  json.end_object();
}

void write_machine(JsonWriter& json, const SessionStatus& status) {
  json.key("machine").begin_object();
  json.field("kernel", status.kernel_release);
  json.field("cpus", status.online_cpus);
  json.field("hardware_counters", status.hardware_counters);
  json.field("default_event", status.default_event);
  nullable_field(json, "perf_event_paranoid", status.paranoid.has_value(),
                 status.paranoid.value_or(0));
  json.end_object();
}

void write_daemon(JsonWriter& json, const SessionStatus& status) {
  const DaemonStatus& daemon = *status.daemon;
  json.begin_object();
  json.field("pid", daemon.pid);
  json.field("started", in_seconds(daemon.started));
  nullable_field(json, "last_commit", daemon.last_commit != 0, in_seconds(daemon.last_commit));
  nullable_field(json, "storage_error", !daemon.storage_error.empty(), daemon.storage_error);
  json.field("samples", daemon.samples);
  json.field("unmapped_samples", daemon.unmapped_samples);
  json.field("truncated_stacks", daemon.truncated_stacks);
  json.field("lost_samples", daemon.lost_samples);
  json.key("losses").begin_array();
  for (const Loss& loss : daemon.losses) {
    json.begin_object().field("cause", describe(loss.cause).key).field("count", loss.count);
    json.end_object();
  }
  json.end_array();
  json.field("cpu_seconds", in_seconds(daemon.cpu_time));
  json.field("overhead_percent", daemon.overhead);
  json.field("memory_bytes", status.memory_bytes);
  json.field("peak_memory_bytes", status.peak_memory_bytes);
  json.field("ring_bytes", daemon.ring_bytes);
  json.field("stack_copy_bytes", daemon.stack_copy_bytes);
  json.field("processes", daemon.processes);
  list_field(json, "notices", daemon.notices);
  json.end_object();
}

}  // namespace

std::string status_json(const SessionStatus& status) {
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  json.field("schema_version", kStatusSchemaVersion);
  json.field("state", !status.daemon ? "stopped" : status.daemon->sampling ? "running" : "paused");
  json.field("session_dir", status.directory);
  nullable_field(json, "stored_bytes", status.stored_bytes.has_value(),
                 status.stored_bytes.value_or(0));
  write_settings(json, status.settings);
  json.key("events").begin_array();
  for (const EventStatus& event : status.events) {
    json.begin_object().field("spec", event.spec).field("samples", event.samples);
    json.field("share_running", event.share_running).end_object();
  }
  json.end_array();
  nullable_field(json, "start_error", !status.event_problem.empty(), status.event_problem);
  write_machine(json, status);
  json.key("daemon");
  if (status.daemon) {
    write_daemon(json, status);
  } else {
    json.null();
  }
  json.end_object();
  return text + "\n";
}

}  // namespace oprof
