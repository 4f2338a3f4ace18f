#include "daemon/collector/collector.h"

#include <sys/resource.h>

#include <csignal>
#include <future>
#include <utility>

#include "daemon/collector/engine.h"
#include "daemon/rings/own_hits.h"

namespace oprof {
namespace {

// Threads that start meanwhile leave signals to the program's own.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

void raise_to_hard_limit(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(resource, &limit);
}

}  // namespace

Collector::Collector(CollectorConfig config) {
  if (config.target.kind != Target::Kind::kSystem &&
      !Procfs().status(static_cast<std::uint32_t>(config.target.pid))) {
    throw Error("there is no process " + std::to_string(config.target.pid));
  }
  raise_to_hard_limit(RLIMIT_NOFILE);
  raise_to_hard_limit(RLIMIT_MEMLOCK);
  SamplingSettings settings = config.settings;
  {
    const SignalsBlocked blocked;
    const CollectorThreadName name;
    engine_ = std::make_unique<CollectorEngine>(std::move(config));
  }
  reconfigure(std::move(settings));
}

Collector::~Collector() {
  try {
    finish();
  } catch (const std::exception& failure) {
    engine_->log(failure.what());
  }
}

void Collector::start() {
  const std::lock_guard lock(one_at_a_time_);
  engine_->call([&] { engine_->start(); });
}

void Collector::pause() {
  const std::lock_guard lock(one_at_a_time_);
  std::future<void> stored;
  engine_->call([&] { stored = engine_->pause(); });
  stored.get();
}

void Collector::dump() {
  const std::lock_guard lock(one_at_a_time_);
  std::future<void> stored;
  engine_->call([&] { stored = engine_->dump(); });
  stored.get();
}

void Collector::reconfigure(SamplingSettings settings) {
  const std::lock_guard lock(one_at_a_time_);
  std::optional<SourceSet> sources = engine_->open(settings);
  // The old events are closed here, on return, since the kernel can take long over that too.
  engine_->call([&] { engine_->apply(std::move(settings), sources); });
}

void Collector::between_segments(const std::function<void()>& action) {
  const std::lock_guard lock(one_at_a_time_);
  std::future<void> sealed;
  std::promise<void> resume;  // Also if `action` throws, as it is destroyed.
  engine_->call([&] {
    engine_->dump();
    sealed = engine_->end_segment();
    engine_->writer().run([held = resume.get_future().share()](SessionWriter&) { held.wait(); });
  });
  sealed.wait();
  action();
}

void Collector::finish() {
  const std::lock_guard lock(one_at_a_time_);
  if (std::exchange(finished_, true)) return;
  std::future<void> stored;
  std::future<void> sealed;
  engine_->call([&] {
    stored = engine_->pause();
    sealed = engine_->end_segment();
  });
  sealed.wait();
  stored.get();
  sealed.get();
}

CollectorStatistics Collector::statistics() const { return engine_->statistics(); }

}  // namespace oprof
