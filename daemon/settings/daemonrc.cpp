#include "daemon/settings/daemonrc.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "daemon/settings/values.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/session/directory.h"
#include "libop/session/key_value_file.h"

namespace oprof {
namespace {

constexpr std::string_view kEventKey = "CHOSEN_EVENTS_";
constexpr std::string_view kEventCountKey = "NR_CHOSEN";
// OProfile's keys that mean nothing here, and SESSION_DIR, which counts only in the home directory.
constexpr std::string_view kIgnoredKeys[] = {
    kDirectoryKey,    "KERNEL_RANGE", "XENIMAGE", "XEN_RANGE", "S390_HW_SAMPLER_BUFSIZE",
    "ACTIVE_DOMAINS", "NOTE_SIZE"};

using StoredValue = std::optional<std::string>;  // Nothing to leave the line out.

struct DaemonrcKey {
  std::string name;
  std::function<void(Settings&, const std::string&)> read;
  std::function<StoredValue(const Settings&)> write;
};

DaemonrcKey switch_key(std::string name, bool Settings::*field) {
  return {std::move(name), [=](Settings& s, const std::string& v) { s.*field = parse_switch(v); },
          [=](const Settings& s) { return s.*field ? "1" : "0"; }};
}

DaemonrcKey separation_key(std::string name, bool Separation::*axis) {
  return {std::move(name),
          [=](Settings& s, const std::string& v) { s.separation.*axis = parse_switch(v); },
          [=](const Settings& s) { return s.separation.*axis ? "1" : "0"; }};
}

DaemonrcKey count_key(std::string name, std::uint64_t Settings::*field) {
  return {
      std::move(name), [=](Settings& s, const std::string& v) { s.*field = parse_count(v); },
      [=](const Settings& s) { return s.*field != 0 ? std::to_string(s.*field) : StoredValue(); }};
}

std::string join_escaping_commas(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) {
    if (!list.empty()) list += ',';
    for (const char c : item) list += c == ',' ? std::string("\\,") : std::string(1, c);
  }
  return list;
}

std::vector<DaemonrcKey> daemonrc_keys() {
  return {
      separation_key("SEPARATE_LIB", &Separation::library),
      separation_key("SEPARATE_KERNEL", &Separation::kernel),
      separation_key("SEPARATE_THREAD", &Separation::thread),
      separation_key("SEPARATE_CPU", &Separation::cpu),
      {"VMLINUX", [](Settings& s, const std::string& v) { s.vmlinux = parse_vmlinux(v); },
       [](const Settings& s) { return s.vmlinux.empty() ? "none" : s.vmlinux; }},
      {"IMAGE_FILTER",
       [](Settings& s, const std::string& v) { s.image_filter = parse_image_filter(v); },
       [](const Settings& s) { return join_escaping_commas(s.image_filter); }},
      {"CALLGRAPH", [](Settings& s, const std::string& v) { s.callgraph = parse_stack_depth(v); },
       [](const Settings& s) {
         return s.callgraph ? std::to_string(*s.callgraph) : StoredValue();
       }},
      switch_key("IDLE", &Settings::idle),
      switch_key("STRICT_EVENTS", &Settings::strict_events),
      switch_key("CMDLINE", &Settings::command_lines),
      {"MAX_SIZE", [](Settings& s, const std::string& v) { s.max_size = parse_max_size(v); },
       [](const Settings& s) { return s.max_size ? exact_size(*s.max_size) : "none"; }},
      {"MAX_AGE", [](Settings& s, const std::string& v) { s.max_age = parse_max_age(v); },
       [](const Settings& s) { return s.max_age ? exact_duration(*s.max_age) : "none"; }},
      {"MAX_OVERHEAD",
       [](Settings& s, const std::string& v) { s.max_overhead = parse_max_overhead(v); },
       [](const Settings& s) {
         return s.max_overhead > 0 ? fmt::format("{}", s.max_overhead) : "none";
       }},
      {"RING_BUDGET",
       [](Settings& s, const std::string& v) { s.ring_budget = parse_ring_budget(v); },
       [](const Settings& s) {
         return s.ring_budget != 0 ? exact_size(s.ring_budget) : StoredValue();
       }},
      {"TRACE",
       [](Settings& s, const std::string& v) { s.trace.set_window(parse_trace_window(v)); },
       [](const Settings& s) { return s.trace ? exact_duration(s.trace.window) : StoredValue(); }},
      {"TRACE_LIMIT",
       [](Settings& s, const std::string& v) { s.trace.limit = parse_trace_limit(v); },
       [](const Settings& s) {
         return s.trace.limit != kDefaultTraceLimit ? exact_size(s.trace.limit) : StoredValue();
       }},
      count_key("BUF_SIZE", &Settings::buffer_size),
      count_key("BUF_WATERSHED", &Settings::buffer_watershed),
      count_key("CPU_BUF_SIZE", &Settings::cpu_buffer_size),
  };
}

// Takes a daemonrc's lines one by one. A later line overrides an earlier one, as in a shell.
class DaemonrcReader {
 public:
  explicit DaemonrcReader(Settings defaults) : settings_(std::move(defaults)) {}

