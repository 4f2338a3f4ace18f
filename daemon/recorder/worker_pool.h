#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace oprof {

// Spreads numbered pieces of work over threads, and hands their results back in order.
// The threads start when they are first needed, and sleep between calls.
class WorkerPool {
 public:
  using Work = std::function<void(unsigned worker, std::size_t piece)>;
  using Finish = std::function<void(std::size_t piece)>;

  explicit WorkerPool(unsigned most_threads) : most_threads_(most_threads) {}
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // work() runs on any thread, and must not throw; the caller is worker 0. finish() runs on the
  // caller's, which gives it priority, since no other thread can do it.
  void run(std::size_t pieces, const Work& work, const Finish& finish);

  [[nodiscard]] unsigned most_threads() const { return most_threads_; }
  [[nodiscard]] std::size_t threads() const { return threads_.size(); }

 private:
  void serve(unsigned worker);
  void do_next_piece(unsigned worker, std::unique_lock<std::mutex>& lock);

  unsigned most_threads_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable work_waiting_;
  std::condition_variable piece_done_;
  const Work* work_ = nullptr;
  std::vector<bool> done_;
  std::size_t next_piece_ = 0;
  bool stopping_ = false;
};

}  // namespace oprof
