#include "report/optop/feed.h"

#include <algorithm>

#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/ipc/client.h"
#include "libop/ipc/status_page.h"
#include "libop/present/heap.h"
#include "report/analysis/transform.h"

namespace oprof::top {
namespace {

constexpr Nanoseconds kDumpPatience = 2 * kSecond;
// Hosts ship at different moments, so only some of them have a fleet's newest seconds.
constexpr Nanoseconds kFleetDelay = 20 * kSecond;
constexpr Nanoseconds kShortWindow = 5 * kMinute;

Profile as_shown(Profile profile) {
  fold_parked_threads(profile);
  if (!unsure_notices(profile).empty()) add_label_frames(profile);
  return profile;
}

bool names_stored_data(const Specification& specification) {
  return !specification.archives.empty() || !specification.sessions.empty() ||
         specification.time != TimeRange::always();
}

bool has_daemon(const std::string& directory) { return read_daemon_status(directory).has_value(); }

}  // namespace

Snapshot::Snapshot(Profile loaded, Demangling demangling)
    : profile(as_shown(std::move(loaded))),
      functions(profile, demangling),
      scales(scales_of(profile)) {}

Feed::Feed(FeedOptions options) : options_(std::move(options)) {
  choose_source();
  const Specification& specification = options_.specification;
  origin_ = daemon_ ? "private daemon" : options_.read.directory.session_dir;
  if (is_fleet()) origin_ = options_.read.fleet.url;
  if (!specification.words.empty()) origin_ = join(specification.words, " ");
  options_.read.quiet = true;
  options_.read.ask_for_dump = !live_;
  if (!live_ || is_fleet()) source_ = open_source(specification, options_.read);
}

void Feed::choose_source() {
  DirectoryChoice& choice = options_.read.directory;
  const bool stored = names_stored_data(options_.specification);
  if (is_fleet()) {
    if (!options_.events.empty())
      throw Error("--event starts a private daemon, and --fleet reads a fleet", "use event:NAME");
    live_ = options_.has_window && !stored;
    return;
  }
  const ChosenDirectory chosen =
      choose_directory(choice, stored ? DirectoryUser::kReader : DirectoryUser::kDaemon);
  const bool wants_private = !options_.events.empty();
  if (wants_private && (stored || !choice.session_dir.empty() || choice.history)) {
    throw Error("--event starts a private daemon, which has no stored samples or directory",
                "to choose among recorded events, use event:NAME");
  }
  // A directory that was asked for by name, and is not there, is a mistake to report.
  const bool required =
      choice.history || (!choice.session_dir.empty() && !path_exists(chosen.path));
  choice = {.session_dir = chosen.path};
  if (stored) return;
  if (!wants_private) {
    if (chosen.implicit && !has_daemon(chosen.path) && has_daemon(kHistoryDirectory)) {
      choice.session_dir = kHistoryDirectory;
    }
    live_ = has_daemon(choice.session_dir);
    if (live_ || required) return;
    if (!chosen.implicit && !list_directory(SessionPaths{chosen.path}.current()).empty()) return;
    note("No daemon is running on " + chosen.path + ", so optop starts a private one.");
  }
  choice.session_dir = daemon_.emplace(options_.events).session_directory();
  live_ = true;
}

DaemonState Feed::flush_daemon(bool wants_newest) const {
  const std::string& directory = options_.read.directory.session_dir;
  const auto status = read_daemon_status(directory);
  if (!status) return DaemonState::kStopped;
  if (!status->sampling) return DaemonState::kPaused;
  const bool behind =
      wants_newest && request_dump(directory, kDumpPatience) == DumpOutcome::kNotDone;
  return behind ? DaemonState::kSilent : DaemonState::kSampling;
}

std::unique_ptr<Snapshot> Feed::load(const Window& window, Detail needed) {
  DaemonState daemon = DaemonState::kNone;
  TimeRange stored;
  TimeRange shown;
  std::unique_ptr<Snapshot> snapshot;
  try {
    if (live_) daemon = is_fleet() ? DaemonState::kSampling : flush_daemon(!window.end);
    if (!source_) source_ = open_source(options_.specification, options_.read);
    stored = source_->stored_range();
    if (live_ && is_fleet() && stored.begin < wall_now() - kFleetDelay)
      stored.end = std::min(stored.end, wall_now() - kFleetDelay);
    shown = window.within(stored);
    if (shown.length() <= kShortWindow && !is_fleet()) needed.threads = needed.cpus = true;
    const bool everything = stored.empty() || (window.whole && !window.end);
    snapshot = std::make_unique<Snapshot>(
        everything ? source_->load(needed) : source_->load(needed, shown), options_.demangling);
    snapshot->detail = needed;
    for (const Damage& file : snapshot->profile.damage) {
      if (std::ranges::count(damage_, file.path, &Damage::path) == 0) damage_.push_back(file);
    }
  } catch (const Error& error) {
    const bool empty = dynamic_cast<const EmptyResult*>(&error) != nullptr;
    if (!live_ && (!empty || window.whole || stored.empty())) throw;
    snapshot = std::make_unique<Snapshot>();
    snapshot->trouble = empty ? "No samples in this time." : printable(error.describe());
  }
  snapshot->daemon = daemon;
  snapshot->stored = stored;
  snapshot->shown = shown;
  return snapshot;
}

}  // namespace oprof::top
