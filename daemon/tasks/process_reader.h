#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <list>
#include <memory>

#include "daemon/code/work_queue.h"
#include "daemon/tasks/procfs.h"

namespace oprof {

// Reading a process's mappings or command line takes its memory lock, which it may hold for ever,
// as when it waits for a dead file server. So other threads read them. Most answers come at once,
// and are waited for; a late one is used when it comes. Use from one thread.
class ProcessReader {
 public:
  using Use = std::function<void(const ProcessMemory&)>;

  // `patience` is the longest wait for an answer.
  ProcessReader(Procfs procfs, Nanoseconds patience);
  ProcessReader(const ProcessReader&) = delete;
  ProcessReader& operator=(const ProcessReader&) = delete;
  ~ProcessReader();

  // False if the process has yet to answer an earlier question.
  bool ask(std::uint32_t pid, std::uint32_t tid, MemoryParts parts, Use use);
  // Waits briefly for the new questions, and calls `use` for all that have their answers.
  void collect();
  // Between two calls of this, waits that end without an answer take at most twice that in all.
  void renew_patience() { patience_ = full_patience_; }

 private:
  struct Question {
    std::uint32_t pid = 0;
    std::future<std::unique_ptr<ProcessMemory>> answer;
    Use use;
    bool is_late = false;
  };

  Procfs procfs_;
  std::unique_ptr<WorkQueue> queue_;
  std::list<Question> questions_;
  Nanoseconds full_patience_;
  Nanoseconds patience_ = full_patience_;
};

}  // namespace oprof
