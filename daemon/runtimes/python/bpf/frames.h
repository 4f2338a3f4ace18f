// Reads a thread's Python frames. All that it reads may be half written, or hostile.
#pragma once

#include "daemon/runtimes/capture/capture.bpf.h"
#include "daemon/runtimes/python/bpf/layout.h"

enum {
  kMostPythonThreads = 4096,
  // A pthread_t is the thread pointer on x86-64, and lies a little below it on aarch64.
  kLargestPthread = 4096,
  kOwnedByCStack = 3,
  kReferenceTag = 3,
  kNoFrame = 1,  // It cannot be read, where 0 is the end of the frames.
};

struct python_scratch {
  __u64 interpreter;
  __u64 thread;
  __u64 frame;  // The next to read.
  __u64 cframe;
  __u64 call;           // Where on the C stack the last call that was passed lies, or 0.
  __u64 frames_before;  // How many were captured up to there.
  __u64 code;           // The one that `code_bytes` and `code_id` are of.
  __u64 code_id;
  __u64 file_object;  // The one that the file's text and `file_hash` are of.
  __u64 file_hash;
  __u64 widths[kScriptTexts];  // Of the texts' characters.
  __u8 frame_bytes[kPythonObjectBytes + 8];
  __u8 code_bytes[kPythonObjectBytes + 8];
};
_Static_assert(sizeof(struct python_scratch) <= sizeof((struct script_scratch*)0)->own, "");

#define PYTHON_CONTEXT(walk)                                         \
  struct python_scratch* const python = (void*)(walk)->scratch->own; \
  const struct python_layout* const layout = (void*)(walk)->interpreter->layout
#define PYTHON_FIELD(type, bytes, offset) (*(type*)((bytes) + (offset) % kPythonObjectBytes))

// Sets `frame` and `cframe`, if that thread state is this thread's and is running code. So one that
// was freed, or is idle in another interpreter, is passed over. The GIL does not matter.
static __always_inline bool enter_python_thread(const struct script_walk* walk, __u64 thread) {
  PYTHON_CONTEXT(walk);
  const __u64 id = read_word(walk, thread + layout->thread_id);
  if (walk->scratch->thread_pointer - id >= kLargestPthread) return 0;
  const __u64 cframe = layout->thread_cframe ? read_word(walk, thread + layout->thread_cframe) : 0;
  __u64 frame = 0;
  if (layout->thread_frame) {
    frame = read_word(walk, thread + layout->thread_frame);
    // From 3.15 an idle thread has one frame.
    if (!frame || (layout->frame_owner && !read_word(walk, frame + layout->frame_previous)))
      return 0;
  } else {
    if (!read_word(walk, cframe + layout->cframe_previous)) return 0;
    frame = read_word(walk, cframe + layout->cframe_frame);
  }
  python->frame = frame ? frame : kNoFrame;
  python->cframe = cframe;
  return 1;
}

static long seek_python_thread(__u32 step, struct script_walk* walk) {
  PYTHON_CONTEXT(walk);
  if (python->thread) {
    if (enter_python_thread(walk, python->thread)) return 1;
    python->thread = read_word(walk, python->thread + layout->thread_next);
    return 0;
  }
  if (!python->interpreter) return 1;
  python->thread = read_word(walk, python->interpreter + layout->interpreter_threads);
  python->interpreter = read_word(walk, python->interpreter + layout->interpreter_next);
  return 0;
}

// Makes a string's characters that text, and hashes it. 0 if they cannot be read.
static __always_inline __u64 read_python_string(const struct script_walk* walk, __u64 object,
                                                const int place) {
  enum { kCompact = 8, kAscii = 16 };
  PYTHON_CONTEXT(walk);
  const __u64* words = walk->scratch->words;
  struct script_span* text = &walk->scratch->texts[place];
  text->size = 0;
  // Its length, its hash and its state.
  if (!read_words(walk, 3, object + layout->object_length)) return 0;
  const __u64 state = words[2] >> layout->string_kind_shift;
  if (!(state & kCompact)) return 0;
  python->widths[place] = state & 7;
  text->address = object + (state & kAscii ? layout->ascii_data : layout->unicode_data);
  text->size = words[0] * (state & 7);
  return hash_text(walk, text);
}

