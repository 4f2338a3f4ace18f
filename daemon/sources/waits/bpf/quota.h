// Tells for how long its cgroup's CPU quota held a runnable thread back. Whoever ran meanwhile is
// not to blame for that.
#pragma once

// Taken as the thread becomes runnable.
struct quota_mark {
  struct cfs_rq* queue;  // Its cgroup's, on its last CPU. Null if the kernel has no quotas.
  __u64 throttled_time;
};

// It grows as each throttling ends. Older kernels have only a clock that slows with the CPU.
static __always_inline __u64 throttled_time(struct cfs_rq* queue) {
  if (bpf_core_field_exists(queue->throttled_clock_self_time)) {
    return BPF_CORE_READ(queue, throttled_clock_self_time);
  }
  if (bpf_core_field_exists(queue->throttled_clock_pelt_time)) {
    return BPF_CORE_READ(queue, throttled_clock_pelt_time);
  }
  return 0;
}

static __always_inline void mark_quota(struct quota_mark* mark, struct task_struct* task) {
  mark->queue = bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq : 0;
  mark->throttled_time = mark->queue ? throttled_time(mark->queue) : 0;
}

static __always_inline __u64 throttled_since(const struct quota_mark* mark) {
  struct cfs_rq* queue = mark->queue;
  return queue ? throttled_time(queue) - mark->throttled_time : 0;
}

static __always_inline bool is_throttled(const struct quota_mark* mark) {
  struct cfs_rq* queue = mark->queue;
  return queue && bpf_core_field_exists(queue->throttle_count) &&
         BPF_CORE_READ(queue, throttle_count) != 0;
}
