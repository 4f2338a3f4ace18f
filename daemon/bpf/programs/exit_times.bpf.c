// Tells each thread's CPU time and exit code as it exits, and again as it is freed.
#include "prelude.h"
// It uses the above.
#include "layouts.h"

const volatile struct thread_offsets offsets;

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 4096);
} ring SEC(".maps");

static __always_inline int tell(__u64 thread, __u64 pid_and_tid) {
  struct thread_news news = {thread, pid_and_tid};
  bpf_probe_read_kernel(&news.cpu_time, sizeof news.cpu_time, (void*)(thread + offsets.cpu_time));
  bpf_probe_read_kernel(&news.exit_code, sizeof news.exit_code,
                        (void*)(thread + offsets.exit_code));
  bpf_ringbuf_output(&ring, &news, sizeof news, kRingNoWakeup);
  return 0;
}

// Attached in this order, so that no exit is told without its end.
SEC("raw_tp/sched_process_free")
int oprof_frees(__u64* arguments) { return tell(arguments[0], 0); }

SEC("raw_tp/sched_process_exit")
int oprof_exits(__u64* arguments) { return tell(arguments[0], bpf_get_current_pid_tgid()); }
