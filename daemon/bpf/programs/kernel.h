// The little that we need of the kernel's types. libbpf finds each field by its name in the
// running kernel's BTF, so order and gaps do not matter, and no kernel header is needed.
#pragma once

#include "daemon/bpf/programs/prelude.h"

enum { kKernelThreadFlag = 0x200000, kTaskDeadState = 0x80 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(OPROF_X86_64)
struct pt_regs {
  unsigned long orig_ax, ip, sp, di, si, dx, bx, cx, bp, r9, r12, r15;
};
struct thread_info {
  __u32 status, cpu;
};
struct thread_struct {
  unsigned long fsbase;
};
#elif defined(OPROF_AARCH64)
struct pt_regs {
  __u64 regs[31], sp, pc, orig_x0;
  __s32 syscallno;
};
struct thread_info {
  unsigned long flags;
  __u32 cpu;
};
struct thread_struct {
  struct {
    unsigned long tp_value;
  } uw;
};
#endif

struct pid_namespace;
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
struct rw_semaphore {
  struct {
    __s64 counter;
  } count;
};
struct inode {
  unsigned short i_mode;
  unsigned long i_ino;
  __s64 i_size;
  __u32 i_generation;
};
struct qstr {
  __u64 hash_len;
  const unsigned char* name;
};
struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
  struct inode* d_inode;
};
struct vfsmount {
  struct dentry* mnt_root;
};
struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};
struct file {
  struct path f_path;
  struct inode* f_inode;
  void* private_data;
};
struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};
struct files_struct {
  struct fdtable* fdt;
};
struct fs_struct {
  struct path root, pwd;
};
struct vm_area_struct {
  unsigned long vm_start, vm_pgoff;
  struct file* vm_file;
};
struct mm_struct {
  struct rw_semaphore mmap_lock;
  unsigned long start_code, end_code, start_stack;
  struct file* exe_file;
};
struct spinlock {
  int unused;  // Clang 19 crashes on the address of an empty member.
};
struct sighand_struct {
  struct spinlock siglock;
};
struct cfs_rq {
  __u64 throttled_clock_self_time;
  __u64 throttled_clock_pelt_time;
  int throttle_count;
};
struct sched_entity {
  __u64 sum_exec_runtime;
  struct cfs_rq* cfs_rq;
};
struct task_struct {
  struct thread_info thread_info;
  unsigned int __state;
  unsigned int flags;
  struct sched_entity se;
  int exit_state;
  int pid, tgid;
  char comm[16];
  struct mm_struct* mm;
  struct fs_struct* fs;
  struct files_struct* files;
  struct task_struct *real_parent, *group_leader;
  struct pid* thread_pid;
  struct sighand_struct* sighand;
  unsigned long sas_ss_sp, sas_ss_size;
  __u64 self_exec_id;
  struct thread_struct thread;
};
// `on_cpu` has changed its size, so it is read as a bit field.
struct task_struct___running {
  int on_cpu;
};
struct irqaction {
  const char* name;
};
struct seq_file;
struct bpf_iter_meta {
  struct seq_file* seq;
};
struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop

static __always_inline struct pt_regs* user_registers(struct task_struct* task) {
  return (struct pt_regs*)bpf_task_pt_regs(task);
}

static __always_inline bool is_on_cpu(struct task_struct* task) {
  return BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___running*)task, on_cpu) != 0;
}

#if defined(OPROF_X86_64)
#define INSTRUCTION_POINTER(registers) ((registers)->ip)
#define SYSCALL_NUMBER(registers) ((registers)->orig_ax)
#define THREAD_POINTER(task) ((task)->thread.fsbase)
#define IN_32_BIT_SYSCALL(task) ((task)->thread_info.status & 0x2)  // TS_COMPAT
#define SYSCALL_ARGUMENTS(registers) \
  { (registers)->di, (registers)->si, (registers)->dx }
#define SYSCALL_ARGUMENTS_32(registers) \
  { (registers)->bx, (registers)->cx, (registers)->dx }
#elif defined(OPROF_AARCH64)
#define INSTRUCTION_POINTER(registers) ((registers)->pc)
#define SYSCALL_NUMBER(registers) ((registers)->syscallno)
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define IN_32_BIT_SYSCALL(task) ((task)->thread_info.flags & (1 << 22))  // TIF_32BIT
#define SYSCALL_ARGUMENTS(registers) \
  { (registers)->orig_x0, (registers)->regs[1], (registers)->regs[2] }
#define SYSCALL_ARGUMENTS_32 SYSCALL_ARGUMENTS
#endif
