// What the BPF programs and the daemon both see. It is C, and needs only the __uN types.
#pragma once

enum {
  kKeyFrames = 12,  // Enough to get past the tracing and locking code, to the lock's caller.
  kKernelFrames = 127,
  kSavedRegisters = 34,  // The start of struct pt_regs: all of x86-64's, and aarch64's user part.
  kCopyStep = 4096,
  kCopySteps = 16,
  kNameSize = 16,
};

// wait_key.subject for OFF_CPU. For SYSCALL_TIME it is the call's number, and for LOCK_WAIT one
// of lock_subject, or the address of a lock in the kernel's own data.
enum off_cpu_subject { kOffCpuBlocked, kOffCpuRunnable, kOffCpuParked };
enum lock_subject { kSomeLock, kMmapLock, kSignalLock };

// wait_key.detail for OFF_CPU. A softirq is kWokenBySoftirq plus its number.
enum waker_kind { kNotWoken, kWokenByThread, kWokenByTimer, kWokenByInterrupt, kWokenBySoftirq };
// The same for SYSCALL_TIME,
enum syscall_detail { kCallFailed = 1, kCallIs32Bit = 2 };
// and for LOCK_WAIT, where it is the kernel's LCB_F_ flags.
enum lock_detail {
  kLockSpins = 1,
  kLockRead = 2,
  kLockWrite = 4,
  kLockRealTime = 8,
  kLockPerCpu = 16,
  kLockMutex = 32,
};

// Short waits that agree in all of this are summed in the kernel.
struct wait_key {
  __u32 pid;
  __u32 tid;
  __u32 cpu;
  __u32 exec_id;
  __u64 user_ip;  // 0 if the thread has no user half.
  __u64 subject;
  __u32 detail;
  __u32 waker_tid;
  char waker[kNameSize];
  __u64 frames[kKeyFrames];  // LOCK_WAIT only: the others' tables leave it out of their keys.
};

struct wait_total {
  __u64 count;
  __u64 weight;
  __u64 longest;
  __u64 begin;
  __u64 end;
};

enum wait_role {
  kNoWait,
  kWholeWait,       // It is in no total.
  kUnfinishedWait,  // The part so far of a wait that goes on.
  kExampleWait,     // It is in a total, of which its stack gets a share.
};

struct wait_report {
  struct wait_key key;
  __u64 end;
  __u64 weight;   // The time up to `end` that was not reported before.
  __u64 longest;  // The time since the wait began.
  __u64 share;    // The waiting time that an example stands for.
  __u64 role;
};

// What goes through the ring. It ends before `registers` if it has no stack, and else after the
// bytes of the user stack that could be read.
struct wait_record {
  struct wait_report waits[2];  // Being blocked and then runnable are two, with one stack.
  __u32 epoch;
  __u32 kernel_frame_count;
  __u64 registers[kSavedRegisters];
  __u64 kernel_frames[kKernelFrames];
};

// What the iterator over all threads is to do.
enum wait_pass { kAdoptPass, kStartPass, kSweepPass };

// Mapped by the daemon.
struct wait_control {
  __u32 epoch;  // Its lowest bit chooses the table of totals. The other is the daemon's to empty.
  __u32 pass;
  __u64 pass_time;
  __u64 previous_pass_time;

  __u64 period;  // Waiting time per stack, where there are too many waits to take every stack.
  __u64 ring_size;
  __u64 static_begin;  // The kernel's own data, where locks have names.
  __u64 static_end;
  __u32 stacks;
  __u32 whole_system;
  __u32 from_exec;
  __u32 has_resume_hook;
  __u32 sweep_slot;  // The iterator's place in the scratch map, after those of the CPUs.

  // The first pass finds these.
  __u32 own_pid;
  __u32 pid_level;
  __u32 unused;
  __u64 pid_namespace;

  __u64 lost_to_ring;
  __u64 lost_to_table;
};

// Also mapped. One cache line each.
struct wait_cpu {
  __u64 updates;  // Odd while a program may be using a table of totals.
  __u64 window_end;
  __u32 stacks_in_window;
  __u32 period_shift;
  __u64 spare_stacks;
  __u64 unused[4];
};
