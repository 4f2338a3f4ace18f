#include "daemon/collector/collector.h"

#include <sys/resource.h>

#include <future>
#include <utility>

#include "daemon/collector/engine.h"
#include "daemon/rings/own_hits.h"
#include "libop/base/held_signals.h"

namespace oprof {
namespace {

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
    const HeldSignals held;  // The new threads leave signals to the program's own.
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
