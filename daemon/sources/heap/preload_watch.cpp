#include "daemon/sources/heap/preload_watch.h"

#include <utility>

#include "libop/base/files.h"
#include "libopheap/protocol.h"

namespace oprof {

std::vector<std::string> PreloadWatch::follow(std::span<const RecordRef> records) {
  std::vector<RecordRef> of_tasks;
  for (const RecordRef& record : records) {
    if (!record.bytes.empty() && record.stream->attr.task) of_tasks.push_back(record);
  }
  sort_by_time(of_tasks);

  changed_.clear();
  std::vector<std::string> paths;
  const auto end = [&](std::uint32_t pid, bool by_exec) {
    const auto known = programs_.find(pid);
    if (known == programs_.end()) return;
    Program ended = std::exchange(known->second, {.lacks_library = true});
    if (ended.lacks_library && !ended.path.empty()) paths.push_back(std::move(ended.path));
    if (!by_exec) programs_.erase(known);
  };
  for (const RecordRef& record : of_tasks) {
    const std::uint32_t type = header_of(record.bytes).type;
    if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
      const auto life = decode_life(record.bytes);
      if (!life || life->pid != life->tid) continue;
      end(life->pid, /*by_exec=*/false);
      if (type == PERF_RECORD_FORK && programs_.contains(life->parent_pid)) programs_[life->pid];
    } else if (type == PERF_RECORD_COMM) {
      const auto comm = decode_comm(record.bytes);
      if (comm) changed_.insert(comm->pid);
      if (comm && comm->exec) end(comm->pid, /*by_exec=*/true);
    } else if (type == PERF_RECORD_MMAP2) {
      const auto map = decode_mmap(record.bytes);
      if (map) changed_.insert(map->pid);
      const auto known = map ? programs_.find(map->pid) : programs_.end();
      if (!map || known == programs_.end()) continue;
      if (known->second.path.empty()) known->second.path = map->path;
      if (base_name(map->path) == kHeapLibrary) known->second.lacks_library = false;
    }
  }
  return paths;
}

}  // namespace oprof
