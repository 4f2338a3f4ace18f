#include "daemon/recorder/unwinder_pool.h"

#include <algorithm>
#include <limits>
#include <memory>

namespace oprof {
namespace {

constexpr std::size_t kSamplesPerPiece = 32;
// Fewer than this are done sooner than another thread would wake.
constexpr std::size_t kFewestSamplesToShare = 8 * kSamplesPerPiece;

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
    if (unwound[index].awaits_names && !sample.frames) {
      sample.frames = std::make_unique<Frames>(frames);
      sample.raw.stack = {};
      sample.detach(/*keep_stack=*/false);
    }
  }
}

}  // namespace

UnwinderPool::UnwinderPool(ImageRegistry& images, unsigned workers)
    : images_(images), workers_(workers) {
  unwinders_.emplace_back(images_);
}

std::size_t UnwinderPool::best_batch_size() const {
  return workers_.most_threads() == 0 ? kSamplesPerPiece : std::numeric_limits<std::size_t>::max();
}

void UnwinderPool::unwind(std::span<Sample> samples, bool may_wait, const Next& next) {
  const bool shared = workers_.most_threads() != 0 && samples.size() >= kFewestSamplesToShare;
  unwound_.resize(std::max(unwound_.size(), shared ? samples.size() : kSamplesPerPiece));
  const auto samples_of = [&](std::size_t piece) {
    const std::size_t first = piece * kSamplesPerPiece;
    return samples.subspan(first, std::min(kSamplesPerPiece, samples.size() - first));
  };
  const auto results_of = [&](std::size_t piece) {
    return std::span(unwound_).subspan(shared ? piece * kSamplesPerPiece : 0,
                                       samples_of(piece).size());
  };
  const auto work = [&](unsigned worker, std::size_t piece) {
    unwind_piece(unwinders_[worker], samples_of(piece), results_of(piece), may_wait);
  };
  const auto finish = [&](std::size_t piece) { next(samples_of(piece), results_of(piece)); };

  const std::size_t pieces = (samples.size() + kSamplesPerPiece - 1) / kSamplesPerPiece;
  if (shared) {
    while (unwinders_.size() <= workers_.most_threads()) unwinders_.emplace_back(images_);
    return workers_.run(pieces, work, finish);
  }
  for (std::size_t piece = 0; piece < pieces; ++piece) {
    work(0, piece);
    finish(piece);
  }
}

}  // namespace oprof
