#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "daemon/recorder/sample.h"

namespace oprof {

// Unwinds samples a few dozen at a time, on several threads if there are many. The threads start
// when they are first needed, and sleep between calls.
class UnwinderPool {
 public:
  using Next = std::function<void(std::span<Sample>, std::span<const Unwinding>)>;

  UnwinderPool(ImageRegistry& images, unsigned workers) : images_(images), most_threads_(workers) {}
  UnwinderPool(const UnwinderPool&) = delete;
  UnwinderPool& operator=(const UnwinderPool&) = delete;
  ~UnwinderPool();

  // Hands them to `next` in order, on the caller's thread. `may_wait` is as for an Unwinder.
  void unwind(std::span<Sample> samples, bool may_wait, const Next& next);

  // With nobody to share them, samples are best unwound while their records are in the cache.
  [[nodiscard]] std::size_t best_batch_size() const;
  [[nodiscard]] std::size_t threads() const { return threads_.size() + 1; }

 private:
  void share_out(std::span<Sample> samples, bool may_wait, const Next& next);
  void serve(Unwinder& unwinder);
  void do_next_piece(Unwinder& unwinder, std::unique_lock<std::mutex>& lock);

  ImageRegistry& images_;
  const unsigned most_threads_;
  Unwinder own_unwinder_{images_};
  std::deque<Unwinder> unwinders_;  // By thread.
  std::vector<std::thread> threads_;
  std::vector<Unwinding> unwound_;

  std::mutex mutex_;
  std::condition_variable work_waiting_;
  std::condition_variable piece_done_;
  std::span<Sample> shared_;
  bool may_wait_ = true;
  std::vector<bool> done_;  // By piece of `shared_`.
  std::size_t next_piece_ = 0;
  bool stopping_ = false;
};

}  // namespace oprof
