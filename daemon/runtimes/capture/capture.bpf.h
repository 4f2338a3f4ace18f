// What the BPF code of every interpreted language uses.
//
// An interpreter's frames lie on its heap, and have changed by the time that the daemon sees the
// sample. So they are read here, each as an id of its code and a position in it. The first time
// that some code is seen, its names go to the daemon through a ring: its process may soon be gone.
#pragma once

#include "daemon/bpf/programs/kernel.h"
// It uses the above.
#include "daemon/bpf/programs/capture_layouts.h"
#include "daemon/runtimes/capture/layouts.h"

enum { kDescribedBuckets = 1 << 14, kDescribedWays = 4, kKnownThreads = 1 << 12 };

// The maps called script_* are shared by all the objects that include this.
struct {
  __uint(type, kHashMap);
  __uint(max_entries, 1024);
  __uint(key_size, sizeof(struct file_key));
  __uint(value_size, sizeof(struct interpreter));
} script_files SEC(".maps");

struct {
  __uint(type, kLruHashMap);
  __uint(max_entries, 8192);
  __uint(key_size, sizeof(struct program_key));
  __uint(value_size, sizeof(struct program));
} script_programs SEC(".maps");

// These two are caches, in which a clash costs only time.
struct {
  __uint(type, kArrayMap);
  __uint(max_entries, kDescribedBuckets);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u64[kDescribedWays]));
} script_known SEC(".maps");

struct {
  __uint(type, kArrayMap);
  __uint(max_entries, kKnownThreads);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u64));
} script_threads SEC(".maps");

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 2 << 20);
} script_ring SEC(".maps");

// One for each CPU. What changes from frame to frame is here and not on the stack, where the
// verifier would follow each of its values.
struct script_scratch {
  struct script_capture capture;
  __u64 seed;  // Of the ids of this process's code.
  __u64 age;
  __u64 stack_pointer;
  __u64 thread_pointer;
  __u64 own[96];  // The language's.
  struct code_description description;
  __u8 described[2 * kLongestScriptText + kLongestLineTable];
};

struct script_walk {
  struct script_scratch* scratch;
  struct program* program;
  const struct interpreter* interpreter;
  struct task_struct* other;  // Null for the thread that runs this. Else the reads may sleep.
};

static __always_inline bool read_memory(const struct script_walk* walk, void* to, __u32 size,
                                        __u64 from) {
  return (walk->other ? bpf_copy_from_user_task(to, size, (void*)from, walk->other, 0)
                      : bpf_probe_read_user(to, size, (void*)from)) == 0;
}

// 0 if it cannot be read.
static __always_inline __u64 read_word(const struct script_walk* walk, __u64 from) {
  __u64 word = 0;
  read_memory(walk, &word, sizeof word, from);
  return word;
}

static __always_inline __u64 mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
  return hash ^ hash >> 32;
}

// False if there is no more room: the last place then stands for all the rest.
static __always_inline bool add_frame(struct script_scratch* scratch, __u64 code,
                                      __s32 instruction) {
  __u64 place = scratch->capture.count;
  barrier_var(place);
  if (place >= kMostScriptFrames) return 0;
  const bool has_room = place < kMostScriptFrames - 1;
  scratch->capture.frames[place] = (struct script_frame){has_room ? code : 0, instruction};
  scratch->capture.count = place + 1;
  return has_room;
}

// The frames since the last call are run by the native frame that holds that address, if not 0.
static __always_inline void end_native_frame(struct script_scratch* scratch, __u64 address) {
  __u64 last = scratch->capture.count - 1;
  barrier_var(last);
  if (last >= kMostScriptFrames) return;
  struct script_frame* frame = &scratch->capture.frames[last];
  if (frame->stack_offset != kSameNativeFrame) return;
  frame->stack_offset = address ? (address - scratch->stack_pointer) | 1 : kSomeNativeFrame;
}

static __always_inline __u64* bucket_of(__u64 code) {
  return element(&script_known, code % kDescribedBuckets);
}

static __always_inline bool is_described(const struct script_scratch* scratch, __u64 code) {
  const __u64* bucket = bucket_of(code);
  const __u64 mark = code + scratch->age;
  return bucket &&
         (bucket[0] == mark || bucket[1] == mark || bucket[2] == mark || bucket[3] == mark);
}

