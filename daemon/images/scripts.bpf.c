// Puts each sample's script frames in the ring ahead of it.
#include "daemon/images/scripts.bpf.h"

#include "daemon/bpf/programs/capture.h"

// By CPU and cause. A per-CPU map cannot hold values this large.
struct {
  __uint(type, kArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct script_scratch));
} scratches SEC(".maps");

static __always_inline void send_script(void* context, enum sample_cause cause) {
  struct script_scratch* scratch = element(&scratches, 2 * bpf_get_smp_processor_id() + cause);
  if (!scratch) return;
  const __u64 size = capture_script(scratch, bpf_get_current_task_btf(), kSampledThread);
  if (size) send_capture(context, &scratch->capture, size);
}

CHAINED_SAMPLE_PROGRAMS(send_script)
