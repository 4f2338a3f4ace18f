// IO_TIME, IO_READ and IO_WRITTEN: the system calls that act on a file, a pipe or a socket.
#include "daemon/bpf/programs/kernel.h"
#include "shared.h"

struct wait_state {
  // They are named as the call begins, since it may close them. The second is the other end of a
  // copy, or 0.
  __u64 objects[2];
  __u32 number;
  __u32 detail;
};

#define KEY_SIZE __builtin_offsetof(struct wait_key, waker)
#include "threads.h"
// It uses the above.
#include "recorder.h"
// And these use that.
#include "calls.h"
#include "objects.h"

enum { kMostMessages = 1024 };

static __always_inline struct namer* own_namer(struct wait_control* control) {
  return begin_name(control, bpf_get_smp_processor_id());
}

SEC("tp_btf/sys_enter")
int on_enter(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct wait_control* control = array_item(&controls, 0);
  if (!control || rule_for(control, arguments[1], IN_32_BIT_SYSCALL(task)) < kOnFile) return 0;
  struct thread* thread = find_thread(task);
  if (!thread) return 0;
  struct call call;
  read_call(&call, control, task, arguments[1]);
  struct wait_state* state = &thread->state;
  state->number = call.number;
  state->detail = call.is_32_bit ? kCallIs32Bit : 0;
  state->objects[0] = name_io_object(own_namer(control), task, &call) ?: call_as_object(&call);
  state->objects[1] = 0;
  if (call.rule >= kCopiesSecondToFirst && call.rule <= kCopiesFirstToThird) {
    const __u32 other = call.rule == kCopiesFirstToThird ? call.arguments[2] : call.arguments[1];
    state->objects[1] = name_file(own_namer(control), file_of(task, other));
  }
  thread->began = bpf_ktime_get_ns();
  barrier();
  thread->since = thread->began;
  return 0;
}

// A copy is a call on each of its ends, with half of the time. Says whether it is one.
static __always_inline bool describe_io(struct wait_record* record, struct thread* thread,
                                        struct task_struct* task, __u64 since, __u64 now) {
  struct wait_report* first = &record->waits[0];
  struct wait_report* second = &record->waits[1];
  describe_call(first, thread, task, since, now);
  first->key.object = thread->state.objects[0];
  if (thread->state.objects[1] == 0) return 0;
  first->weight /= 2;
  first->longest /= 2;
  __builtin_memcpy(&second->key, &first->key, KEY_SIZE);
  second->key.object = thread->state.objects[1];
  second->end = first->end;
  second->weight = first->weight;
  second->longest = first->longest;
  second->bytes = 0;
  return 1;
}

struct messages {
  struct wait_report* wait;
  const char* lengths;
  __u64 stride;
};

static long add_message(__u32 index, struct messages* messages) {
  __u32 length = 0;
  bpf_probe_read_user(&length, sizeof length, messages->lengths + index * messages->stride);
  messages->wait->bytes += length;
  return 0;
}

// Of a call that has succeeded.
static __always_inline void count_bytes(struct wait_record* record, struct call* call,
                                        __u64 result) {
  struct wait_report* first = &record->waits[0];
  const __u32 rule = call->rule;
  if (rule == kReadsMessages || rule == kWritesMessages) {
    // A struct mmsghdr is eight words, and the last is the message's length.
    const __u64 word = call->is_32_bit ? 4 : 8;
    struct messages messages = {first, (char*)call->arguments[1] + 7 * word, 8 * word};
    bpf_loop(result < kMostMessages ? result : kMostMessages, add_message, &messages, 0);
  } else if (rule >= kReadsFile && rule <= kCopiesFirstToThird) {
    first->bytes = record->waits[1].bytes = result;
  }
  const bool wrote = rule == kWritesFile || rule == kWritesMessages || rule == kCopiesSecondToFirst;
  (wrote ? first : &record->waits[1])->key.detail |= kCallWrote;
}

SCRIPT_PROGRAM("tp_btf/sys_exit", on_exit) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = find_thread(task);
  if (!thread || thread->since == 0) return 0;
  const __u64 since = __sync_lock_test_and_set(&thread->since, 0);
  const __u64 now = bpf_ktime_get_ns();
  const bool has_execed = thread->exec_id != (__u32)task->self_exec_id;
  struct recorder recorder;
  if (!is_awake(thread, task) || !find_recorder(&recorder)) return 0;
  if (!is_measured(recorder.control, since)) return 0;

  struct wait_state* state = &thread->state;
  const long result = call_result(thread, arguments[1]);
  struct call call;
  read_call(&call, recorder.control, task, state->number);
  __u64 better = 0;
  if (has_execed) {
    call.rule = kOnPath;  // Its number may be that of another call in the new program.
  } else if (call.rule >= kOpensPath && !is_errno(result)) {
    better = name_file(own_namer(recorder.control), file_of(task, result));
  } else if (call.rule >= kConnects && state->objects[0] >> kTagShift == kCallTag) {
    // Its argument was not in memory before the kernel read it.
    better = name_io_object(own_namer(recorder.control), task, &call);
  }
  if (better) state->objects[0] = better;

  struct wait_record* record = &recorder.scratch->record;
  begin_update(&recorder);
  const bool is_copy = describe_io(record, thread, task, since, now);
  if (is_errno(result)) {
    record->waits[0].key.detail |= kCallFailed | -result << kErrnoShift;
    record->waits[1].key.detail = record->waits[0].key.detail;
  } else {
    count_bytes(record, &call, result);
  }
  account(&recorder, &record->waits[0]);
  if (is_copy) account(&recorder, &record->waits[1]);
  end_update(&recorder);
  send_call(&recorder, task);
  return 0;
}

static __always_inline void start_thread(struct wait_control* control, struct thread* thread,
                                         struct task_struct* task) {
  if (thread->began < control->start_time) thread->since = 0;
}

static __always_inline bool describe_unfinished(struct wait_control* control,
                                                struct scratch* scratch, struct thread* thread,
                                                struct task_struct* task, __u64 since) {
  struct wait_report* waits = scratch->record.waits;
  const bool is_copy = describe_io(&scratch->record, thread, task, since, control->pass_time);
  waits[0].key.cpu = waits[1].key.cpu = ~0U;
  waits[0].role = kUnfinishedWait;
  if (is_copy) waits[1].role = kUnfinishedWait;
  return waits[0].key.user_ip != 0;
}

#include "sweep.h"
