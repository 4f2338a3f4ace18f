// Tells whom the kernel kills for lack of memory, be it the machine's or a cgroup's.
#include "prelude.h"

const volatile __u32 pid_offset;  // In struct task_struct.

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 4096);
} ring SEC(".maps");

SEC("raw_tp/mark_victim")
int oprof_oom_kills(__u64* arguments) {
  // Up to Linux 6.8 the argument is the victim's id, and since then its task.
  __u32 pid = arguments[0];
  if (arguments[0] >> 32) {
    bpf_probe_read_kernel(&pid, sizeof pid, (void*)(arguments[0] + pid_offset));
  }
  __u64 kill[] = {pid, bpf_ktime_get_ns()};
  bpf_ringbuf_output(&ring, kill, sizeof kill, kRingNoWakeup);
  return 0;
}
