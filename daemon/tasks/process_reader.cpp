#include "daemon/tasks/process_reader.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

namespace oprof {
namespace {

constexpr Nanoseconds kSlowRead = 5 * kMillisecond;  // Other reads then get a thread of their own.
constexpr Nanoseconds kHopelessRead = 10 * kSecond;

template <typename Answer>
bool comes_within(const std::future<Answer>& answer, Nanoseconds time) {
  return answer.wait_for(std::chrono::nanoseconds(time)) == std::future_status::ready;
}

}  // namespace

ProcessReader::ProcessReader(Procfs procfs, Nanoseconds patience)
    : procfs_(std::move(procfs)),
      queue_(std::make_unique<WorkQueue>(WorkQueue::Limits{kSlowRead, kSlowRead, kHopelessRead})),
      full_patience_(patience) {}

ProcessReader::~ProcessReader() {
  // A thread that is stuck goes on using the queue.
  if (!queue_->stop(full_patience_)) std::ignore = queue_.release();
}

bool ProcessReader::ask(std::uint32_t pid, std::uint32_t tid, MemoryParts parts, Use use) {
  if (std::ranges::count(questions_, pid, &Question::pid) != 0) return false;
  const auto read = std::make_shared<std::packaged_task<std::unique_ptr<ProcessMemory>()>>(
      [procfs = procfs_, pid, tid, parts] { return procfs.memory(pid, tid, parts); });
  questions_.push_back({pid, read->get_future(), std::move(use)});
  // With a `give_up`, the queue drops a read that finds every thread stuck.
  queue_->post({.key = pid, .run = [read] { (*read)(); }, .give_up = [] {}});
  return true;
}

void ProcessReader::collect() {
  if (questions_.empty()) return;
  const Nanoseconds deadline = monotonic_now() + patience_;
  bool waited_in_vain = false;
  // The last is likely to be answered last, so waiting for it first takes one wake-up.
  for (auto question = questions_.rbegin(); question != questions_.rend(); ++question) {
    if (std::exchange(question->is_late, true)) continue;
    while (!comes_within(question->answer, std::min(kSlowRead, deadline - monotonic_now()))) {
      waited_in_vain = monotonic_now() >= deadline;
      if (waited_in_vain) break;
      queue_->supervise();
    }
  }
  if (waited_in_vain) patience_ /= 2;
  questions_.remove_if([](Question& question) {
    if (!comes_within(question.answer, 0)) return false;
    try {
      question.use(*question.answer.get());
    } catch (const std::future_error&) {
      question.use({});
    }
    return true;
  });
  if (!questions_.empty()) queue_->supervise();
}

}  // namespace oprof
