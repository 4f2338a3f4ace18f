// The pass over all threads that reports the waits that are not over.
//
// The file that includes this defines start_thread() and describe_unfinished().
#pragma once

// The frames of a chain of calls must fit 512 bytes, and on Linux 6.1 V8's reader takes half of
// that. So what the pass does besides has frames of its own.
static __noinline bool describe_apart(struct wait_control* control, struct scratch* scratch,
                                      struct thread* thread, struct task_struct* task,
                                      __u64 since) {
  return describe_unfinished(control, scratch, thread, task, since);
}

static __noinline void adopt_or_start(struct wait_control* control, struct task_struct* task) {
  if (control->pass == kAdoptPass) return adopt(control, task);
  struct thread* thread = find_thread(task);
  if (thread) start_thread(control, thread, task);
}

static __always_inline bool sweep(struct wait_control* control, struct thread* thread,
                                  struct task_struct* task) {
  struct scratch* scratch = array_item(&scratches, control->sweep_slot);
  const __u64 since = *(volatile __u64*)&thread->since;
  const __u64 now = control->pass_time;
  if (control->only_put_off && !thread->put_off) return 0;
  thread->put_off = 0;
  if (!scratch || since == 0 || since >= now || !is_awake(thread, task)) return 0;
  const bool is_busy = control->stacks && user_ip_of(task) != 0 && memory_is_busy(task);
  if (is_busy && control->may_put_off) {
    control->has_put_off = thread->put_off = 1;
    return 0;
  }
  struct wait_record* record = &scratch->record;
  record->waits[0].role = kNoWait;
  record->waits[1].role = kNoWait;
  record->kernel_frame_count = 0;
  if (!describe_apart(control, scratch, thread, task, since)) return 0;

  __u64 size = __builtin_offsetof(struct wait_record, registers);
  if (record->waits[0].key.user_ip == 0) {
    size = sizeof *record;
  } else if (control->stacks) {
    save_registers(scratch, task);
    size = sizeof *record + (is_busy ? 0 : copy_user_state(scratch, task, kOtherThread));
  }
  // If the wait ended meanwhile it has been reported, and what we copied may be torn.
  if (__sync_val_compare_and_swap(&thread->since, since, now) != since) return 0;
  send(control, scratch, size);
  return 1;
}

SEC("iter.s/task")
int pass(struct bpf_iter__task* context) {
  struct wait_control* control = array_item(&controls, 0);
  struct task_struct* task = context->task;
  if (!control || !task) return 0;
  if (control->pass != kSweepPass) {
    adopt_or_start(control, task);
    return 0;
  }
  struct thread* thread = find_thread(task);
  if (thread && sweep(control, thread, task)) {
    // A byte for each record lets the daemon pace the pass, and empty the ring in between.
    const char byte = 0;
    bpf_seq_write(context->meta->seq, &byte, 1);
  }
  return 0;
}
