#include <memory>
#include <vector>

#include "daemon/waits/loader/wait_probe.h"
#include "daemon/waits/waits.h"

namespace oprof {
namespace {

class WaitSource final : public SampleSource {
 public:
  explicit WaitSource(const SourceConfig& config) {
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

  void drain(Nanoseconds now, bool settle, SampleSink& sink) override {
    for (const auto& probe : probes_) probe->drain(now, settle, sink);
  }

 private:
  std::vector<std::unique_ptr<WaitProbe>> probes_;
};

}  // namespace

std::unique_ptr<SampleSource> open_wait_source(const SourceConfig& config) {
  return std::make_unique<WaitSource>(config);
}

}  // namespace oprof
