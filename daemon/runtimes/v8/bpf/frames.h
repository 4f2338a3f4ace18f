// Reads a thread's JavaScript frames. They lie on its stack, in a chain of frame pointers, but each
// points to a closure, which the collector may move or free within milliseconds.
#pragma once

#include "daemon/runtimes/capture/capture.bpf.h"
#include "daemon/runtimes/v8/bpf/layout.h"

#if defined(OPROF_X86_64)

typedef struct script_walk v8_heap;
#define V8_INLINE static __always_inline
#define V8_FUNCTION static __noinline
#define v8_word read_word
#define v8_layout_of(walk) ((const struct v8_layout*)(walk)->interpreter->layout)
#include "daemon/runtimes/v8/bpf/objects.h"

enum { kMostV8Steps = 4096, kLargestV8Frame = 1 << 20 };
enum { kScannedWords = 32, kLongestV8Scan = 32 << 10 };

// The words around a frame pointer. Only an unoptimised frame has the first two.
struct v8_frame {
  __u64 bytecode_offset, bytecode, argument_count, function, context;
  __u64 callers_frame, return_address;
};

struct v8_scratch {
  __u64 fp;  // Of the next frame to read, or 0 while one is sought.
  __u64 pc;
  __u64 lowest;   // That it can be.
  __u64 trusted;  // Up to here the chain of frames was V8's or node's.
  __u64 scan_end;
  __u64 handler_bytecode, handler_offset;  // The interpreter's registers.
  struct v8_frame frame;
  struct v8_function function;
  struct v8_script script;
  __u64 words[kScannedWords];
};
_Static_assert(sizeof(struct v8_scratch) <= sizeof((struct script_scratch*)0)->own, "");

#define V8_CONTEXT(walk)                                     \
  struct v8_scratch* const v8 = (void*)(walk)->scratch->own; \
  const struct v8_layout* const layout = v8_layout_of(walk)

static __always_inline bool is_in_v8_text(const struct script_walk* walk, __u64 address) {
  return address - walk->program->state < (__u64)v8_layout_of(walk)->text_size * kV8TextUnit;
}

// Appends at most `most` bytes of it to the description, of which `at` are used. Says how many.
static __always_inline __u64 describe_v8_text(const struct script_walk* walk, __u64 at,
                                              const struct v8_text* text, const __u64 most) {
  const struct script_span bytes = {text->address, (__u64)text->length * text->width};
  return describe_bytes(walk, at, &bytes, most);
}

// The daemon can read a source later, unless its process is about to end. So a short one is sent.
static __always_inline void describe_v8_source(const struct script_walk* walk) {
  enum { kSourceAgeBits = 4, kHead = sizeof(struct v8_description) };
  struct script_scratch* scratch = walk->scratch;
  const struct v8_script* script = &((struct v8_scratch*)scratch->own)->script;
  const __u64 size = (__u64)script->source.length * script->source.width;
  const __u64 age = scratch->age;
  scratch->age >>= kSourceAgeBits;
  if (size <= kLongestLineTable && !is_described(scratch, script->key) &&
      bpf_ringbuf_query(&script_ring, kRingUsedBytes) <
          bpf_ringbuf_query(&script_ring, kRingSize) / 2 &&
      describe_v8_text(walk, kHead, &script->source, kLongestLineTable) == size) {
    scratch->description.form = kV8Source;
    send_description(scratch, script->key, kHead + size);
  }
  scratch->age = age;
}

// Its old place then holds its new address, where its map was.
static __always_inline bool is_v8_text_moving(const struct script_walk* walk, __u64 object,
                                              __u64 offset) {
  return v8_type(walk, v8_field(walk, object, offset)) == kNoV8Type;
}

