#include "control/opcontrol/actions.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "control/opcontrol/daemon_handle.h"
#include "control/opcontrol/remembered.h"
#include "daemon/settings/daemonrc.h"
#include "daemon/settings/sampling_plan.h"
#include "daemon/sources/probes/probes.h"
#include "daemon/sources/trace/trace.h"
#include "daemon/sources/waits/waits.h"
#include "events/open.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/client.h"
#include "libop/session/directory.h"
#include "libop/session/key_value_file.h"
#include "libop/store/segment_reader.h"
#include "libop/upkeep/access.h"
#include "libop/upkeep/profiles.h"

namespace oprof {
namespace {

// Only loading their programs tells whether the kernel takes them, and that is slow.
void try_wait_events(const SamplingPlan& plan) {
  Sources opened;
  open_wait_sources({.settings = plan.sampling}, opened);
  open_trace_source({.settings = plan.sampling}, opened);
  open_probe_source({.settings = plan.sampling}, opened);
}

// " (1.5 MiB, since TIME)"; empty if it has no segments.
std::string current_extent(const SessionPaths& paths) {
  const std::vector<SegmentFile> files = own_segments(paths.current());
  if (files.empty()) return "";
  std::uint64_t bytes = 0;
  for (const SegmentFile& file : files) bytes += file.bytes();
  return fmt::format(" ({}, since {})", format_size(bytes), format_time(files.front().started));
}

class ActionRun {
 public:
  ActionRun(const std::string& directory, const Actions& actions, const SettingOptions& changes)
      : paths_{directory}, actions_(actions), changes_(changes) {}

  void run() {
    check_daemon_directory(paths_.directory);
    if (actions_.needs_settings() && !is_directory(paths_.directory)) {
      check(std::nullopt);  // A refusal should not even leave a directory behind.
      prepare_daemon_directory(paths_.directory, access_group());
    }
    daemon_.emplace(paths_.directory);
    check(daemon_->status());
    changes_.print_notes();
    if (plan_ && (changes_.names_events() || launches_ || new_filter_)) print_remarks(*plan_);

    if (actions_.needs_settings()) prepare_daemon_directory(paths_.directory, access_group());
    if (actions_.stop) stop();
    if (actions_.dump && daemon_->running()) daemon_->ask(Verb::kDump);
    if (actions_.snapshot) snapshot(*actions_.snapshot);
    if (actions_.save) save(*actions_.save);
    if (actions_.shutdown) shut_down();
    if (actions_.reset) reset();
    configure_and_launch();
    if (actions_.remember_directory) remember_directory(paths_.directory);
    if (actions_.start) start();
    if (actions_.deinit) deinit();
  }

 private:
  void check(const std::optional<DaemonStatus>& status) {
    if (actions_.dump && !status && !actions_.starts()) throw NothingToDump(paths_.directory);
    if (actions_.save) check_save_name(paths_.directory, *actions_.save);
    if (actions_.snapshot) check_snapshot(*actions_.snapshot, status);
    const bool daemon_stays = status && !actions_.shutdown;
    launches_ = actions_.starts() && !daemon_stays;
    if (!actions_.needs_settings()) return;

    const Settings stored = changes_.applied_to(load_settings(paths_.directory));
    if (daemon_stays && !actions_.configure) return;
    // A daemon that got settings on its command line keeps those that are not named now.
    plan_ = plan_sampling(
        daemon_stays ? changes_.applied_to(live_settings(*status, paths_.directory)) : stored);
    try_events_system_wide(*plan_);
    const bool daemon_tries_first = (daemon_stays || launches_) && !actions_.stop &&
                                    !actions_.snapshot && !actions_.save && !actions_.shutdown &&
                                    !actions_.reset;
    if (!daemon_tries_first) try_wait_events(*plan_);
    new_filter_ = !changes_.applied_to({}).image_filter.empty();
    Settings to_store = stored;
    if (changes_.names_events()) to_store.events = plan_->settings.events;
    daemonrc_ = edit_daemonrc(paths_.directory, to_store);

    if (!launches_) return;
    daemon_program();
    if (!actions_.reset && !actions_.save) refuse_newer_segments(paths_.current());
  }

  void check_snapshot(const std::string& name, const std::optional<DaemonStatus>& status) const {
    check_save_name(paths_.directory, name);
    if (name == actions_.save) throw Error("--snapshot and --save have one name", "choose two");
    if (status && live_settings(*status, paths_.directory).trace) return;
    throw Error(
        "there is no trace to save: " +
            (status ? "the flight recorder is off" : "no daemon is running in " + paths_.directory),
        "run `opcontrol --trace=10s --start` first, and take the snapshot after the event");
  }

