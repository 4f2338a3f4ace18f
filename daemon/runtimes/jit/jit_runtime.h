#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "daemon/runtimes/jit/jit_process.h"

namespace oprof {

// Any runtime that writes a perf map or a jitdump. It follows each process that has executable
// memory with no file.
class JitRuntime final : public LanguageRuntime {
 public:
  JitRuntime(ImageWorkers& workers, FileFinder& finder) : workers_(workers), finder_(finder) {}

  // A runtime maps its jitdump file as executable, only so that profilers hear of it.
  static bool is_dump(std::string_view path);

  bool notice(const MapRecord& record) override;
  JitProcess* process_of(const RawSample& sample, const AddressSpace&) override {
    return process_at(sample.pid, sample.time);
  }
  [[nodiscard]] bool stacks_need_live_process() override;
  void process_ended(std::uint32_t pid) override;
  // Keeps up with the maps of processes that are being sampled, which dates their lines.
  void dispatch() override;
  void begin_final() override;
  void forget_unused() override;

 private:
  struct Moment {
    std::uint32_t pid = 0;
    Nanoseconds time = 0;
  };

  JitProcess* process_at(std::uint32_t pid, Nanoseconds time);
  void notice_dump(const MapRecord& record);
  void notice_memory(std::uint32_t pid, Nanoseconds time);
  void notice_exec(std::uint32_t pid, Nanoseconds time);

  ImageWorkers& workers_;
  FileFinder& finder_;
  std::mutex mutex_;
  // Each pid's, oldest first.
  std::unordered_map<std::uint32_t, std::vector<std::shared_ptr<JitProcess>>> processes_;
  std::array<Moment, 1024> recent_execs_{};
  std::array<Moment, 1024> recent_memories_{};  // The first of each process that is not followed.
};

}  // namespace oprof
