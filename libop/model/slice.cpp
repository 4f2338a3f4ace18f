#include "libop/model/slice.h"

#include <algorithm>

namespace oprof {
namespace {

std::uint64_t pair_bits(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32 | low;
}

std::uint64_t hash_axes(const Count& count) {
  const std::uint64_t hash =
      mix_hash(pair_bits(count.leaf, count.callers), count.time + count.event);
  return mix_hash(hash + count.label, pair_bits(count.task, count.cpu));
}

}  // namespace

TaskId CountTable::task(const Task& task) {
  const std::uint64_t thread = mix_hash(pair_bits(task.tid, task.comm), task.process_start);
  return task_index_.intern(tasks_, task,
                            mix_hash(thread, pair_bits(task.application, task.cgroup)));
}

void CountTable::add(const Count& count) {
  const std::uint64_t hash = hash_axes(count);
  const auto fresh = static_cast<std::uint32_t>(counts_.size());
  const std::uint32_t id = count_index_.find_or_add(hash, fresh, [&](std::uint32_t known) {
    const Count& other = counts_[known];
    return other.leaf == count.leaf && other.callers == count.callers && other.task == count.task &&
           other.time == count.time && other.cpu == count.cpu && other.event == count.event &&
           other.label == count.label;
  });
  if (id == fresh) {
    counts_.push_back(count);
    return;
  }
  Count& total = counts_[id];
  total.samples += count.samples;
  total.weight += count.weight;
  total.longest = std::max(total.longest, count.longest);
}

void CountTable::expect(std::span<const Count> counts) const {
  for (const Count& count : counts) count_index_.prefetch_slot(hash_axes(count));
  for (const Count& count : counts) count_index_.prefetch_row(counts_, hash_axes(count));
}

void CountTable::restart() {
  task_index_.clear();
  count_index_.clear();
}

void add_loss(std::vector<Loss>& losses, Loss loss) {
  if (loss.count == 0) return;
  for (Loss& known : losses) {
    if (known.cause == loss.cause) {
      known.count += loss.count;
      return;
    }
  }
  losses.push_back(loss);
}

void add_notice(std::vector<std::string>& notices, const std::string& notice) {
  if (std::find(notices.begin(), notices.end(), notice) == notices.end()) notices.push_back(notice);
}

}  // namespace oprof
