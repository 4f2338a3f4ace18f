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

// A bit for each language whose reader the verifier is to see. The others' are dead code.
const volatile __u32 script_languages SEC(".rodata.scripts");

// Starts a program that captures script frames. It is loaded without any reader, and then passes
// each event on to a copy of itself that has those of the interpreters seen so far.
#define SCRIPT_PROGRAM(section, name)                                \
  PROGRAM_SLOT(after_##name);                                        \
  static __always_inline int run_##name(__u64* arguments);           \
  SEC(section) int name(void* context) {                             \
    if (!script_languages) bpf_tail_call(context, &after_##name, 0); \
    return run_##name(context);                                      \
  }                                                                  \
  static __always_inline int run_##name(__u64* arguments)

// The maps called script_* are shared by all the objects that have a reader. The daemon sizes them.
#define SCRIPT_MAP(name, kind, key, value) \
  struct {                                 \
    __uint(type, kind);                    \
    __uint(max_entries, 1);                \
    __uint(key_size, sizeof(key));         \
    __uint(value_size, sizeof(value));     \
  } name SEC(".maps")

enum { kDescribedWays = 4 };

SCRIPT_MAP(script_files, kHashMap, struct file_key, struct interpreter);
SCRIPT_MAP(script_programs, kLruHashMap, struct program_key, struct program);
// These two are caches, in which a clash costs only time.
SCRIPT_MAP(script_known, kArrayMap, __u32, __u64[kDescribedWays]);
SCRIPT_MAP(script_threads, kArrayMap, __u32, __u64);

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 4096);
} script_ring SEC(".maps");

// Bytes in the process.
struct script_span {
  __u64 address;
  __u64 size;
};

// One for each CPU. What changes from frame to frame is here and not on the stack, where the
// verifier would follow each of its values.
struct script_scratch {
  struct script_capture capture;
  __u64 seed;  // Of the ids of this process's code.
  __u64 age;
  __u64 stack_pointer;
  __u64 thread_pointer;
  __u64 own[96];    // The language's.
  __u64 words[12];  // What read_words() has read.
  // Of the code that is being identified.
  struct script_span texts[kScriptTexts];
  struct script_span line_table;
  struct code_description description;
  __u8 described[kScriptTexts * kLongestScriptText + kLongestLineTable];
};

struct script_walk {
  struct script_scratch* scratch;
  struct program* program;
  const struct interpreter* interpreter;
  struct task_struct* other;  // As for read_user().
};

static __always_inline bool read_memory(const struct script_walk* walk, void* to, __u32 size,
                                        __u64 from) {
  return read_user(walk->other, to, size, from);
}

// 0 if it cannot be read.
static __always_inline __u64 read_word(const struct script_walk* walk, __u64 from) {
  __u64 word = 0;
  read_memory(walk, &word, sizeof word, from);
  return word;
}

static __always_inline bool read_words(const struct script_walk* walk, const __u32 count,
                                       __u64 from) {
  return read_memory(walk, walk->scratch->words, 8 * count, from);
}

// Empty if it cannot be read.
static __always_inline struct script_span c_string_at(const struct script_walk* walk, __u64 from) {
  __u8* text = walk->scratch->described;
  long size = 0;
  if (!walk->other) {
    size = bpf_probe_read_user_str(text, kLongestScriptText, (void*)from);
  } else if (read_memory(walk, text, kLongestScriptText, from) ||
             read_memory(walk, text, -from % kLongestScriptText, from)) {  // As far as its page.
    size = bpf_probe_read_kernel_str(text + kLongestScriptText, kLongestScriptText, text);
  }
  return (struct script_span){from, size > 0 ? size - 1 : 0};
}

static __always_inline __u64 mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
  return hash ^ hash >> 32;
}

// Of its size and its last bytes. 0 if they cannot be read.
static __noinline __u64 hash_text(const struct script_walk* walk, const struct script_span* text) {
  enum { kHashedWords = 8 };
  __u64* words = walk->scratch->words;
  __u64 tail = text->size;
  barrier_var(tail);
  if (tail == 0) return 1;
  if (tail > 8 * kHashedWords) tail = 8 * kHashedWords;
  __builtin_memset(words, 0, 8 * kHashedWords);
  if (!read_memory(walk, words, tail, text->address + text->size - tail)) return 0;
  __u64 hash = text->size;
  for (int word = 0; word < kHashedWords; ++word) hash = mix(hash, words[word]);
  return hash | 1;
}

