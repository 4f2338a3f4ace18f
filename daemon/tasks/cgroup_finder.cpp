#include "daemon/tasks/cgroup_finder.h"

#include <algorithm>
#include <memory>

namespace oprof {
namespace {

// A process is mostly moved when it is young, so its cgroup is trusted longer as it ages.
constexpr Nanoseconds kCgroupTrustedAtLeast = 100 * kMillisecond;
constexpr Nanoseconds kCgroupTrustedAtMost = 4 * kSecond;
// A younger process is taken to be where its parent is: most are gone before /proc is asked.
constexpr Nanoseconds kCgroupInheritedFor = 2 * kMillisecond;
constexpr std::size_t kMostCgroupNames = 4096;

}  // namespace

bool CgroupFinder::awaits(const ProcQuestion& question) {
  return questions_.ask(question) || questions_.awaits(question.topic, question.subject);
}

const CgroupPath* CgroupFinder::find(TrackedProcess& process, std::uint32_t tid, Nanoseconds time,
                                     std::uint64_t cgroup_id) {
  const TaskTableConfig& config = tasks_.config();
  if (!config.reader) return &process.cgroup;
  Moment moment{time, config.last_cgroup_move ? config.last_cgroup_move() : time};
  if (const auto name = names_.find(cgroup_id); name != names_.end()) {
    moment.in_unified_root = name->second.is_doubtful;
    if (name->second.path && !moment.in_unified_root) return &name->second.path;
  } else if (cgroup_id != 0 && awaits({ProcTopic::kCgroupName, cgroup_id})) {
    return nullptr;
  }
  return update(process, tid, moment) ? &process.cgroup : nullptr;
}

// False while an answer is awaited.
bool CgroupFinder::update(TrackedProcess& process, std::uint32_t tid, const Moment& moment) {
  if (moment.last_move < process.cgroup_certain_at) return true;
  const auto age_at = [&](Nanoseconds time) { return tasks_.wall(time) - process.record.start; };
  const auto parent = process.parent.lock();
  const bool unread = process.cgroup_read_at == 0;
  const bool young = age_at(moment.time) < kCgroupInheritedFor;
  // In the unified hierarchy, a child can also be born elsewhere than its parent is.
  const bool unmoved = moment.in_unified_root && age_at(moment.last_move) < 0;
  if (unread && parent && (young || unmoved)) {
    if (!inherit(process, *parent, moment)) return false;
    const bool certain = unmoved && moment.last_move < parent->cgroup_certain_at;
    if (certain) process.cgroup_certain_at = moment.time;
    if (certain || young) return true;
  }
  const Nanoseconds trusted_for =
      std::clamp(4 * std::min(age_at(process.cgroup_read_at), kMinute), kCgroupTrustedAtLeast,
                 process.kernel_thread ? kMinute : kCgroupTrustedAtMost);
  const bool due = unread || moment.time - process.cgroup_read_at >= trusted_for;
  // It may have ended since it was asked, and the answer still be on its way.
  const bool waits =
      due && (process.live_threads != 0
                  ? awaits({ProcTopic::kCgroup, process.record.pid, tid, moment.time})
                  : questions_.awaits(ProcTopic::kCgroup, process.record.pid));
  // The parent is asked at once too, as it may be gone by the time that the child turns out to be.
  const bool needs_parent = parent && process.cgroup_certain_at == 0;
  return (!needs_parent || inherit(process, *parent, moment)) && !waits;
}

bool CgroupFinder::inherit(TrackedProcess& process, TrackedProcess& parent, const Moment& moment) {
  const bool known = update(parent, parent.record.pid, moment);
  process.cgroup = parent.cgroup;
  return known;
}

void CgroupFinder::on_name(const ProcAnswer& answer) {
  if (names_.size() > kMostCgroupNames) names_.clear();
  names_[answer.question.subject] = {
      answer.text.empty() ? nullptr : std::make_shared<std::string>(answer.text),
      answer.is_doubtful};
}

void CgroupFinder::on_cgroup(TrackedProcess& process, const ProcAnswer& answer) {
  process.cgroup_read_at = std::max(answer.question.time, answer.read_at);
  const bool is_known = answer.text == path_in(process.cgroup);
  if (answer.text.empty() || (answer.is_doubtful && !process.kernel_thread && !is_known)) return;
  process.cgroup_certain_at = answer.question.time;
  if (!is_known) process.cgroup = std::make_shared<std::string>(answer.text);
}

}  // namespace oprof
