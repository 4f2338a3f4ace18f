#include "daemon/service/service.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <cstdlib>
#include <utility>

#include "daemon/service/closing_counters.h"
#include "daemon/service/launch.h"
#include "daemon/settings/daemonrc.h"
#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/base/version.h"
#include "libop/upkeep/access.h"
#include "libop/upkeep/profiles.h"
#include "libopheap/protocol.h"

namespace oprof {
namespace {

constexpr int kStatusIntervalMs = 1000;
constexpr int kIdleStatusIntervalMs = 3000;
constexpr std::uint64_t kFewestSamplesWhenBusy = 16;
constexpr Nanoseconds kLookAroundInterval = 2500 * kMillisecond;

// Only to notice sooner: without inotify, the next look around finds the same.
UniqueFd watch_for_removals(const std::string& directory) {
  UniqueFd events(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  ::inotify_add_watch(events.get(), directory.c_str(), IN_DELETE | IN_DELETE_SELF | IN_MOVE_SELF);
  return events;
}

bool leads_to(const std::string& path, const UniqueFd& fd) {
  struct stat named {};
  struct stat opened {};
  return ::stat(path.c_str(), &named) == 0 && ::fstat(fd.get(), &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

}  // namespace

Service::Service(ServiceOptions options, SessionLock lock, const SamplingPlan& plan)
    : options_(std::move(options)),
      paths_{options_.directory},
      lock_(std::move(lock)),
      signals_({SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}),
      directory_events_(watch_for_removals(paths_.directory)),
      settings_(plan.settings),
      daemonrc_(format_daemonrc(settings_)),
      log_(paths_.daemon_log(), options_.readers, options_.log_to_stderr),
      housekeeper_(paths_.directory, settings_.retention(), log_) {
  empty_trash(paths_);
  make_current();
  collector_.emplace(CollectorConfig{.settings = plan.sampling,
                                     .heap = {{paths_.directory + "/heap", kCommonHeapSocket}},
                                     .session_directory = paths_.directory,
                                     .recording = {.expires = true},
                                     .log = [this](const std::string& line) { log_.write(line); },
                                     .after_seal = [this] { housekeeper_.wake(); }});
  log_.write(fmt::format("oprofiled {} started: pid {}", version(), ::getpid()));
  if (lock_.was_stale()) log_.write("the last writer of this directory did not end cleanly");
  log_plan(plan);
  if (!options_.paused) set_sampling(true);
  server_.emplace(paths_.directory, options_.readers);
  page_.emplace(paths_.directory, options_.readers, status());
  housekeeper_.wake();
}

void Service::run() {
  int interval = kStatusIntervalMs;
  std::uint64_t samples = 0;
  while (!ending_) {
    std::vector<pollfd> watched = {{signals_.fd(), POLLIN, 0},
                                   {directory_events_.get(), POLLIN, 0}};
    server_->watch(watched);
    const bool timed_out = ::poll(watched.data(), watched.size(), interval) == 0;
    // Most wake-ups are only to publish the status, and each call costs a cold kernel path.
    if (!timed_out || monotonic_now() >= next_look_around_) look_around();
    const DaemonStatus now = status();
    page_->publish(now);
    const bool idle = now.samples - std::exchange(samples, now.samples) < kFewestSamplesWhenBusy;
    interval = timed_out && idle ? kIdleStatusIntervalMs : kStatusIntervalMs;
    if (options_.verbose) log_progress();
    // Staying would look like a pause, and leave a gap that no service manager would mend.
    if (sampling_ && !now.sampling)
      throw Error("sampling has failed", "see " + paths_.daemon_log());
  }
  Launch::announce_stopping();
  try {
    collector_->finish();
  } catch (const Error& error) {
    log_.write("the last samples are lost: " + error.describe());
  }
  log_.write("oprofiled stopped");
  log_closing_counters(log_, collector_->statistics());
}

void Service::look_around() {
  next_look_around_ = monotonic_now() + kLookAroundInterval;
  while (const auto signal = signals_.next()) {
    logging_failure([&] { handle_signal(static_cast<int>(signal->ssi_signo)); });
  }
  logging_failure([this] { watch_over_directory(); });
  logging_failure([this] { keep_within_limits(); });
  server_->serve([this](const Request& request) { return handle(request); });
}

void Service::logging_failure(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (last_failure_ != error.what()) log_.write(error.describe());
    last_failure_ = error.what();
  }
}

void Service::handle_signal(int signal) {
  if (signal == SIGUSR1 || signal == SIGUSR2) {
    set_sampling(signal == SIGUSR1);
  } else if (signal == SIGHUP) {
    log_.reopen();
  } else {
    ending_ = true;
  }
}

Reply Service::handle(const Request& request) {
  try {
    const bool changed = perform(request);
    page_->publish(status());  // Before the reply, so that a --status after it is up to date.
    return {.changed = changed};
  } catch (const Error& error) {
    log_.write("a request failed: " + error.describe());
    page_->publish(status());
    throw;
  }
}

bool Service::perform(const Request& request) {
  bool changed = true;
  switch (request.verb) {
    case Verb::kDump:
      collector_->dump();
      break;
    case Verb::kStart:
    case Verb::kStop:
      return set_sampling(request.verb == Verb::kStart);
    case Verb::kSave:
      replace_current([&] { changed = save_current_profile(paths_.directory, request.argument); });
      if (changed) log_.write("saved the profile as " + request.argument);
      break;
    case Verb::kSnapshot:
      snapshot(request.argument);
      break;
    case Verb::kReset:
      reset();
      break;
    case Verb::kConfigure:
      configure(request.argument);
      break;
    case Verb::kPing:
      break;
    case Verb::kShutdown:
      ending_ = true;
      break;
  }
  return changed;
}

bool Service::set_sampling(bool sampling) {
  if (sampling_ == sampling) return false;
  if (sampling) {
    collector_->start();
    sampling_ = true;
  } else {
    sampling_ = false;  // Even if the dump that follows the pause fails.
    collector_->pause();
  }
  log_.write(sampling ? "sampling" : "paused");
  return true;
}

void Service::configure(const std::string& daemonrc) {
  const SamplingPlan plan = plan_sampling(
      parse_daemonrc(daemonrc, "the new settings", default_settings(paths_.directory)));
  collector_->reconfigure(plan.sampling);
  settings_ = plan.settings;
  daemonrc_ = format_daemonrc(settings_);
  housekeeper_.set_retention(settings_.retention());
  next_limit_check_ = 0;
  log_plan(plan);
}

void Service::reset() {
  // The next segment touches or copies again what it uses. File times lag by up to a kernel tick.
  const WallTime keep_images_since = wall_now() - 20 * kMillisecond;
  replace_current([&] { erase_profile(paths_, "current"); });
  log_.write("erased the current profile");
  housekeeper_.exclusively([&] { remove_unused_images(paths_.directory, keep_images_since); });
}

void Service::snapshot(const std::string& name) {
  check_save_name(paths_.directory, name);
  make_restricted_directory(paths_.profile(name), options_.readers);
  try {
    collector_->snapshot(paths_.profile(name));
  } catch (const Error&) {
    erase_profile(paths_, name);
    throw;
  }
  mark_as_saved(paths_, name);
  log_.write("saved the trace as " + name);
}

void Service::replace_current(const std::function<void()>& action) {
  housekeeper_.exclusively([&] {
    collector_->between_segments([&] {
      action();
      // That has happened, whatever follows: if this fails, watch_over_directory() tries again.
      logging_failure([this] { make_current(); });
    });
  });
}

void Service::make_current() {
  make_restricted_directory(paths_.current(), options_.readers);
  current_.reset(::open(paths_.current().c_str(), O_PATH | O_CLOEXEC));
}

void Service::watch_over_directory() {
  char events[4096];
  while (::read(directory_events_.get(), events, sizeof events) > 0) {
  }
  if (!lock_.is_in_place()) {
    log_.write(fmt::format("{} or its lock was removed: exiting", paths_.directory));
    // An orderly end would commit, into a directory that is gone or is now another daemon's.
    std::_Exit(1);
  }
  if (leads_to(paths_.current(), current_)) return;
  // Samples would go on into a file that has no name. But this may be the start of removing the
  // whole directory, which we must not get in the way of by creating things in it.
  ::usleep(200000);
  if (!lock_.is_in_place()) return watch_over_directory();
  prepare_daemon_directory(paths_.directory, options_.readers);
  make_restricted_directory(paths_.current(), options_.readers);
  replace_current([] {});
  log_.reopen();
  log_.write(paths_.current() + " was removed: starting a new profile");
}

// Housekeeping leaves the live segment alone, so small limits need it sealed early.
void Service::keep_within_limits() {
  if (monotonic_now() < next_limit_check_) return;
  next_limit_check_ = monotonic_now() + 5 * kSecond;
  if (!live_segment_outgrew(paths_.directory, settings_.retention(), wall_now())) return;
  collector_->between_segments([] {});
  housekeeper_.wake();
}

void Service::log_plan(const SamplingPlan& plan) {
  std::vector<std::string> specs;
  for (const ResolvedEvent& event : plan.sampling.events) specs.push_back(event.spec);
  log_.write(
      fmt::format("events: {}; stack depth: {}", join(specs, ", "), settings_.stack_depth()));
  for (const std::string& line : plan.notes) log_.write(line);
  for (const std::string& line : plan.warnings) log_.write("warning: " + line);
}

void Service::log_progress() {
  if (monotonic_now() < next_progress_) return;
  next_progress_ = monotonic_now() + 10 * kSecond;
  const CollectorStatistics now = collector_->statistics();
  log_.write(fmt::format("{} samples, {} lost, {} processes, {} of CPU time", now.samples,
                         now.lost_samples, now.processes, format_duration(now.cpu_time)));
}

DaemonStatus Service::status() const {
  DaemonStatus status = collector_->statistics();
  status.pid = ::getpid();
  status.started = started_;
  status.updated = wall_now();
  status.settings = daemonrc_;
  return status;
}

}  // namespace oprof