// Appends at most `most` bytes to the description, of which `at` are used. Says how many.
static __always_inline __u64 describe_bytes(const struct script_walk* walk, __u64 at, __u64 from,
                                            __u64 size, const __u64 most) {
  barrier_var(at);
  barrier_var(size);
  if (size > most) size = most;
  if (at > 2 * kLongestScriptText) return 0;
  return read_memory(walk, walk->scratch->described + at, size, from) ? size : 0;
}

static __always_inline bool send_description(struct script_scratch* scratch, __u64 size) {
  const __u64 code = scratch->description.code;
  __u64* bucket = bucket_of(code);
  barrier_var(size);
  if (!bucket || size > sizeof scratch->described ||
      bpf_ringbuf_output(&script_ring, &scratch->description, sizeof scratch->description + size,
                         kRingNoWakeup) != 0) {
    return 0;
  }
  bucket[bpf_get_prandom_u32() % kDescribedWays] = code + scratch->age;
  return 1;
}

static __always_inline struct file_key key_of_file(struct file* file) {
  struct inode* inode = file->f_inode;
  return (struct file_key){inode->i_ino, inode->i_size};
}

static long find_in_mapping(struct task_struct* task, struct vm_area_struct* mapping,
                            struct program* found) {
  struct file* file = mapping->vm_file;
  if (!file) return 0;
  found->file = key_of_file(file);
  const struct interpreter* interpreter = bpf_map_lookup_elem(&script_files, &found->file);
  if (!interpreter) return 0;
  const __u64 file_start = mapping->vm_start - mapping->vm_pgoff * interpreter->page_size;
  found->state = file_start + interpreter->text_offset + interpreter->state_from_text;
  return 0;
}

// A short process is over before the daemon could tell of it, so it is known by its files: by its
// program or, if it `may_search`, by the library that it is running. A search takes a lock, so
// after a program's first samples it is made for few.
static __always_inline struct program* find_program(struct task_struct* task,
                                                    const struct program_key* key,
                                                    const bool may_search) {
  enum { kEagerSamples = 32 };
  struct program* known = bpf_map_lookup_elem(&script_programs, key);
  if (known && known->state) return known;
  struct program found = {.file = key_of_file(task->mm->exe_file)};
  const struct interpreter* interpreter = bpf_map_lookup_elem(&script_files, &found.file);
  if (interpreter) {
    found.state = key->text_start + interpreter->state_from_text;
  } else {
    if (!may_search) return 0;
    if (known && ++known->samples > kEagerSamples && known->samples % kEagerSamples != 0) return 0;
    bpf_find_vma(task, INSTRUCTION_POINTER(user_registers(task)), find_in_mapping, &found, 0);
    if (!found.state) {
      bpf_map_update_elem(&script_programs, key, &found, kCreateOnly);
      return 0;
    }
  }
  bpf_map_update_elem(&script_programs, key, &found, kCreateOrReplace);
  return bpf_map_lookup_elem(&script_programs, key);
}

// False if the task runs no interpreter that the daemon has told of.
static __always_inline bool begin_walk(struct script_walk* walk, struct task_struct* task,
                                       const bool may_search) {
  struct mm_struct* memory = task->mm;
  if (!memory || (task->flags & kKernelThreadFlag)) return 0;
  const struct program_key key = {memory->start_code, memory->end_code, memory->start_stack};
  if (key.text_start == 0) return 0;
  walk->program = find_program(task, &key, may_search);
  if (!walk->program) return 0;
  walk->interpreter = bpf_map_lookup_elem(&script_files, &walk->program->file);
  if (!walk->interpreter) return 0;
  struct script_scratch* scratch = walk->scratch;
  scratch->capture.kind = kScriptCapture;
  scratch->capture.language = scratch->description.language = walk->interpreter->language;
  scratch->capture.count = 0;
  scratch->seed = mix(mix(key.stack_start, key.text_end), task->tgid);
  scratch->age = bpf_ktime_get_ns() >> kDescriptionAgeBits;
  scratch->stack_pointer = user_registers(task)->sp;
  scratch->thread_pointer = THREAD_POINTER(task);
  return 1;
}
