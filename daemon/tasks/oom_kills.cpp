#include "daemon/tasks/oom_kills.h"

#include "daemon/bpf/kernel_offsets.h"
#include "daemon/bpf/programs.h"
#include "daemon/tasks/procfs.h"

namespace oprof {

std::unique_ptr<OomKills> OomKills::watch() {
  return in_initial_pid_namespace() ? make_if_bpf_allows<OomKills>() : nullptr;
}

OomKills::OomKills() : object_("kills for lack of memory", oom_kills_code()) {
  constexpr std::uint32_t kRingBytes = 64 << 10;  // A page, on any machine.
  const KernelOffsets::Offset offset = kernel_offsets().task_process_id;
  if (!offset) throw Error("this kernel does not say where it keeps a process's id");
  object_.set_constants(std::as_bytes(std::span(&*offset, 1)));
  object_.resize_map("ring", kRingBytes);
  object_.load();
  links_ = object_.attach_all("oprof_");
}

std::vector<OomKill> OomKills::take() {
  std::vector<OomKill> kills;
  object_.read_ring([&](Bytes record) {
    ByteReader fields(record);
    const auto pid = static_cast<std::uint32_t>(fields.read<std::uint64_t>());
    kills.push_back({pid, fields.read<Nanoseconds>() - monotonic_now() + wall_now()});
  });
  return kills;
}

}  // namespace oprof
