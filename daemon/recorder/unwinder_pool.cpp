#include "daemon/recorder/unwinder_pool.h"

#include <algorithm>
#include <exception>
#include <limits>
#include <memory>

namespace oprof {
namespace {

constexpr std::size_t kSamplesPerPiece = 32;
// Fewer than this are done sooner than another thread would wake.
constexpr std::size_t kFewestSamplesToShare = 8 * kSamplesPerPiece;

template <typename T>
std::span<T> piece_of(std::span<T> all, std::size_t piece) {
  const std::span<T> rest = all.subspan(piece * kSamplesPerPiece);
  return rest.first(std::min(kSamplesPerPiece, rest.size()));
}

void unwind_piece(Unwinder& unwinder, std::span<Sample> samples, std::span<Unwinding> unwound,
                  bool may_wait) {
  for (std::size_t index = 0; index < samples.size(); ++index) {
    unwound[index].sample = &samples[index].raw;
    unwound[index].space = &samples[index].space;
    unwound[index].awaits_names = samples[index].frames != nullptr;
    if (samples[index].frames) unwound[index].frames = *samples[index].frames;
  }
  unwinder.unwind(unwound, may_wait);
  for (std::size_t index = 0; index < samples.size(); ++index) {
    Sample& sample = samples[index];
    Frames& frames = unwound[index].frames;
    if (frames.end == StackEnd::kCopyEnded) {
      // The kernel's copy is not to blame for these. In the first, an image took too long to read.
      if (sample.stack_was_dropped) frames.end = StackEnd::kImageUnread;
      if (sample.stack_is_from_exit) frames.end = StackEnd::kNoUserState;
    }
    // An allocation is unwound from inside libopheap, but its `ip` is already the caller's.
    if (sample.heap && unwound[index].ready && frames.frames.size() > 1) {
      frames.frames.erase(frames.frames.begin());
    }
    if (unwound[index].awaits_names && !sample.frames) {
      sample.frames = std::make_unique<Frames>(frames);
      sample.detach(/*keep_stack=*/false);
      sample.stack_was_dropped = false;  // It has done its work.
    }
  }
}

}  // namespace

UnwinderPool::~UnwinderPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_waiting_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::size_t UnwinderPool::best_batch_size() const {
  return most_threads_ == 0 ? kSamplesPerPiece : std::numeric_limits<std::size_t>::max();
}

void UnwinderPool::unwind(std::span<Sample> samples, bool may_wait, const Next& next) {
  const bool shared = most_threads_ != 0 && samples.size() >= kFewestSamplesToShare;
  unwound_.resize(std::max(unwound_.size(), shared ? samples.size() : kSamplesPerPiece));
  if (shared) return share_out(samples, may_wait, next);
  for (std::size_t piece = 0; piece * kSamplesPerPiece < samples.size(); ++piece) {
    const std::span<Sample> some = piece_of(samples, piece);
    unwind_piece(own_unwinder_, some, {unwound_.data(), some.size()}, may_wait);
    next(some, {unwound_.data(), some.size()});
  }
}

// The caller gives priority to `next`, since no other thread can do that.
void UnwinderPool::share_out(std::span<Sample> samples, bool may_wait, const Next& next) {
  const std::size_t pieces = (samples.size() + kSamplesPerPiece - 1) / kSamplesPerPiece;
  const std::size_t helpers = std::min<std::size_t>(most_threads_, pieces / 4);
  while (threads_.size() < helpers) {
    threads_.emplace_back(&UnwinderPool::serve, this, std::ref(unwinders_.emplace_back(images_)));
  }
  std::unique_lock lock(mutex_);
  shared_ = samples;
  may_wait_ = may_wait;
  done_.assign(pieces, false);
  next_piece_ = 0;
  for (std::size_t i = 0; i < helpers; ++i) work_waiting_.notify_one();

  std::exception_ptr failure;  // Held back while others still use the samples.
  for (std::size_t finished = 0; finished < pieces;) {
    if (done_[finished]) {
      lock.unlock();
      try {
        next(piece_of(samples, finished),
             piece_of(std::span(unwound_).first(samples.size()), finished));
      } catch (...) {
        failure = std::current_exception();
      }
      ++finished;
      lock.lock();
    } else if (next_piece_ < pieces) {
      do_next_piece(own_unwinder_, lock);
    } else {
      piece_done_.wait(lock);
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void UnwinderPool::serve(Unwinder& unwinder) {
  std::unique_lock lock(mutex_);
  for (;;) {
    work_waiting_.wait(lock, [&] { return stopping_ || next_piece_ < done_.size(); });
    if (stopping_) return;
    do_next_piece(unwinder, lock);
    piece_done_.notify_one();
  }
}

void UnwinderPool::do_next_piece(Unwinder& unwinder, std::unique_lock<std::mutex>& lock) {
  const std::size_t piece = next_piece_++;
  lock.unlock();
  unwind_piece(unwinder, piece_of(shared_, piece),
               piece_of(std::span(unwound_).first(shared_.size()), piece), may_wait_);
  lock.lock();
  done_[piece] = true;
}

}  // namespace oprof
