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

struct exit_slot {
  __u64 being_written;
  __s64 time;
  __u64 pid_and_tid;
  __u64 stack_bytes;
  __u64 registers[34];  // The start of struct pt_regs.
  __u8 stack[3072];     // Every exit pays for it, and few are from deeper.
};

struct exit_stack_settings {
  __u32 slot_mask;
  __u32 register_bytes;
  __u32 stack_pointer;  // Its place among the registers.
};

// Given an address, the program writes the text, and else the reverse.
struct name_query {
  __u64 address;
  char text[632];
};