static __always_inline __u64 describe_python_code(const struct script_walk* walk, __u64 id) {
  PYTHON_CONTEXT(walk);
  struct script_scratch* scratch = walk->scratch;
  scratch->description.form = layout->minor_version | python->widths[kNameText] << kNameWidthShift |
                              python->widths[kFileText] << kFileWidthShift;
  scratch->description.first_line =
      PYTHON_FIELD(__u32, python->code_bytes, layout->code_first_line);
  const __u64 lines = PYTHON_FIELD(__u64, python->code_bytes, layout->code_lines);
  scratch->texts[kScopeText].size = 0;
  scratch->line_table.address = lines + layout->bytes_data;
  scratch->line_table.size = read_word(walk, lines + layout->object_length);
  return describe_code(walk, id);
}

static __always_inline bool read_python_code(const struct script_walk* walk, __u64 code) {
  PYTHON_CONTEXT(walk);
  if (!read_memory(walk, python->code_bytes, layout->code_size % kPythonObjectBytes, code))
    return 0;
  const __u64 type = PYTHON_FIELD(__u64, python->code_bytes, layout->object_type);
  if (type && type == walk->program->memo) return 1;
  // By its name, since a program that embeds Python may have its own copy of PyCode_Type.
  const __u64 name = read_word(walk, read_word(walk, type + layout->type_name));
  if ((name & 0xffffffffff) != ('c' | 'o' << 8 | 'd' << 16 | 'e' << 24)) return 0;
  walk->program->memo = type;
  return 1;
}

// Freed code is often followed by other code with all the same addresses, so its names count too.
static __always_inline __u64 identify_python_code(const struct script_walk* walk, __u64 code) {
  PYTHON_CONTEXT(walk);
  const __u64 file = PYTHON_FIELD(__u64, python->code_bytes, layout->code_file);
  if (file != python->file_object) {
    python->file_object = file;
    python->file_hash = read_python_string(walk, file, kFileText);
  }
  const __u64 name_hash = read_python_string(
      walk, PYTHON_FIELD(__u64, python->code_bytes, layout->code_name), kNameText);
  if (!name_hash) return 0;
  __u64 id = mix(mix(mix(walk->scratch->seed, code), name_hash), python->file_hash);
  id = mix(id, PYTHON_FIELD(__u64, python->code_bytes, layout->code_lines));
  id = mix(id, PYTHON_FIELD(__u32, python->code_bytes, layout->code_first_line));
  return is_described(walk->scratch, id) ? id : describe_python_code(walk, id);
}

// As the version's line table counts.
static __always_inline __s32 python_instruction(const struct script_walk* walk, __u64 code) {
  PYTHON_CONTEXT(walk);
  const __u64 instruction = PYTHON_FIELD(__u64, python->frame_bytes, layout->frame_instruction);
  if (!layout->code_instructions) return instruction;
  __u64 first = code + layout->code_instructions;
  if (layout->code_copies) {
    const __u64 index = PYTHON_FIELD(__u32, python->frame_bytes, layout->frame_copy_index);
    const __u64 copies = PYTHON_FIELD(__u64, python->code_bytes, layout->code_copies);
    if (index) first = read_word(walk, copies + 8 * (index + 1));
  }
  return (__s64)(instruction - first) >> 1;
}

static __always_inline void end_python_call(const struct script_walk* walk, __u64 call,
                                            __u64 previous_cframe) {
  struct python_scratch* const python = (void*)walk->scratch->own;
  end_native_frame(walk->scratch, call);
  python->call = call;
  python->cframe = previous_cframe;
  python->frames_before = walk->scratch->capture.count;
}

// In 3.11 and 3.12 a call of the loop makes its cframe the thread's before it fills it in. What is
// read there then is left from earlier calls, but its caller's cframe is good. So the frames start
// again from that, once. False if it is too late for that.
static __always_inline bool skip_python_call(const struct script_walk* walk) {
  PYTHON_CONTEXT(walk);
  if (layout->thread_frame || python->call) return 0;
  walk->scratch->capture.count = 0;
  // In 3.11 a generator that is being thrown into looks the same.
  if (layout->frame_is_entry) add_frame(walk->scratch, 0, 0);
  end_python_call(walk, python->cframe, read_word(walk, python->cframe + layout->cframe_previous));
  python->frame = read_word(walk, python->cframe + layout->cframe_frame);
  return 1;
}

