#include "daemon/settings/setting_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/settings/values.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

void SettingOptions::add_flag(std::string name, char letter, std::string help,
                              std::function<void(Settings&)> change) {
  line_.flag(std::move(name), letter, std::move(help),
             [this, apply = std::move(change)] { changes_.push_back(apply); });
}

void SettingOptions::add_option(std::string name, char letter, std::string value_name,
                                std::string help, Setter setter) {
  const auto take = [this, name, set = std::move(setter)](const std::string& value) {
    try {
      Settings trial;
      set(trial, value);
    } catch (const Error& error) {
      throw Error(fmt::format("--{}: {}", name, error.what()), error.fix());
    }
    changes_.emplace_back([set, value](Settings& settings) { set(settings, value); });
  };
  line_.option(std::move(name), letter, std::move(value_name), std::move(help), take);
}

void SettingOptions::add_obsolete(const std::string& name, char letter, const std::string& reason,
                                  Setter setter) {
  const std::string remark = fmt::format("note: --{} has no effect: {}", name, reason);
  add_option(name, letter, "VALUE", "",
             [this, remark, set = std::move(setter)](Settings& settings, const std::string& value) {
               if (set) set(settings, value);
               add_notice(notes_, remark);
             });
}

void SettingOptions::add_switch(const std::string& name, bool Settings::*field,
                                const std::string& on_help, const std::string& off_help) {
  add_flag(name, 0, on_help, [=](Settings& settings) { settings.*field = true; });
  add_flag("no-" + name, 0, off_help, [=](Settings& settings) { settings.*field = false; });
}

void SettingOptions::add_events(const std::string& name, char letter, bool listed) {
  const char* help = "sample NAME[:COUNT[:MASK[:KERNEL[:USER]]]]; repeatable; see ophelp";
  line_.option(name, letter, "SPEC,...", listed ? help : "", [this, name](const std::string& list) {
    const std::vector<std::string> specs = split_event_list(list);
    if (specs.empty()) throw Error("--" + name + " names no event", "see `ophelp` for the list");
    events_.insert(events_.end(), specs.begin(), specs.end());
  });
}

void SettingOptions::add_vmlinux(char letter) {
  add_option("vmlinux", letter, "FILE", "the uncompressed kernel, for its lines and code",
             [](Settings& s, const std::string& v) {
               s.vmlinux = parse_vmlinux(v);
               if (!s.vmlinux.empty()) s.vmlinux = absolute_path(s.vmlinux);
             });
  add_flag("no-vmlinux", 0, "take kernel names from /proc/kallsyms (default)",
           [](Settings& s) { s.vmlinux.clear(); });
}

void SettingOptions::add_image_filter(char letter) {
  add_option("image", letter, "PATH,...", "keep only these programs and libraries, or `all`",
             [](Settings& settings, const std::string& list) {
               settings.image_filter = parse_image_filter(list);
               for (std::string& word : settings.image_filter) word = image_pattern(word);
             });
}

void SettingOptions::add_stack_depth(const std::string& name, char letter) {
  add_option(name, letter, "DEPTH",
             fmt::format("record stacks up to that deep, at most {}; 0 for none", kDeepestStack),
             [](Settings& s, const std::string& v) { s.callgraph = parse_stack_depth(v); });
}

void SettingOptions::add_sampling_options() {
  add_switch("idle", &Settings::idle, "sample idle CPUs too", "");
  add_switch("strict-events", &Settings::strict_events,
             "refuse a hardware event rather than fall back to the timer", "");
  add_switch("cmdline", &Settings::command_lines, "", "do not record processes' command lines");
  add_option("max-overhead", 0, "PERCENT", "lower the rate to cost at most this share of CPU time",
             [](Settings& s, const std::string& v) { s.max_overhead = parse_max_overhead(v); });
  add_option("ring-budget", 0, "SIZE", "memory for the kernel's sample buffers, for all CPUs",
             [](Settings& s, const std::string& v) { s.ring_budget = parse_ring_budget(v); });
}

void SettingOptions::add_retention() {
  const Retention usual;
  add_option("max-size", 0, "SIZE",
             fmt::format("keep at most this much (default {})", exact_size(usual.max_size)),
             [](Settings& s, const std::string& v) { s.max_size = parse_max_size(v); });
  add_option("max-age", 0, "AGE",
             fmt::format("keep samples for this long (default {})", exact_duration(usual.max_age)),
             [](Settings& s, const std::string& v) { s.max_age = parse_max_age(v); });
}

void SettingOptions::add_trace_limit() {
  add_option(
      "trace-limit", 0, "SIZE",
      fmt::format("the most that a trace may take (default {})", exact_size(kDefaultTraceLimit)),
      [](Settings& s, const std::string& v) { s.trace.limit = parse_trace_limit(v); });
}

void SettingOptions::add_flight_recorder() {
  add_option("trace", 0, "TIME", "keep the events of the last TIME in memory, or none",
             [](Settings& s, const std::string& v) { s.trace.set_window(parse_trace_window(v)); });
  add_trace_limit();
}

void SettingOptions::add_verbose(bool& verbose) {
  line_.optional_value("verbose", 'V', "LIST", "say more", [&verbose](const std::string& list) {
    const std::vector<std::string> topics =
        split_list("all,sfile,arcs,samples,module,misc,ext,debug,record,convert");
    for (const std::string& topic : split_list(list)) {
      if (std::find(topics.begin(), topics.end(), to_lower(topic)) != topics.end()) continue;
      throw Error("--verbose: \"" + topic + "\" is not a topic", "write just --verbose");
    }
    verbose = true;
  });
}

Settings SettingOptions::applied_to(Settings settings) const {
  for (const auto& change : changes_) change(settings);
  if (!events_.empty()) settings.events = events_;
  if (events_.size() == 1 && equals_ignoring_case(events_[0], "default")) settings.events.clear();
  return settings;
}

void SettingOptions::print_notes() const {
  for (const std::string& line : notes_) note(line);
}

}  // namespace oprof
