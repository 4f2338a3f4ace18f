#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "daemon/images/jit_process.h"

namespace oprof {

// The processes that have executable memory with no file. Safe on any thread.
class JitProcesses {
 public:
  JitProcesses(Workshop& workshop, FileFinder& finder) : workshop_(workshop), finder_(finder) {}

  // The one that had this pid at that time. It lasts for several seconds after its end.
  JitProcess& at(std::uint32_t pid, Nanoseconds time);
  // A runtime maps its jitdump file as executable, only so that profilers hear of it.
  static bool is_dump(std::string_view path);
  void notice_dump(const MapRecord& record);
  void notice_exec(std::uint32_t pid, Nanoseconds time);
  void process_ended(std::uint32_t pid);

  // Keeps up with the maps of processes that are being sampled, which dates their lines.
  void dispatch();
  void refresh_all();
  void forget_unused();

 private:
  struct Exec {
    std::uint32_t pid = 0;
    Nanoseconds time = 0;
  };

  Workshop& workshop_;
  FileFinder& finder_;
  std::mutex mutex_;
  // Each pid's, oldest first.
  std::unordered_map<std::uint32_t, std::vector<std::shared_ptr<JitProcess>>> processes_;
  std::array<Exec, 1024> recent_execs_{};
};

}  // namespace oprof