// For a frame that says that it is its call's first. It may be false, if there is a cframe.
static __always_inline bool is_first_of_call(const struct script_walk* walk, __u64 previous_frame,
                                             __u64* previous_cframe) {
  PYTHON_CONTEXT(walk);
  if (!python->cframe) return 1;
  *previous_cframe = read_word(walk, python->cframe + layout->cframe_previous);
  return layout->thread_frame ||
         read_word(walk, *previous_cframe + layout->cframe_frame) == previous_frame;
}

// Up to 3.10 each frame has its own call of the interpreter's loop. In 3.11 a frame says if it was
// its call's first. From 3.12 each call puts a frame that runs nothing on the C stack.
// It ends with `frame` at 0 if all were read.
static long read_python_frame(__u32 step, struct script_walk* walk) {
  PYTHON_CONTEXT(walk);
  const __u64 frame = python->frame;
  if (!frame) return 1;
  if (!read_memory(walk, python->frame_bytes, layout->frame_size % kPythonObjectBytes, frame)) {
    return !skip_python_call(walk);
  }
  const __u64 previous = PYTHON_FIELD(__u64, python->frame_bytes, layout->frame_previous);
  __u64 previous_cframe = 0;
  if (layout->frame_owner &&
      PYTHON_FIELD(__u8, python->frame_bytes, layout->frame_owner) >= kOwnedByCStack) {
    // A caller lies further up the C stack. If not, a link was left from an earlier call.
    if (previous && frame <= python->call) {
      walk->scratch->capture.count = python->frames_before;
      return 1;
    }
    if (!is_first_of_call(walk, previous, &previous_cframe)) return !skip_python_call(walk);
    end_python_call(walk, frame, previous_cframe);
    python->frame = previous;
    return 0;
  }
  const __u64 code = PYTHON_FIELD(__u64, python->frame_bytes, layout->frame_code) & ~kReferenceTag;
  // Reads are most of the cost, and deep stacks mostly come from recursion.
  const bool is_new = !code || code != python->code;
  if (previous == frame || (is_new && !read_python_code(walk, code))) {
    python->code = 0;
    return !skip_python_call(walk);
  }
  python->code = code;
  // From 3.13 a stub lies between __init__ and its caller. Python's own backtraces leave it out.
  const bool is_stub = PYTHON_FIELD(__u32, python->code_bytes, layout->code_first_line) == 0 &&
                       PYTHON_FIELD(__u64, python->code_bytes, layout->code_name) ==
                           PYTHON_FIELD(__u64, python->code_bytes, layout->code_file);
  if (is_new && !is_stub) python->code_id = identify_python_code(walk, code);
  if (!is_stub && !add_frame(walk->scratch, python->code_id, python_instruction(walk, code)))
    return 1;
  python->frame = previous ? previous : kNoFrame;
  if (layout->frame_owner || (layout->frame_is_entry &&
                              !PYTHON_FIELD(__u8, python->frame_bytes, layout->frame_is_entry))) {
    return 0;
  }
  if (is_first_of_call(walk, previous, &previous_cframe)) {
    end_python_call(walk, python->cframe, previous_cframe);
    python->frame = previous;
  } else {
    skip_python_call(walk);
  }
  return 0;
}

static __always_inline void capture_python(struct script_walk* walk, struct task_struct* task) {
  PYTHON_CONTEXT(walk);
  __u64* known_thread = element(&script_threads, (__u32)task->pid % kKnownThreads);
  if (!known_thread) return;
  python->frame = python->call = python->frames_before = python->code = python->file_object = 0;
  if (!enter_python_thread(walk, *known_thread)) {
    python->thread = 0;
    python->interpreter = read_word(walk, walk->program->state + layout->runtime_interpreters);
    bpf_loop(kMostPythonThreads, seek_python_thread, walk, 0);
    if (!python->frame) return;
    *known_thread = python->thread;
  }
  bpf_loop(3 * kMostScriptFrames, read_python_frame, walk, 0);
  struct script_capture* capture = &walk->scratch->capture;
  if (capture->count == 0 || (capture->count == 1 && capture->frames[0].code == 0)) {
    // Nothing at all is there: the state was freed, and its memory only looks like one.
    *known_thread = capture->count = 0;
  } else if (python->frame) {
    add_frame(walk->scratch, 0, 0);
  }
}