// Gives the id, or 0 if it could not be sent.
static __noinline __u64 describe_v8_function(const struct script_walk* walk, __u64 id, __u64 data) {
  V8_CONTEXT(walk);
  struct code_description* description = &walk->scratch->description;
  struct v8_description* head = (void*)walk->scratch->described;
  find_v8_script(walk, v8->function.script, walk->scratch->seed, &v8->script);
  // The collector is moving its source or its name. A description would last, so wait for the next.
  if ((v8->script.source.length == 0 && is_v8_text_moving(walk, v8->function.script, 8)) ||
      (v8->script.name.length == 0 && is_v8_text_moving(walk, v8->function.script, 16))) {
    return 0;
  }
  head->process = walk->scratch->seed;
  head->text = walk->program->state;
  head->script = v8->function.script;
  head->script_key = v8->script.key;
  head->line_offset = v8->script.line_offset;
  head->name_width = v8->function.name.width;
  head->file_width = v8->script.name.width;
  head->source_width = v8->script.source.width;
  head->layout = *layout;
  describe_v8_source(walk);

  volatile __u16* sizes = description->sizes;
  description->form = kV8Function;
  description->first_line = v8->function.start;
  sizes[kNameText] = describe_v8_text(walk, sizeof *head, &v8->function.name, kLongestScriptText);
  sizes[kFileText] =
      describe_v8_text(walk, sizeof *head + sizes[kNameText], &v8->script.name, kLongestScriptText);
  const __u64 table = v8_bytecode_positions(walk, find_v8_bytecode(walk, data));
  struct script_span rows = {v8_address(table) + kV8ArrayData, (__u32)v8_number(walk, table, 8)};
  // A part of a table would give all later bytecode its last line.
  if (rows.size > kLongestLineTable) rows.size = 0;
  const __u64 texts = sizeof *head + sizes[kNameText] + sizes[kFileText];
  return send_description(walk->scratch, id,
                          texts + describe_bytes(walk, texts, &rows, kLongestLineTable));
}

// False unless the frame is that of a script's function. `id` is 0 if that could not be described.
static __always_inline bool identify_v8_function(const struct script_walk* walk, __u64* id) {
  enum { kMostArguments = 1 << 17 };
  V8_CONTEXT(walk);
  const struct v8_frame* frame = &v8->frame;
  __u64* words = v8->words;
  if (!(frame->context & frame->function & 1) || frame->argument_count - 1 > kMostArguments ||
      !read_memory(walk, words, 8 * 6, v8_address(frame->function))) {
    return 0;
  }
  const __u64 shared = words[layout->function_shared / 8 % 8];
  if (words[layout->function_context / 8 % 8] != frame->context) {
    const __u32 type = v8_type(walk, frame->context);
    if (type < layout->first_context_type || type > layout->last_context_type) return 0;
  }
  // An object may end where its page does.
  const __u64 flags = layout->shared_flags / 8 % 8;
  if (!read_memory(walk, words, 8 * flags + 8, v8_address(shared))) return 0;
  // Whatever had its place before may have had the same pointers, but not that place in that
  // script.
  const __u64 script_number = v8_field(walk, words[(flags - 2) % 8], kV8ScriptNumber);
  *id = mix(mix(walk->scratch->seed, shared), words[flags] >> 32 | script_number);
  for (int word = 1; word < 5; ++word) *id = mix(*id, words[word]);
  if (frame->bytecode == words[1] ||
      frame->bytecode == v8_field(walk, words[1], layout->code_data)) {
    *id = mix(*id, v8_positions_field(walk, frame->bytecode));
  }
  if (is_described(walk->scratch, *id)) return 1;
  if (!find_v8_function(walk, shared, &v8->function)) return 0;
  *id = describe_v8_function(walk, *id, words[1]);
  return 1;
}

static __always_inline bool add_v8_entry(struct script_scratch* scratch, __u64 code, __s32 position,
                                         __s32 stack_offset) {
  const bool has_room = add_frame(scratch, code, position);
  __u64 last = scratch->capture.count - 1;
  barrier_var(last);
  if (has_room && last < kMostScriptFrames)
    scratch->capture.frames[last].stack_offset = stack_offset;
  return has_room;
}

