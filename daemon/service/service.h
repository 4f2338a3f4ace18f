// The daemon: a collector of the whole system, and the ways to control it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/collector/collector.h"
#include "daemon/service/housekeeper.h"
#include "daemon/settings/sampling_plan.h"
#include "libop/base/signal_queue.h"
#include "libop/ipc/server.h"
#include "libop/ipc/session_lock.h"
#include "libop/ipc/status_page.h"
#include "libop/session/directory.h"
#include "libop/upkeep/log_file.h"

namespace oprof {

struct ServiceOptions {
  std::string directory;  // Already prepared.
  std::optional<gid_t> readers;
  bool paused = false;
  bool verbose = false;
  bool log_to_stderr = false;
};

// Use from the main thread, which serves one request at a time. The rings are drained on the
// collector's threads, so neither a slow request nor a stalled client costs a sample.
class Service {
 public:
  // On return it samples, unless asked to start paused, and takes requests.
  Service(ServiceOptions options, SessionLock lock, const SamplingPlan& plan);

  // Until it is told to end. Throws if the collector fails.
  void run();
  // The clients that wait for the daemon to have ended.
  std::vector<UniqueFd> take_leavers() { return server_->take_leavers(); }

 private:
  void look_around();
  void logging_failure(const std::function<void()>& step);
  void handle_signal(int signal);
  Reply handle(const Request& request);
  bool perform(const Request& request);
  bool set_sampling(bool sampling);
  void configure(const std::string& daemonrc);
  void reset();
  void snapshot(const std::string& name);
  void replace_current(const std::function<void()>& action);
  void make_current();
  void watch_over_directory();
  void keep_within_limits();
  void log_plan(const SamplingPlan& plan);
  void log_progress();
  [[nodiscard]] DaemonStatus status() const;

  ServiceOptions options_;
  SessionPaths paths_;
  SessionLock lock_;
  SignalQueue signals_;
  UniqueFd directory_events_;
  UniqueFd current_;  // The samples/current that is being written.
  Settings settings_;
  std::string daemonrc_;  // The same, as the status page gives them.
  LogFile log_;
  Housekeeper housekeeper_;
  std::optional<Collector> collector_;
  std::optional<ControlServer> server_;
  std::optional<StatusPage> page_;
  WallTime started_ = wall_now();
  Nanoseconds next_look_around_ = 0;
  Nanoseconds next_limit_check_ = 0;
  Nanoseconds next_progress_ = 0;
  std::string last_failure_;  // One that repeats is logged once.
  bool sampling_ = false;     // As last asked for.
  bool ending_ = false;
};

}  // namespace oprof
