#include "daemon/recorder/worker_pool.h"

#include <algorithm>
#include <exception>

namespace oprof {

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_waiting_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::do_next_piece(unsigned worker, std::unique_lock<std::mutex>& lock) {
  const std::size_t piece = next_piece_++;
  const Work& work = *work_;
  lock.unlock();
  work(worker, piece);
  lock.lock();
  done_[piece] = true;
}

void WorkerPool::serve(unsigned worker) {
  std::unique_lock lock(mutex_);
  for (;;) {
    work_waiting_.wait(lock, [&] { return stopping_ || next_piece_ < done_.size(); });
    if (stopping_) return;
    do_next_piece(worker, lock);
    piece_done_.notify_one();
  }
}

void WorkerPool::run(std::size_t pieces, const Work& work, const Finish& finish) {
  const std::size_t helpers = std::min<std::size_t>(most_threads_, pieces / 4);
  while (threads_.size() < helpers) {
    threads_.emplace_back(&WorkerPool::serve, this, static_cast<unsigned>(threads_.size() + 1));
  }
  std::unique_lock lock(mutex_);
  work_ = &work;
  done_.assign(pieces, false);
  next_piece_ = 0;
  for (std::size_t i = 0; i < helpers; ++i) work_waiting_.notify_one();

  std::exception_ptr failure;  // Held back while others still use `work`.
  for (std::size_t finished = 0; finished < pieces;) {
    if (done_[finished]) {
      lock.unlock();
      try {
        finish(finished);
      } catch (...) {
        failure = std::current_exception();
      }
      ++finished;
      lock.lock();
    } else if (next_piece_ < pieces) {
      do_next_piece(0, lock);
    } else {
      piece_done_.wait(lock);
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace oprof