// False if there is no room for more.
static __noinline bool add_v8_frame(const struct script_walk* walk, __u64 id) {
  V8_CONTEXT(walk);
  struct script_scratch* scratch = walk->scratch;
  const bool has_offset =
      (__u32)v8->frame.bytecode_offset == 0 && v8->fp - scratch->stack_pointer >= 40;
  __s32 place = v8->fp + 16 - scratch->stack_pointer;
  __s32 offset = v8->frame.bytecode_offset >> 32;
  if (v8->lowest == scratch->stack_pointer) {
    place |= kV8IsLeaf;
    // The frame has the offset only as of its last call.
    if (has_offset && v8->handler_bytecode == v8->frame.bytecode) {
      place |= kV8InHandler;
      offset = v8->handler_offset;
    }
  }
  return add_v8_entry(scratch, id, has_offset ? offset - (layout->bytecode_data - 1) : -1, place) &&
         add_v8_entry(scratch, v8->pc, read_word(walk, v8->pc - 8) >> 32, 0);
}

// A library may use the frame pointer for something else. Then the chain starts at the frame
// through which JavaScript called out: a saved stack pointer, a small mark, and a frame pointer.
static __noinline void seek_v8_exit_frame(const struct script_walk* walk) {
  enum { kLargestMark = 80, kLargestExitFrame = 4096 };
  struct v8_scratch* const v8 = (void*)walk->scratch->own;
  const __u64 start = v8->trusted;
  v8->trusted += 8 * (kScannedWords - 2);
  if (!read_memory(walk, v8->words, sizeof v8->words, start)) {
    v8->scan_end = 0;
    return;
  }
  for (int word = 2; word < kScannedWords; ++word) {
    const __u64 fp = start + 8 * word;
    if (v8->words[word - 1] - 2 < kLargestMark && fp - v8->words[word - 2] < kLargestExitFrame &&
        v8->words[word] - fp < kLargestV8Frame) {
      v8->fp = v8->lowest = v8->trusted = fp;
      return;
    }
  }
}

static long read_v8_frame(__u32 step, struct script_walk* walk) {
  struct v8_scratch* const v8 = (void*)walk->scratch->own;
  const __u64 fp = v8->fp;
  if (fp % 8 != 0 || fp - v8->lowest > kLargestV8Frame ||
      !read_memory(walk, &v8->frame, sizeof v8->frame, fp - 40)) {
    // Beyond the outermost frame, a search would find only what earlier calls have left.
    if (walk->scratch->capture.count != 0 || v8->trusted >= v8->scan_end) return 1;
    v8->fp = 0;
    seek_v8_exit_frame(walk);
    return 0;
  }
  __u64 id = 0;
  const bool is_made = fp - walk->scratch->stack_pointer >= 24;
  if (is_made && identify_v8_function(walk, &id) && !add_v8_frame(walk, id)) return 1;
  v8->pc = v8->frame.return_address;
  v8->fp = v8->frame.callers_frame;
  v8->lowest = fp + 16;
  if (is_in_v8_text(walk, v8->pc) && fp > v8->trusted) v8->trusted = fp;
  return 0;
}

static __always_inline void capture_javascript(struct script_walk* walk, struct task_struct* task) {
  struct v8_scratch* const v8 = (void*)walk->scratch->own;
  const struct pt_regs* registers = user_registers(task);
  const __u64 sp = walk->scratch->stack_pointer;
  v8->fp = registers->bp;
  v8->pc = registers->ip;
  v8->handler_bytecode = registers->r12;
  v8->handler_offset = registers->r9;
  v8->lowest = v8->trusted = sp;
  // A thread's own data lies on top of its stack.
  __u64 top = task->mm->start_stack;
  barrier_var(top);
  if (task->pid != task->tgid) top = walk->scratch->thread_pointer;
  v8->scan_end = top - sp < kLongestV8Scan ? top : sp + kLongestV8Scan;
  bpf_loop(kMostV8Steps, read_v8_frame, walk, 0);
}

#else
static __always_inline void capture_javascript(struct script_walk* walk, struct task_struct* task) {
}
#endif
