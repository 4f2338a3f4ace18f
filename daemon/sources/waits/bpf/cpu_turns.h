// Who has lately run on each CPU, to tell who had it while a thread was runnable.
#pragma once

enum { kTurnsKept = 64 };

struct turn {
  __u64 since;  // 0 if this is not in use.
  __u32 tid;
  char name[kNameSize];  // Empty for an idle CPU.
};

struct turns {
  __u64 count;
  struct turn latest[kTurnsKept];
};

struct {
  __uint(type, kArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct turns));
} turns SEC(".maps");

static __always_inline void begin_turn(struct wait_control* control, struct turns* of_cpu,
                                       struct task_struct* task, __u64 now) {
  struct turn* turn = &of_cpu->latest[of_cpu->count++ % kTurnsKept];
  turn->since = now;
  turn->tid = visible_id(control, task);
  if (task->pid == 0) {
    __builtin_memset(turn->name, 0, sizeof turn->name);
  } else {
    bpf_core_read(turn->name, sizeof turn->name, &task->comm);
  }
}

static __always_inline struct turn* turn_before(struct turns* of_cpu, __u64 later_ones) {
  return &of_cpu->latest[(of_cpu->count - 1 - later_ones) % kTurnsKept];
}

static __always_inline __u64 random_moment(__u64 from, __u64 until) {
  return from + ((until - from) * (bpf_get_prandom_u32() >> 16) >> 16);
}

// Names who ran at a random moment of the wait, so that each gets its true share of many waits.
// Until `released`, it was the quota that held the thread back.
static __noinline void name_cpu_holder(struct wait_control* control, struct wait_report* wait,
                                       __u32 cpu, __u64 released) {
  struct turns* of_cpu = array_item(&turns, cpu);
  if (!of_cpu || wait->weight == 0) return;
  __u64 from = wait->end - wait->weight;
  if (released > from) {
    if (random_moment(from, wait->end) < released) {
      wait->key.detail = kHeldByQuota;
      return;
    }
    from = released;
  }
  struct turn* turn = turn_before(of_cpu, 0);
  if (turn->since < control->start_time) return;
  if (turn->since > from) {
    const __u64 oldest = turn_before(of_cpu, kTurnsKept - 1)->since;
    if (oldest > wait->end) return;
    if (oldest > from) from = oldest;
    const __u64 moment = random_moment(from, wait->end);
    __u64 later_ones = 0;
    for (__u64 step = kTurnsKept / 2; step > 0; step /= 2) {
      if (turn_before(of_cpu, later_ones + step - 1)->since > moment) later_ones += step;
    }
    turn = turn_before(of_cpu, later_ones);
  }
  wait->key.detail = kWokenByThread;
  wait->key.waker_tid = turn->tid;
  __builtin_memcpy(wait->key.waker, turn->name, sizeof wait->key.waker);
}
