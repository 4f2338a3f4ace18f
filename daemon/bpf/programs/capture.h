// For programs that run in a sample's interrupt, and write records that stand before it in its
// ring. See daemon/bpf/sample_hook.h.
#pragma once

#include "daemon/bpf/programs/prelude.h"
// It uses the above.
#include "daemon/bpf/programs/capture_layouts.h"

// The two kinds of program. An overflow's may interrupt a timer's, so each needs its own scratch.
enum sample_cause { kTimerSample, kOverflowSample };

// By CPU. libbpf gives it a slot for each.
struct {
  __uint(type, kPerfEventArrayMap);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

static __always_inline bool send_capture(void* context, void* record, __u64 size) {
  const __u64 this_cpu = 0xffffffff;
  return bpf_perf_event_output(context, &outputs, this_cpu, record, size) == 0;
}

// Defines the two programs of an object for SampleHook::chain(). Each calls
// `capture(void* context, enum sample_cause cause)`.
#define CHAINED_SAMPLE_PROGRAMS(capture)             \
  SEC("raw_tp") int oprof_timer(void* context) {     \
    capture(context, kTimerSample);                  \
    return 0;                                        \
  }                                                  \
  SEC("perf_event") int oprof_event(void* context) { \
    capture(context, kOverflowSample);               \
    return 1;                                        \
  }
