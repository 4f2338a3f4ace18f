#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/settings/settings.h"
#include "libop/base/command_line.h"

namespace oprof {

// The settings named on a command line, as changes to make to whichever settings are in force.
// A malformed value throws while the command line is parsed. Must outlive that parse.
class SettingOptions {
 public:
  using Setter = std::function<void(Settings&, const std::string& value)>;

  explicit SettingOptions(CommandLine& line) : line_(line) {}

  // Those that opcontrol, oprofiled and operf spell differently, or that only some have.
  void add_events(const std::string& name, char letter, bool listed = true);
  void add_vmlinux(char letter);
  void add_image_filter(char letter);
  void add_stack_depth(const std::string& name, char letter);
  // --idle, --strict-events, --no-cmdline, --max-overhead and --ring-budget.
  void add_sampling_options();
  void add_retention();
  void add_trace_limit();
  // --trace=TIME and its limit.
  void add_flight_recorder();
  // Takes OProfile's lists of topics.
  void add_verbose(bool& verbose);

  void add_flag(std::string name, char letter, std::string help,
                std::function<void(Settings&)> change);
  void add_option(std::string name, char letter, std::string value_name, std::string help,
                  Setter setter);
  // Accepted with a note that gives the reason.
  void add_obsolete(const std::string& name, char letter, const std::string& reason,
                    Setter setter = {});

  [[nodiscard]] bool empty() const { return changes_.empty() && events_.empty(); }
  [[nodiscard]] bool names_events() const { return !events_.empty(); }
  [[nodiscard]] Settings applied_to(Settings settings) const;
  void print_notes() const;

 private:
  void add_switch(const std::string& name, bool Settings::*field, const std::string& on_help,
                  const std::string& off_help);

  CommandLine& line_;
  std::vector<std::function<void(Settings&)>> changes_;
  std::vector<std::string> events_;
  std::vector<std::string> notes_;
};

}  // namespace oprof
