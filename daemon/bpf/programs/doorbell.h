// Wakes the daemon once. A perf ring would do so for each part that is written, however lately it
// was drained.
#pragma once

#include "daemon/bpf/programs/prelude.h"

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 4096);
} doorbell SEC(".maps");

// It stays silent until the daemon sets `wake_at` again.
static __always_inline void wake_daemon(__u64* wake_at) {
  __u64 nothing = 0;
  if (*wake_at != ~0ULL &&
      bpf_ringbuf_output(&doorbell, &nothing, sizeof nothing, kRingForceWakeup) == 0) {
    *wake_at = ~0ULL;
  }
}
