#include "daemon/runtimes/hotspot/hotspot_runtime.h"

#include <algorithm>
#include <iterator>

#include "daemon/binaries/mapped_code.h"
#include "daemon/code/proc_files.h"
#include "libop/base/files.h"

namespace oprof {

bool HotSpotRuntime::notice(const MapRecord& record) {
  if (workers_.settings().offline || !base_name(record.path).starts_with("libjvm.so")) return false;
  const std::lock_guard lock(mutex_);
  std::vector<Jvm>& jvms = jvms_[record.pid];
  // /proc tells again of what we know.
  if (record.time != 0 || jvms.empty() || jvms.back().library_start != record.start) {
    jvms.push_back({record.time, record.start});
  }
  return false;
}

JvmProcess* HotSpotRuntime::process_of(const RawSample& sample, const AddressSpace& space) {
  const std::lock_guard lock(mutex_);
  const auto found = jvms_.find(sample.pid);
  // A time in the future is from a replay, and no reading would catch up with it.
  if (found == jvms_.end() || sample.time > monotonic_now()) return nullptr;
  for (auto jvm = found->second.rbegin(); jvm != found->second.rend(); ++jvm) {
    const Mapping* library = space.find(jvm->library_start);
    if (jvm->mapped_at > sample.time || library == nullptr || library->code->anonymous) continue;
    if (!jvm->process) {
      jvm->process = std::make_shared<JvmProcess>(workers_, image_, sample.pid, *library);
    }
    return jvm->process->is_unreadable() ? nullptr : jvm->process.get();
  }
  return nullptr;
}

void HotSpotRuntime::dispatch() {
  const std::lock_guard lock(mutex_);
  for (const auto& [pid, jvms] : jvms_) {
    for (const Jvm& jvm : jvms) {
      if (jvm.process) jvm.process->dispatch();
    }
  }
}

void HotSpotRuntime::forget_unused() {
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = monotonic_now();
  for (auto entry = jvms_.begin(); entry != jvms_.end();) {
    std::vector<Jvm>& jvms = entry->second;
    const bool ended = has_ended(entry->first);
    for (Jvm& jvm : jvms) {
      if (jvm.gone_by == 0 && (ended || &jvm != &jvms.back())) jvm.gone_by = now;
      if (jvm.process) jvm.process->tidy();
    }
    std::erase_if(jvms, [&](const Jvm& jvm) {
      return jvm.gone_by != 0 && now - jvm.gone_by > kLongestImageWait;
    });
    entry = jvms.empty() ? jvms_.erase(entry) : std::next(entry);
  }
}

}  // namespace oprof
