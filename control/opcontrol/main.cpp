#include <fmt/format.h>

#include <cstdio>

#include "control/opcontrol/actions.h"
#include "control/opcontrol/status.h"
#include "daemon/settings/values.h"
#include "events/listing.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

const ProgramHelp kHelp = {
    .name = "opcontrol",
    .summary =
        "Controls the daemon that profiles the whole machine. Actions and settings combine\n"
        "freely: all are checked first, and then done in the order listed here.",
    .examples =
        "opcontrol --start                     sample everything, with stacks\n"
        "opcontrol --event=page-faults --callgraph=32\n"
        "                                      change what a running daemon samples\n"
        "opcontrol --save=before               keep the profile, and begin a new one\n"
        "opcontrol --history --max-size=1G     limit the always-on service\n"
        "opcontrol --shutdown"};

struct Questions {
  bool status = false;
  bool json = false;
  bool list_events = false;
};

void add_actions(CommandLine& line, Actions& actions) {
  line.heading("Actions");
  line.flag("init", 0, "check the machine, and prepare the directory", actions.init);
  line.flag("stop", 't', "dump and pause; the daemon stays", actions.stop);
  line.flag("dump", 'd', "return once reports can see every sample so far", actions.dump);
  line.option("snapshot", 0, "NAME", "save what --trace has kept as session:NAME",
              [&](const std::string& name) {
                if (actions.snapshot) throw Error("--snapshot is given twice", "choose one name");
                actions.snapshot = name;
              });
  line.option("save", 0, "NAME", "rename the current profile to session:NAME",
              [&](const std::string& name) {
                if (actions.save) throw Error("--save is given twice", "choose one name");
                actions.save = name;
              });
  line.flag("shutdown", 'h', "dump, and end the daemon", actions.shutdown);
  line.flag("reset", 0, "erase the current profile; saved ones stay", actions.reset);
  line.flag("start-daemon", 0, "launch the daemon, paused", actions.start_daemon);
  line.flag("start", 's', "launch the daemon if need be, and sample", actions.start);
  line.flag("deinit", 0, "shut down, and forget --session-dir", actions.deinit);
}

void add_questions(CommandLine& line, Questions& questions) {
  line.heading("Information");
  line.flag("status", 0, "show the state and settings; --verbose adds cost and losses",
            questions.status);
  line.flag("json", 0, "with --status: all of it, as JSON", questions.json);
  line.flag("list-events", 'l', "list the events that this machine can sample",
            questions.list_events);
}

void add_settings(SettingOptions& settings) {
  settings.add_events("event", 'e');
  settings.add_events("events", 0, false);
  settings.add_stack_depth("callgraph", 'c');
  settings.add_option(
      "separate", 'p', "LIST",
      "what reports show apart by default: none, library, kernel, thread, cpu, all",
      [](Settings& s, const std::string& v) { s.separation = parse_separation(v); });
  settings.add_image_filter('i');
  settings.add_vmlinux(0);
  settings.add_sampling_options();
  settings.add_retention();
  settings.add_flight_recorder();

  const auto add_buffer = [&](const std::string& name, std::uint64_t Settings::*field) {
    settings.add_obsolete(name, 0, "buffers size themselves, within --ring-budget",
                          [=](Settings& s, const std::string& v) { s.*field = parse_count(v); });
  };
  add_buffer("buffer-size", &Settings::buffer_size);
  add_buffer("buffer-watershed", &Settings::buffer_watershed);
  add_buffer("cpu-buffer-size", &Settings::cpu_buffer_size);
  settings.add_obsolete("s390hwsampbufsize", 0, "buffers size themselves, within --ring-budget");
  settings.add_obsolete("kernel-range", 0, "the kernel's addresses are found without it");
  settings.add_obsolete("xen", 0, "Xen's own code is not profiled");
  settings.add_obsolete("active-domains", 0, "Xen's other domains are not profiled");
}

int run_opcontrol(int argc, char** argv) {
  CommandLine line(kHelp);
  Actions actions;
  Questions questions;
  DirectoryChoice choice;
  SettingOptions settings(line);
  bool setup = false;
  bool verbose = false;
  line.option("session-dir", 0, "DIR",
              "where settings and samples are kept; remembered after a setting or a start",
              choice.session_dir);
  line.flag("history", 0, "use the always-on service's directory", choice.history);
  settings.add_verbose(verbose);
  add_actions(line, actions);
  add_questions(line, questions);
  line.heading("Settings (stored, and applied at once to a running daemon)");
  line.flag("setup", 0, "optional; marks a command that only has settings", setup);
  add_settings(settings);

  const auto operands = line.parse(argc, argv);
  if (!operands) return 0;
  if (!operands->empty()) {
    throw Error("Unknown option \"" + operands->front() + "\". See opcontrol --help");
  }
  if (setup && settings.empty() && choice.session_dir.empty()) {
    throw Error("--setup needs a setting", "add one such as --event or --separate; see --help");
  }
  if (questions.json && !questions.status) {
    throw Error("--json goes with --status", "run `opcontrol --status --json`");
  }
  const bool asks = questions.status || questions.list_events;
  const bool only_directory = !asks && !actions.dump && !actions.change_something();
  actions.configure = !settings.empty() || setup || (only_directory && !choice.session_dir.empty());
  if (only_directory && !actions.configure) {
    std::fputs(line.help_text().c_str(), stderr);
    return argc > 1 ? 1 : 0;
  }
  actions.remember_directory =
      !choice.session_dir.empty() && (actions.configure || actions.starts());
  actions.verbose_daemon = verbose && !questions.status;
  actions.quiet = questions.json;

  const std::string directory = choose_directory(choice, DirectoryUser::kDaemon).path;
  if (actions.reset) {
    const std::string reported = choose_directory(choice, DirectoryUser::kReader).path;
    if (real_path(reported) != real_path(directory)) actions.reported_directory = reported;
  }
  try {
    perform_actions(directory, actions, settings);
  } catch (const NothingToDump& error) {
    note(error.describe());
    return 1;
  }
  if (questions.list_events) fmt::print("{}", list_events());
  if (questions.status) {
    const SessionStatus status = gather_status(directory, verbose || questions.json);
    fmt::print("{}", questions.json ? status_json(status) : status_text(status, verbose));
  }
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("opcontrol", [&] { return oprof::run_opcontrol(argc, argv); });
}
