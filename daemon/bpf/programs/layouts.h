// What these programs and the daemon both see. It is C, and needs only the __uN types.
#pragma once

struct thread_news {
  __u64 thread;       // Its address.
  __u64 pid_and_tid;  // 0 when it is freed.
  __s64 cpu_time;
  __s32 exit_code;
  __u32 unused;
};

// In struct task_struct. CO-RE relocations would add 14 ms to every start.
struct thread_offsets {
  __u32 cpu_time;
  __u32 exit_code;
};

// It is stored up to the end of its stack.
struct exit_record {
  __s64 time;
  __u64 pid_and_tid;
  __u64 stack_bytes;
  __u64 registers[34];  // The start of struct pt_regs.
  __u8 stack[3072];     // Few exits are from deeper.
};

// A usual record has 700 bytes.
enum { kExitLogBytes = 256 << 10, kExitLogPlaces = 1024 };

// New records overwrite the oldest. A position counts the bytes that were ever written before it.
struct exit_log {
  __u64 end;
  __u64 wake_at;  // The daemon raises it, so as to read each record before it is overwritten.
  __u64 places[kExitLogPlaces];  // The position of a thread's record, by its id.
  // One that starts near the end runs on beyond it.
  __u8 bytes[kExitLogBytes + sizeof(struct exit_record)];
};

struct exit_stack_settings {
  __u32 logs;  // A thread's is chosen by its id.
  __u32 register_bytes;
  __u32 stack_pointer;  // In pt_regs.
  __u32 task_memory, task_thread_pointer, memory_stack_start;
};

// Given an address, the program writes the text, and else the reverse.
struct name_query {
  __u64 address;
  char text[632];
};
