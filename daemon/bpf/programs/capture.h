// For programs that run in a sample's interrupt, and write records that stand before it in its
// ring. See daemon/bpf/sample_hook.h.
#pragma once

#include "daemon/bpf/programs/prelude.h"
// It uses the above.
#include "daemon/bpf/programs/capture_layouts.h"
#include "daemon/bpf/programs/doorbell.h"

// The two kinds of program. An overflow's may interrupt a timer's, so each needs its own scratch.
enum sample_cause { kTimerSample, kOverflowSample };

// By CPU. libbpf gives it a slot for each.
struct {
  __uint(type, kPerfEventArrayMap);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

SHARED_ARRAY(controls, struct capture_control);

static __always_inline bool send_capture(void* context, struct capture_control* control,
                                         void* record, __u64 size) {
  const __u64 this_cpu = 0xffffffff;
  const __u64 beside = 512;  // Its header, and the sample that follows.
  if (bpf_perf_event_output(context, &outputs, this_cpu, record, size) != 0) return 0;
  __sync_fetch_and_add(&control->sent, size + beside);
  if (control->sent >= control->wake_at) wake_daemon(&control->wake_at);
  return 1;
}
