// Where optop's samples come from: a daemon, its own or another's, or what is stored.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libop/present/numbers.h"
#include "libop/query/read_options.h"
#include "report/analysis/functions.h"
#include "report/optop/private_daemon.h"
#include "report/optop/window.h"

namespace oprof::top {

enum class DaemonState { kNone, kSampling, kPaused, kSilent, kStopped };

// One window's samples. It stays where it is made, as `functions` points into it.
struct Snapshot {
  explicit Snapshot(Profile loaded = {}, Demangling demangling = Demangling::kNormal);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  [[nodiscard]] bool has(const Detail& needed) const {
    return detail.threads >= needed.threads && detail.cpus >= needed.cpus &&
           (detail.threads || detail.cgroups >= needed.cgroups);
  }

  Profile profile;
  Functions functions;
  std::vector<Scale> scales;
  Detail detail = Detail::everything();
  TimeRange shown;
  TimeRange stored;
  DaemonState daemon = DaemonState::kNone;
  std::string trouble;  // Why there are no samples, if there are none.
};

struct FeedOptions {
  Specification specification;
  ReadOptions read;
  Demangling demangling = Demangling::kNormal;
  std::vector<std::string> events;  // If there are any, a private daemon is wanted.
  bool has_window = false;          // Only then is a fleet followed.
};

// Use from one thread at a time.
class Feed {
 public:
  // Throws if there is neither a daemon, nor the right to start one, nor anything stored.
  explicit Feed(FeedOptions options);

  [[nodiscard]] bool live() const { return live_; }
  // The specification's words, else the directory.
  [[nodiscard]] const std::string& origin() const { return origin_; }

  // All that any load() could not read.
  [[nodiscard]] const std::vector<Damage>& damage() const { return damage_; }

  // With a daemon, a failure to read may pass, and so it is only the snapshot's `trouble`.
  // A short window has every axis, so that regrouping is instant; a long one only those needed.
  std::unique_ptr<Snapshot> load(const Window& window, Detail needed);

 private:
  [[nodiscard]] bool is_fleet() const { return !options_.read.fleet.url.empty(); }
  void choose_source();
  [[nodiscard]] DaemonState flush_daemon(bool wants_newest) const;

  FeedOptions options_;
  std::optional<PrivateDaemon> daemon_;
  std::unique_ptr<ProfileSource> source_;
  std::string origin_;
  std::vector<Damage> damage_;
  bool live_ = false;
};

}  // namespace oprof::top