  void take(const std::string& key, const std::string& value) {
    if (key == kEventCountKey) {
      event_count_ = parse_count(value);
    } else if (key.starts_with(kEventKey)) {
      const std::uint64_t index = parse_count(key.substr(kEventKey.size()));
      events_.erase(index);
      if (!value.empty()) events_[index] = value;
    } else if (std::find(std::begin(kIgnoredKeys), std::end(kIgnoredKeys), key) ==
               std::end(kIgnoredKeys)) {
      find_key(key).read(settings_, value);
    }
  }

  Settings finish(const std::string& name) {
    if (event_count_ && *event_count_ != events_.size()) {
      throw Error(fmt::format("{}: {} is {}, but the number of {}N lines is {}", name,
                              kEventCountKey, *event_count_, kEventKey, events_.size()),
                  fmt::format("correct or delete the {} line", kEventCountKey));
    }
    for (const auto& [index, spec] : events_) settings_.events.push_back(spec);
    return settings_;
  }

 private:
  [[nodiscard]] const DaemonrcKey& find_key(const std::string& name) const {
    std::vector<std::string> names = {std::string(kEventCountKey), std::string(kEventKey) + "0"};
    for (const DaemonrcKey& key : keys_) {
      if (key.name == name) return key;
      names.push_back(key.name);
    }
    const std::vector<std::string> near = nearest_words(name, names, 1);
    throw Error("there is no such setting", near.empty() ? "delete the line; see `man opcontrol`"
                                                         : "did you mean " + near[0] + "?");
  }

  std::vector<DaemonrcKey> keys_ = daemonrc_keys();
  Settings settings_;
  std::map<std::uint64_t, std::string> events_;
  std::optional<std::uint64_t> event_count_;
};

}  // namespace

Settings parse_daemonrc(std::string_view text, const std::string& name, Settings defaults) {
  DaemonrcReader reader(std::move(defaults));
  for (const KeyValue& entry : parse_key_values(text, name)) {
    try {
      reader.take(entry.key, entry.value);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}: {}", name, entry.line, entry.key, error.what()),
                  error.fix());
    }
  }
  return reader.finish(name);
}

std::string format_daemonrc(const Settings& settings) {
  std::string text;
  for (std::size_t i = 0; i < settings.events.size(); ++i) {
    text += format_key_value(fmt::format("{}{}", kEventKey, i), settings.events[i]);
  }
  text += format_key_value(kEventCountKey, std::to_string(settings.events.size()));
  for (const DaemonrcKey& key : daemonrc_keys()) {
    if (const StoredValue value = key.write(settings)) text += format_key_value(key.name, *value);
  }
  return text;
}

Settings load_settings(const std::string& directory) {
  const std::string path = SessionPaths{directory}.settings();
  return parse_daemonrc(path_exists(path) ? read_file(path) : "", path,
                        default_settings(directory));
}

std::string edit_daemonrc(const std::string& directory, const Settings& settings) {
  const std::string path = SessionPaths{directory}.settings();
  if (!path_exists(path)) return format_daemonrc(settings);
  std::string text = read_file(path);
  const Settings old = parse_daemonrc(text, path, default_settings(directory));
  const auto set = [&](std::string_view key, const StoredValue& value) {
    text = with_key_value(text, path, key, value);
  };
  if (settings.events != old.events) {
    std::map<std::string, StoredValue> lines;
    for (const KeyValue& entry : parse_key_values(text, path)) {
      if (entry.key.starts_with(kEventKey)) lines[entry.key] = std::nullopt;
    }
    for (std::size_t i = 0; i < settings.events.size(); ++i) {
      lines[fmt::format("{}{}", kEventKey, i)] = settings.events[i];
    }
    for (const auto& [key, spec] : lines) set(key, spec);
    set(kEventCountKey, std::to_string(settings.events.size()));
  }
  for (const DaemonrcKey& key : daemonrc_keys()) {
    if (key.write(settings) != key.write(old)) set(key.name, key.write(settings));
  }
  return text;
}

}  // namespace oprof
