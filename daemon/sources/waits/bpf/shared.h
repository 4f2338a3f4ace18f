// What the BPF programs and the daemon both see. It is C, and needs only the __uN types.
#pragma once

#include "daemon/bpf/programs/stack_gaps.h"

enum {
  kKeyFrames = 12,  // Enough to get past the tracing and locking code, to the lock's caller.
  kKernelFrames = 127,
  kSavedRegisters = 34,  // The start of struct pt_regs: all of x86-64's, and aarch64's user part.
  kCopiedPages = 16,
  kNameSize = 16,
  kCallsWithRules = 512,
  kLongestPath = 4096,
  kLongestFileName = 256,
};

// wait_key.subject for OFF_CPU. For SYSCALL_TIME and I/O it is the call's number, and for LOCK_WAIT
// one of lock_subject, or the address of a lock in the kernel's own data.
enum off_cpu_subject { kOffCpuBlocked, kOffCpuRunnable, kOffCpuParked };
enum lock_subject { kSomeLock, kMmapLock, kSignalLock };

// wait_key.detail for OFF_CPU. A softirq is kWokenBySoftirq plus its number. The "waker" of a
// runnable thread is the one that had its CPU, with no name if that was idle.
enum waker_kind {
  kNotWoken,
  kWokenByThread,
  kWokenByTimer,
  kWokenByInterrupt,
  kWokenUnseen,
  kHeldByQuota,  // Only for a runnable thread.
  kWokenBySoftirq
};
// The same for SYSCALL_TIME, and for I/O, which also has the errno from bit kErrnoShift on,
enum syscall_detail { kCallFailed = 1, kCallIs32Bit = 2, kCallWrote = 4, kErrnoShift = 16 };
// and for LOCK_WAIT, where it is the kernel's LCB_F_ flags.
enum lock_detail {
  kLockSpins = 1,
  kLockRead = 2,
  kLockWrite = 4,
  kLockRealTime = 8,
  kLockPerCpu = 16,
  kLockMutex = 32,
};

// What a system call acts on. A descriptor or a path is its first argument, and with *At the path
// is the second, relative to the first. From kOnFile on, the call is I/O.
enum call_rule {
  kOnNothing,
  kOnFutex,
  kOnPolledFiles,
  kOnEpoll,
  kOnFile,
  kReadsFile,
  kWritesFile,
  kReadsMessages,  // It returns their number, and not their bytes.
  kWritesMessages,
  kCopiesSecondToFirst,
  kCopiesFirstToSecond,
  kCopiesFirstToThird,
  kConnects,
  kOnPath,
  kOnPathAt,
  kOpensPath,
  kOpensPathAt,
};

// The top two bits of wait_key.object say what the rest is. 0 is no object.
enum object_tag {
  kFutexTag,  // Its address.
  kCallTag,   // The call has no one object: its number, and kObjectIs32BitCall.
  kNameTag,   // An object_name has been sent with this id.
  kTagShift = 62,
  kObjectIs32BitCall = 1 << 16,
};

enum { kNameMark = 0x7fffffff };  // No pid, which a wait_record starts with.
enum name_form {
  kWholePath,
  kCutPath,
  kPathless,  // A pipe, an eventfd or a memfd: it has one name, which may be empty.
  kPeerSocket,
  kLocalSocket,  // It has no peer with an address, so this is its own.
};

// Goes through the ring before the first wait for that object, and ends with its text.
struct object_name {
  __u32 mark;
  __u32 form;
  __u64 id;
  __u64 inode;
  __u16 mode;  // The inode's.
  __u16 family;
  __u16 socket_type;
  __u16 port;  // In network order.
  __u8 address[16];
  // The text starts with what the program gave, or a Unix socket's address. Then come the names of
  // the file or directory and of those above it, each with a NUL.
  __u32 given_size;
  __u32 size;
};

// In wait_key.cpu, for a total of waits that would each have been sent, had the ring had room.
enum { kSummedForRoom = 1 << 30 };

// Short waits that agree in all of this are summed in the kernel. Each event's tables leave out
// of their keys the fields at the end that it has no use for.
struct wait_key {
  __u32 pid;
  __u32 tid;
  __u32 cpu;
  __u32 exec_id;
  __u64 user_ip;  // 0 if the thread has no user half.
  __u64 subject;
  __u32 detail;
  __u32 waker_tid;
  __u64 object;
  char waker[kNameSize];
  __u64 frames[kKeyFrames];
};

struct wait_total {
  __u64 count;
  __u64 weight;
  __u64 longest;
  __u64 begin;
  __u64 end;
  __u64 bytes;
};

enum wait_role {
  kNoWait,
  kWholeWait,       // It is in no total.
  kUnfinishedWait,  // The part so far of a wait that goes on.
  kExampleWait,     // It is in a total, of which its stack gets a share.
  kWaker,           // No wait: the thread that at `end` woke the thread `waker_tid`.
};

struct wait_report {
  struct wait_key key;
  __u64 end;
  __u64 weight;   // The time up to `end` that was not reported before.
  __u64 longest;  // The time since the wait began.
  __u64 share;    // The waiting time that an example stands for.
  __u64 role;
  __u64 bytes;
};

// What goes through the ring. It ends before `registers` if it has no stack, and else after the
// bytes of the user stack that could be read.
struct wait_record {
  struct wait_report
      waits[2];  // Being blocked and then runnable are two, as are the ends of a copy.
  __u32 epoch;
  __u32 kernel_frame_count;
  __u64 registers[kSavedRegisters];
  __u64 kernel_frames[kKernelFrames];
  struct stack_gaps gaps;
  // If any bytes follow, so many at their end are a script_capture or a goroutine_capture.
  __u64 script_bytes;
};

// What the iterator over all threads is to do.
enum wait_pass { kAdoptPass, kStartPass, kSweepPass };

// Mapped by the daemon.
struct wait_control {
  __u32 epoch;  // Its lowest bit chooses the table of totals. The other is the daemon's to empty.
  __u32 pass;
  __u64 start_time;
  __u64 pass_time;
  __u64 previous_pass_time;
  // A sweep may pass over a thread whose memory is busy, to come back for it. It then says so.
  __u64 may_put_off;
  __u64 has_put_off;
  __u64 only_put_off;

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

  __u64 name_seed;  // When the daemon changes it, all objects get new ids, and are named again.
  __u8 call_rules[2][kCallsWithRules];  // The second are for 32-bit calls.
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
