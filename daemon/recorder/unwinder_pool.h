#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "daemon/recorder/sample.h"
#include "daemon/recorder/worker_pool.h"

namespace oprof {

// Unwinds samples a few dozen at a time, on several threads if there are many.
class UnwinderPool {
 public:
  using Next = std::function<void(std::span<Sample>, std::span<const Unwinding>)>;

  UnwinderPool(ImageRegistry& images, unsigned workers);

  // Hands them to `next` in order, on the caller's thread. `may_wait` is as for an Unwinder.
  void unwind(std::span<Sample> samples, bool may_wait, const Next& next);

  // With nobody to share them, samples are best unwound while their records are in the cache.
  [[nodiscard]] std::size_t best_batch_size() const;
  [[nodiscard]] std::size_t threads() const { return workers_.threads() + 1; }

 private:
  ImageRegistry& images_;
  std::vector<Unwinder> unwinders_;  // By worker.
  WorkerPool workers_;
  std::vector<Unwinding> unwound_;
};

}  // namespace oprof
