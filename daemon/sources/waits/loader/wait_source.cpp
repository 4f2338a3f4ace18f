#include <memory>
#include <vector>

#include "daemon/sources/waits/loader/wait_probe.h"
#include "daemon/sources/waits/waits.h"

namespace oprof {
namespace {

class BatchSink final : public WaitSink {
 public:
  BatchSink(const SourceConfig& config, Batch& batch) : config_(config), batch_(batch) {}

  void add(const WaitSample& wait) override {
    batch_.samples.push_back(
        to_sample(wait, config_.numbers[wait.event], config_.events[wait.event].stack_depth));
  }
  void lose(Loss loss) override { batch_.losses.push_back({loss, batch_.time}); }
  void notice(const std::string& sentence) override { batch_.notices.push_back(sentence); }

 private:
  const SourceConfig& config_;
  Batch& batch_;
};

class WaitSource final : public SampleSource {
 public:
  explicit WaitSource(const SourceConfig& config) : config_(config) {
    for (std::uint32_t event = 0; event < config.events.size(); ++event) {
      probes_.push_back(std::make_unique<WaitProbe>(config, event));
    }
  }

  void set_enabled(bool enabled) override {
    for (const auto& probe : probes_) probe->set_enabled(enabled);
  }

  [[nodiscard]] std::vector<int> poll_descriptors() const override {
    std::vector<int> descriptors;
    descriptors.reserve(probes_.size());
    for (const auto& probe : probes_) descriptors.push_back(probe->poll_descriptor());
    return descriptors;
  }

  void drain(Batch& batch, bool settle) override {
    BatchSink sink(config_, batch);
    for (const auto& probe : probes_) probe->drain(batch.time.end, settle, sink);
  }

 private:
  SourceConfig config_;
  std::vector<std::unique_ptr<WaitProbe>> probes_;
};

}  // namespace

std::unique_ptr<SampleSource> open_wait_source(const SourceConfig& config) {
  return std::make_unique<WaitSource>(config);
}

}  // namespace oprof
