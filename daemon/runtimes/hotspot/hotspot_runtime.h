#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "daemon/runtimes/hotspot/jvm_process.h"

namespace oprof {

// The JVM of OpenJDK. It follows each process that maps libjvm.so. Its frames are all in the copy
// of the stack, so it needs no BPF: only the right to read the process's memory.
class HotSpotRuntime final : public LanguageRuntime {
 public:
  explicit HotSpotRuntime(ImageWorkers& workers) : workers_(workers) {}

  bool notice(const MapRecord& record) override;
  JvmProcess* process_of(const RawSample& sample, const AddressSpace& space) override;
  [[nodiscard]] bool stacks_need_live_process() override {
    const std::lock_guard lock(mutex_);
    return !jvms_.empty();
  }
  // That is also said at an exec, and out of order. forget_unused() looks for itself.
  void process_ended(std::uint32_t) override {}
  void dispatch() override;
  void begin_final() override {}
  void forget_unused() override;

 private:
  // The frames of all JVMs lie in it.
  struct JavaImage final : CodeImage {
    [[nodiscard]] Image describe() const override {
      return {.kind = ImageKind::kJit, .path = "[java]", .names = NameSource::kJitMap};
    }
    [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t, Nanoseconds) const override {
      return std::nullopt;
    }
  };
  struct Jvm {
    Nanoseconds mapped_at = 0;
    std::uint64_t library_start = 0;
    Nanoseconds gone_by = 0;
    std::shared_ptr<JvmProcess> process;  // From its first sample in generated code.
  };

  ImageWorkers& workers_;
  JavaImage image_;
  std::mutex mutex_;
  std::unordered_map<std::uint32_t, std::vector<Jvm>> jvms_;  // Each pid's, oldest first.
};

}  // namespace oprof