// False if there is no more room: the last place then stands for all the rest.
static __always_inline bool add_frame(struct script_scratch* scratch, __u64 code, __s32 position) {
  __u64 place = scratch->capture.count;
  barrier_var(place);
  if (place >= kMostScriptFrames) return 0;
  const bool has_room = place < kMostScriptFrames - 1;
  scratch->capture.frames[place] = (struct script_frame){has_room ? code : 0, position};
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
static __always_inline __u64 describe_bytes(const struct script_walk* walk, __u64 at,
                                            const struct script_span* bytes, const __u64 most) {
  __u64 size = bytes->size;
  barrier_var(at);
  barrier_var(size);
  if (size > most) size = most;
  if (at > kScriptTexts * kLongestScriptText) return 0;
  return read_memory(walk, walk->scratch->described + at, size, bytes->address) ? size : 0;
}

// With that many bytes of `described`. Gives the id, or 0 if it could not be sent.
static __always_inline __u64 send_description(struct script_scratch* scratch, __u64 id,
                                              __u64 size) {
  scratch->description.code = id;
  __u64* bucket = bucket_of(id);
  barrier_var(size);
  if (!bucket || size > sizeof scratch->described ||
      bpf_ringbuf_output(&script_ring, &scratch->description, sizeof scratch->description + size,
                         kRingNoWakeup) != 0) {
    return 0;
  }
  bucket[bpf_get_prandom_u32() % kDescribedWays] = id + scratch->age;
  return id;
}

// Sends the texts and the line table, with the description's first line and form.
static __noinline __u64 describe_code(const struct script_walk* walk, __u64 id) {
  struct script_scratch* scratch = walk->scratch;
  volatile __u16* sizes = scratch->description.sizes;
  sizes[0] = describe_bytes(walk, 0, &scratch->texts[0], kLongestScriptText);
  sizes[1] = describe_bytes(walk, sizes[0], &scratch->texts[1], kLongestScriptText);
  sizes[2] = describe_bytes(walk, sizes[0] + sizes[1], &scratch->texts[2], kLongestScriptText);
  __u64 size = sizes[0] + sizes[1] + sizes[2];
  size += describe_bytes(walk, size, &scratch->line_table, kLongestLineTable);
  return send_description(scratch, id, size);
}

// For code that is told apart by its texts, its first line, its form and `more`. Gives its id, or
// 0.
static __always_inline __u64 identify_by_texts(const struct script_walk* walk, __u64 more) {
  struct script_scratch* scratch = walk->scratch;
  __u64 id = mix(mix(scratch->seed, more), scratch->description.first_line);
  id = mix(id, scratch->description.form);
  for (int text = 0; text < kScriptTexts; ++text) {
    const __u64 hash = hash_text(walk, &scratch->texts[text]);
    if (!hash) return 0;
    id = mix(id, hash);
  }
  return is_described(scratch, id) ? id : describe_code(walk, id);
}

// Searches are dear, so after a program's first samples they are made for few.
static __always_inline bool is_search_due(struct program* program) {
  enum { kEagerSamples = 32 };
  return ++program->samples <= kEagerSamples || program->samples % kEagerSamples == 0;
}

// The thread-local variables of a program, and of the libraries that it starts with, lie next to
// the thread pointer, and at the same distance in each thread. `place` counts words from 1.
static __always_inline __u64 thread_local_word(const struct script_walk* walk, __u64 place) {
#if defined(OPROF_X86_64)
  place = -place;
#endif
  return read_word(walk, walk->scratch->thread_pointer + 8 * place);
}

// Defines `__u64 name(walk)`, which gives the thread-local pointer that `fits(walk, pointer)`, or
// 0. No symbol tells its place, so that is sought once, and is then the program's memo.
#define THREAD_LOCAL_POINTER(name, fits)                                                \
  static long seek_##name(__u32 step, struct script_walk* walk) {                       \
    const __u64 pointer = thread_local_word(walk, step + 1);                            \
    if (pointer < 4096 || pointer % 8 != 0 || !fits(walk, pointer)) return 0;           \
    walk->program->memo = step + 1;                                                     \
    return 1;                                                                           \
  }                                                                                     \
  static __always_inline __u64 name(struct script_walk* walk) {                         \
    struct program* program = walk->program;                                            \
    if (!program->memo && is_search_due(program)) bpf_loop(1024, seek_##name, walk, 0); \
    return program->memo ? thread_local_word(walk, program->memo) : 0;                  \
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
  if (!interpreter || mapping->vm_pgoff * interpreter->page_size > interpreter->text_offset)
    return 0;
  const __u64 file_start = mapping->vm_start - mapping->vm_pgoff * interpreter->page_size;
  found->state = file_start + interpreter->text_offset + interpreter->state_from_text;
  return 0;
}

// A short process is over before the daemon could tell of it, so it is known by its files: by its
// program or, if it `may_search`, by the library that it is running, which takes a lock.
static __always_inline struct program* find_program(struct task_struct* task,
                                                    const struct program_key* key,
                                                    const bool may_search) {
  struct program* known = bpf_map_lookup_elem(&script_programs, key);
  if (known && known->state) return known;
  struct program found = {.file = key_of_file(task->mm->exe_file)};
  const struct interpreter* interpreter = bpf_map_lookup_elem(&script_files, &found.file);
  if (interpreter) {
    found.state = key->text_start + interpreter->state_from_text;
  } else {
    if (!may_search || (known && !is_search_due(known))) return 0;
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
  scratch->capture.count = scratch->capture.interpreter_code = scratch->line_table.size = 0;
  scratch->seed = mix(mix(key.stack_start, key.text_end), task->tgid);
  scratch->age = bpf_ktime_get_ns() >> kDescriptionAgeBits;
  scratch->stack_pointer = user_registers(task)->sp;
  scratch->thread_pointer = THREAD_POINTER(task);
  return 1;
}
