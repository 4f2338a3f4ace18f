// Which threads are followed. A thread is in the target exactly when it is in `threads`, so the
// frequent programs pay one look-up for a thread that is not, and never allocate.
//
// The file that includes this defines `struct wait_state`, what it keeps for each thread.
#pragma once

struct thread {
  // The start of the part of its wait that is not yet reported; 0 if it is not waiting. The end
  // of the wait and a sweep may race for that part, so both take it by an atomic exchange.
  __u64 since;
  __u64 began;
  __u64 cpu_time;  // What it had used by then, for unseen.h.
  __u32 pid;
  __u32 tid;
  __u32 exec_id;
  __u16 dormant;  // A command that has yet to exec.
  __u16 put_off;  // The sweep will come back for it.
  struct wait_state state;
};

// Keyed by the address of the task, which, unlike its id, survives an exec from a thread.
struct {
  __uint(type, kHashMap);
  __uint(max_entries, 32768);
  __uint(key_size, sizeof(__u64));
  __uint(value_size, sizeof(struct thread));
} threads SEC(".maps");

// The processes that the target starts with.
struct {
  __uint(type, kHashMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u32));
} roots SEC(".maps");

SHARED_ARRAY(controls, struct wait_control);

static __always_inline void* array_item(void* map, __u32 index) {
  return bpf_map_lookup_elem(map, &index);
}

static __always_inline struct thread* find_thread(struct task_struct* task) {
  __u64 key = (__u64)task;
  return bpf_map_lookup_elem(&threads, &key);
}

// Of a thread's `since`. The hooks run before the pass that starts each thread, so they may find
// a wait from before a pause, whose end they did not see.
static __always_inline bool is_measured(struct wait_control* control, __u64 since) {
  return since >= control->start_time;
}

static __always_inline struct upid* id_at_level(struct pid* pid, __u32 level) {
  return (void*)pid + bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
}

// As the daemon's pid namespace sees it; 0 if it does not.
static __always_inline __u32 visible_id(struct wait_control* control, struct task_struct* task) {
  if (control->pid_level == 0) return task->pid;
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  if (BPF_CORE_READ(pid, level) < control->pid_level) return 0;
  struct upid* id = id_at_level(pid, control->pid_level);
  return (__u64)BPF_CORE_READ(id, ns) == control->pid_namespace ? BPF_CORE_READ(id, nr) : 0;
}

// Notices an exec, and says whether the thread is measured yet.
static __always_inline bool is_awake(struct thread* thread, struct task_struct* task) {
  const __u32 exec_id = task->self_exec_id;
  if (exec_id != thread->exec_id) {
    thread->exec_id = exec_id;
    thread->tid = thread->pid;
    thread->dormant = 0;
  }
  return !thread->dormant;
}

// Its helpers count too, which a worker thread starts. The main thread starts the profiled command,
// and inherits a helper whose worker has ended: that has the name which own_hits.h gives.
static __always_inline bool is_recorders(struct wait_control* control, struct task_struct* task) {
  if (task->tgid == control->own_pid) return 1;
  struct task_struct* parent = task->real_parent;
  if (parent->tgid != control->own_pid) return 0;
  const char* name = task->comm;
  return parent->pid != parent->tgid || (name[0] == 'o' && name[1] == 'p' && name[2] == 'r' &&
                                         name[3] == 'o' && name[4] == 'f' && name[5] == '/');
}

static __always_inline struct thread* follow(struct wait_control* control, struct task_struct* task,
                                             bool dormant) {
  if (is_recorders(control, task)) return 0;
  __u64 key = (__u64)task;
  struct thread thread;
  __builtin_memset(&thread, 0, sizeof thread);
  thread.tid = visible_id(control, task);
  thread.pid = visible_id(control, task->group_leader);
  thread.exec_id = task->self_exec_id;
  thread.dormant = dormant;
  if (thread.tid == 0) return 0;
  bpf_map_update_elem(&threads, &key, &thread, kCreateOnly);
  struct thread* added = bpf_map_lookup_elem(&threads, &key);
  if (!added) __sync_fetch_and_add(&control->lost_to_table, 1);
  return added;
}

static __always_inline void forget(struct task_struct* task) {
  __u64 key = (__u64)task;
  if (bpf_map_lookup_elem(&threads, &key)) bpf_map_delete_elem(&threads, &key);
}

// Runs in the daemon, for each thread that already exists.
static __always_inline void adopt(struct wait_control* control, struct task_struct* task) {
  if (control->own_pid == 0) {
    struct task_struct* daemon = bpf_get_current_task_btf();
    struct pid* pid = BPF_CORE_READ(daemon, thread_pid);
    const __u32 level = BPF_CORE_READ(pid, level);
    struct upid* id = id_at_level(pid, level);
    control->pid_level = level;
    control->pid_namespace = (__u64)BPF_CORE_READ(id, ns);
    control->own_pid = daemon->tgid;
  }
  if (task->exit_state || find_thread(task)) return;
  const __u32 pid = visible_id(control, task->group_leader);
  if (control->whole_system || bpf_map_lookup_elem(&roots, &pid) ||
      find_thread(task->real_parent)) {
    follow(control, task, control->from_exec);
  }
}

// For the tracepoint task_newtask, which runs in the parent.
static __always_inline struct thread* follow_child(struct task_struct* child) {
  struct wait_control* control = array_item(&controls, 0);
  if (!control) return 0;
  forget(child);
  if (!control->whole_system && !find_thread(bpf_get_current_task_btf())) return 0;
  return follow(control, child, 0);
}

SEC("tp_btf/sched_process_free")
int always_free(__u64* arguments) {
  forget((struct task_struct*)arguments[0]);
  return 0;
}
