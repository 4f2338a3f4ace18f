// What every BPF program of ours starts with. None needs a header of the kernel's.
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef int __s32;
typedef unsigned int __u32, __be32, __wsum;
typedef long long __s64;
typedef unsigned long long __u64;
typedef _Bool bool;

#include <bpf/bpf_helpers.h>
// It uses the above.
#include <bpf/bpf_core_read.h>

enum {
  kHashMap = 1,
  kArrayMap = 2,
  kProgramArrayMap = 3,
  kPerfEventArrayMap = 4,
  kPerCpuArrayMap = 6,
  kLruHashMap = 9,
  kRingMap = 27
};
enum { kMappable = 1 << 10 };
enum { kCreateOrReplace = 0, kCreateOnly = 1 };
enum { kRingUsedBytes = 0, kRingSize = 1, kRingNoWakeup = 1, kRingForceWakeup = 2 };

// An array that the daemon maps, and may resize before it is loaded.
#define SHARED_ARRAY(name, value)      \
  struct {                             \
    __uint(type, kArrayMap);           \
    __uint(map_flags, kMappable);      \
    __uint(max_entries, 1);            \
    __uint(key_size, sizeof(__u32));   \
    __uint(value_size, sizeof(value)); \
  } name SEC(".maps")

// Room for one program to make a tail call to.
#define PROGRAM_SLOT(name)             \
  struct {                             \
    __uint(type, kProgramArrayMap);    \
    __uint(max_entries, 1);            \
    __uint(key_size, sizeof(__u32));   \
    __uint(value_size, sizeof(__u32)); \
  } name SEC(".maps")

static __always_inline void* element(void* array, __u32 index) {
  return bpf_map_lookup_elem(array, &index);
}

static __always_inline __u64 kernel_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, (void*)address);
  return word;
}

// `other` is null for the thread that runs this; else the read may sleep. It leaves zeros if it
// fails.
struct task_struct;
static __always_inline bool read_user(struct task_struct* other, void* to, __u32 size, __u64 from) {
  return (other ? bpf_copy_from_user_task(to, size, (void*)from, other, 0)
                : bpf_probe_read_user(to, size, (void*)from)) == 0;
}

// The helpers that read memory and stacks are open only to programs that say so.
char LICENSE[] SEC("license") = "GPL";