  // At once, to keep its place among the lines on stderr. A reader that has gone stops nothing.
  void say(const std::string& line) const {
    if (actions_.quiet) return;
    std::puts(printable(line).c_str());
    std::fflush(stdout);
  }

  void stop() {
    if (!daemon_->running()) {
      if (!actions_.shutdown) note("Daemon not running");
    } else if (daemon_->ask(Verb::kStop)) {
      say("Stopping profiling.");
    }
  }

  void snapshot(const std::string& name) {
    daemon_->ask(Verb::kSnapshot, name);
    TimeRange time;
    for (const SegmentFile& file : own_segments(paths_.profile(name))) {
      time = time.spanning(SegmentReader(file).header().extent.range);
    }
    say(fmt::format("Saved {} of trace. See it with: opreport --events session:{}",
                    format_duration(time.length()), name));
  }

  void save(const std::string& name) {
    const bool saved = daemon_->running() ? daemon_->ask(Verb::kSave, name)
                                          : save_current_profile(paths_.directory, name);
    if (!saved) {
      note(paths_.current() + " doesn't exist: nothing to save");
    } else if (daemon_->running()) {
      say("Signalling daemon... done");
    }
  }

  void shut_down() {
    if (!daemon_->running()) return note("Daemon not running");
    try {
      stop();
    } catch (const Error& error) {
      // A full disk is no reason to keep a daemon that the user wants gone.
      if (!daemon_->responds()) throw;
      warn("the last samples are lost: " + error.describe());
    }
    say("Killing daemon.");
    daemon_->shut_down();
  }

  void reset() {
    const std::string extent = current_extent(paths_);
    if (daemon_->running()) {
      daemon_->ask(Verb::kReset);
      say("Signalling daemon... done");
    } else {
      erase_profile(paths_, "current");
      remove_unused_images(paths_.directory, wall_now());
    }
    if (!extent.empty() || daemon_->running()) {
      note(fmt::format("Erased the profile {}{}.", paths_.current(), extent));
    }
    if (!actions_.reported_directory.empty()) {
      note(
          fmt::format("note: opreport here reads {0}, which was left as it is; to erase that, "
                      "add --session-dir={0}",
                      actions_.reported_directory));
    }
  }

  // A new daemon reads the file, so that is written first, and taken back if it is refused.
  void configure_and_launch() {
    const std::optional<std::string> before = try_read_file(paths_.settings());
    if (actions_.configure) write_daemonrc(daemonrc_);
    try {
      if (launches_) {
        launch();
      } else if (actions_.configure && daemon_->running()) {
        daemon_->ask(Verb::kConfigure, format_daemonrc(plan_->settings));
      }
    } catch (const Error&) {
      if (actions_.configure && before) write_daemonrc(*before);
      if (actions_.configure && !before) ::unlink(paths_.settings().c_str());
      throw;
    }
  }

  void write_daemonrc(const std::string& text) const {
    rewrite_settings_file(paths_.settings(), text);
    sync_directory(paths_.directory);
  }

  void launch() {
    daemon_->launch(actions_.verbose_daemon);
    if (plan_->settings.events.empty()) {
      say("Using default event: " + plan_->sampling.events.front().spec);
    }
    say("Using 2.6+ OProfile kernel interface.");
    say("Using log file " + paths_.daemon_log());
    say("Daemon started.");
  }

  void start() {
    daemon_->ask(Verb::kStart);
    say("Profiler running.");
  }

  void deinit() {
    if (daemon_->running()) shut_down();
    forget_directory(paths_.directory);
  }

  SessionPaths paths_;
  const Actions& actions_;
  const SettingOptions& changes_;
  std::optional<DaemonHandle> daemon_;
  std::optional<SamplingPlan> plan_;
  std::string daemonrc_;
  bool launches_ = false;
  bool new_filter_ = false;
};

}  // namespace

NothingToDump::NothingToDump(const std::string& directory)
    : Error("Unable to complete dump of oprofile data: no daemon is running in " + directory,
            "start one with `opcontrol --start`; one that has ended left nothing to dump") {}

void perform_actions(const std::string& directory, const Actions& actions,
                     const SettingOptions& changes) {
  if (!actions.change_something()) {
    if (actions.dump && !ask_daemon(directory, {Verb::kDump})) throw NothingToDump(directory);
    return;
  }
  if (::geteuid() != 0 && !may_profile_system()) {
    throw Error(
        "only root may control the profiler: other users have --dump, --status and "
        "--list-events",
        "use sudo, or profile a command of your own with `operf COMMAND`");
  }
  std::signal(SIGPIPE, SIG_IGN);
  ::umask(022);  // The group must be able to read the settings.
  ActionRun(directory, actions, changes).run();
}

}  // namespace oprof
