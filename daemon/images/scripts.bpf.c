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

// By language.
#define READERS(name)                    \
  struct {                               \
    __uint(type, kProgramArrayMap);      \
    __uint(max_entries, kLanguageCount); \
    __uint(key_size, sizeof(__u32));     \
    __uint(value_size, sizeof(__u32));   \
  } name SEC(".maps")

READERS(timer_readers);
READERS(event_readers);

static __always_inline void send_script(void* context, const enum sample_cause cause,
                                        const enum script_language language) {
  const __u32 cpu = bpf_get_smp_processor_id();
  struct capture_control* control = element(&controls, cpu);
  struct script_walk walk = {.scratch = element(&scratches, 2 * cpu + cause)};
  struct task_struct* task = bpf_get_current_task_btf();
  if (!control || !walk.scratch || !begin_walk(&walk, task, /*may_search=*/1)) return;
  if (walk.interpreter->language != language) {
    void* readers = cause == kTimerSample ? (void*)&timer_readers : (void*)&event_readers;
    bpf_tail_call(context, readers, walk.interpreter->language);
    return;
  }
  const __u64 size = read_script_frames(&walk, task, 1 << language);
  if (size) send_capture(context, control, &walk.scratch->capture, size);
}

// Each language has its own two, by its number, since the verifier takes time even for dead code.
// The hook calls one pair, which passes other languages' samples on.
#define SAMPLE_PROGRAMS(language)                                 \
  SEC("raw_tp") int oprof_##language##_timer(void* context) {     \
    send_script(context, kTimerSample, language);                 \
    return 0;                                                     \
  }                                                               \
  SEC("perf_event") int oprof_##language##_event(void* context) { \
    send_script(context, kOverflowSample, language);              \
    return 1;                                                     \
  }

SAMPLE_PROGRAMS(1)
SAMPLE_PROGRAMS(2)
SAMPLE_PROGRAMS(3)
SAMPLE_PROGRAMS(4)
SAMPLE_PROGRAMS(5)
_Static_assert(kLanguageCount == 6, "a language has no programs");
