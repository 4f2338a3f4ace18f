// Reads a thread's Ruby frames. All that it reads may be half written, or hostile.
#pragma once

#include "daemon/runtimes/capture/capture.bpf.h"
#include "daemon/runtimes/ruby/bpf/layout.h"

// What all versions agree on.
enum {
  kRubyContextThread = 48,
  kRubyClassName = 152,  // For kRubyInFields.
  kRubyDefinitionName = 32,
  kRubyLineEntryBytes = 12,

  // In an object's first word.
  kRubyTypeMask = 0x1f,
  kRubyClass = 2,
  kRubyModule = 3,
  kRubyString = 5,
  kRubyArray = 7,
  kRubyLongString = 1 << 13,
  kRubyShortArray = 1 << 13,
  kRubyInternalMask = 0xf01f,
  kRubySpecialVariables = 0x201a,
  kRubyMethodEntry = 0x601a,
  kRubyInstructions = 0x701a,

  // In an environment's flags.
  kRubyLocalEnvironment = 0x2,
  kRubyBeganLoop = 0x20,  // VM_FRAME_FLAG_FINISH
  kRubyInC = 0x80,
  kRubyKindMask = 0x7fff0001,
  kRubyTopKind = 0x44440001,
  kRubyCFunctionKind = 0x55550001,
  kRubyDummyKind = 0x79990001,
};

struct ruby_frame {  // The start of an rb_control_frame_t.
  __u64 pc, sp, code, self, environment;
};

struct ruby_environment {  // It ends where a frame points.
  __u64 method, outer, flags;
};

struct ruby_method {  // An rb_method_entry_t.
  __u64 flags, defined_class, definition, called_name, owner;
};

struct ruby_code {  // The start of an rb_iseq_constant_body.
  __u32 type, size;
  __u64 instructions, parameters[6], path, base_label, label;
  __u32 first_line, rest[17];
};

struct ruby_lines {  // Somewhere in that rest.
  __u64 entries, positions;
  __u32 count;
  __u64 index;
};

struct ruby_scratch {
  __u64 next_frame, end;
  struct ruby_frame frame;
  struct ruby_environment environment;
  struct ruby_method method;
  struct ruby_code code;
  __u8 slack[64];
  // While a class's variables are searched.
  __u64 variables, shapes, place, wants_name, found;
};
_Static_assert(sizeof(struct ruby_scratch) <= sizeof((struct script_scratch*)0)->own, "");

#define RUBY_CONTEXT(walk)                                       \
  struct ruby_scratch* const ruby = (void*)(walk)->scratch->own; \
  const struct ruby_layout* const layout = (void*)(walk)->interpreter->layout

// Leaves in `words` its stack, that stack's size in words, and its innermost frame.
static __always_inline bool read_ruby_stack(const struct script_walk* walk, __u64 context) {
  const __u64* words = walk->scratch->words;
  return read_words(walk, 3, context) && words[1] >> 32 == 0 && words[2] - words[0] < 8 * words[1];
}

static __always_inline bool is_ruby_context(const struct script_walk* walk, __u64 context) {
  const struct ruby_layout* const layout = (void*)walk->interpreter->layout;
  const __u64 thread = read_word(walk, context + kRubyContextThread);
  return thread && read_word(walk, thread + layout->thread_context) == context &&
         read_ruby_stack(walk, context);
}

THREAD_LOCAL_POINTER(ruby_context, is_ruby_context)

// Its first word. A value such as nil is no address, and a fault would be dear.
static __always_inline __u64 ruby_flags(const struct script_walk* walk, __u64 value) {
  return value < 4096 || value % 8 != 0 ? 0 : read_word(walk, value);
}

static __always_inline bool is_ruby_module(__u64 flags) {
  return (flags & kRubyTypeMask) == kRubyClass || (flags & kRubyTypeMask) == kRubyModule;
}

// 0 if that is no array.
static __noinline __u64 ruby_element(const struct script_walk* walk, __u64 array, __u64 index) {
  const __u64 flags = ruby_flags(walk, array);
  if ((flags & kRubyTypeMask) != kRubyArray) return 0;
  return read_word(
      walk, (flags & kRubyShortArray ? array + 16 : read_word(walk, array + 32)) + 8 * index);
}

// False, and the text is empty, if that is no string.
static __noinline bool read_ruby_string(const struct script_walk* walk, __u64 string,
                                        struct script_span* text) {
  const struct ruby_layout* const layout = (void*)walk->interpreter->layout;
  const __u64* words = walk->scratch->words;
  text->size = 0;
  if (string < 4096 || !read_words(walk, 4, string) || (words[0] & kRubyTypeMask) != kRubyString)
    return 0;
  const bool is_long = words[0] & kRubyLongString;
  text->address = is_long ? words[3] : string + layout->short_string;
  // In 3.1 a short string's bytes start where the size would be, and that is among the flags.
  text->size = !is_long && layout->short_string == 16 ? words[0] >> 14 & 31 : words[2];
  return 1;
}

// The names lie in arrays of 512 pairs.
static __always_inline __u64 ruby_symbol_name(const struct script_walk* walk, __u64 id) {
  const __u64 serial = id > 0xff ? id >> 4 : id;
  const __u64 names = ruby_element(walk, read_word(walk, walk->program->state), serial / 512);
  return ruby_element(walk, names, serial % 512 * 2);
}

// Before 3.3 a class keeps these among its variables, under names that a script's cannot have.
static long seek_ruby_variable(__u32 step, struct script_walk* walk) {
  enum { kScopeMask = 0xe };
  RUBY_CONTEXT(walk);
  const __u64* words = walk->scratch->words;
  __u64 value = 0;
  if (ruby->place == 0) return 1;
  if (layout->class_storage == kRubyInTable) {  // A hash, a name and a value.
    if (!read_words(walk, 3, ruby->variables + 24 * --ruby->place)) return 1;
    value = words[2];
  } else {  // A shape adds one name to those of its parent.
    if (!read_words(walk, 4, ruby->shapes + 32 * ruby->place)) return 1;
    value = read_word(walk, ruby->variables + 8 * ((__u32)words[2] - 1ULL));
    ruby->place = words[3] >> 32;
  }
  if (words[1] & kScopeMask) return 0;
  const __u64 flags = ruby_flags(walk, value);
  if (ruby->wants_name ? (flags & kRubyTypeMask) != kRubyString : !is_ruby_module(flags)) return 0;
  ruby->found = value;
  return 1;
}

// A class's name, or else a singleton class's object.
static __noinline __u64 ruby_class_property(struct script_walk* walk, __u64 class,
                                            bool wants_name) {
  enum { kMostVariables = 1024 };
  RUBY_CONTEXT(walk);
  if (layout->class_storage == kRubyInFields) {
    return read_word(walk, class + (wants_name ? kRubyClassName : layout->class_object));
  }
  if (layout->class_storage == kRubyInTable) {
    const __u64 table = read_word(walk, read_word(walk, class + 24) + 8);
    ruby->place = read_word(walk, table + 40);
    ruby->variables = read_word(walk, table + 48);
  } else {
    const __u64 vm = read_word(walk, walk->program->state + layout->vm_from_state);
    ruby->shapes = read_word(walk, vm + layout->vm_shapes);
    ruby->place = read_word(walk, class) >> 32;
    ruby->variables = read_word(walk, class + 32);
  }
  ruby->wants_name = wants_name;
  ruby->found = 0;
  bpf_loop(kMostVariables, seek_ruby_variable, walk, 0);
  return ruby->found;
}

static __always_inline void read_ruby_owner(struct script_walk* walk) {
  RUBY_CONTEXT(walk);
  __u64 owner = ruby->method.owner;
  const __u64 flags = ruby_flags(walk, owner);
  if ((flags & kRubyTypeMask) == kRubyClass && (flags & layout->singleton_flag)) {
    walk->scratch->description.form |= kRubySingletonMethod;
    owner = ruby_class_property(walk, owner, 0);
  }
  const __u64 name =
      is_ruby_module(ruby_flags(walk, owner)) ? ruby_class_property(walk, owner, 1) : 0;
  read_ruby_string(walk, name, &walk->scratch->texts[kScopeText]);
}

// The path is a string, or a pair of that and the absolute one if there is any.
static __noinline void read_ruby_path(const struct script_walk* walk, __u64 path) {
  struct script_span* text = &walk->scratch->texts[kFileText];
  const __u64 absolute = ruby_element(walk, path, 1);
  if (absolute) path = absolute < 4096 ? ruby_element(walk, path, 0) : absolute;
  read_ruby_string(walk, path, text);
}

// A method's name is in its id as a number that is never used again. Other code, such as a file's
// own, is soon freed, and so is told by its path too.
static __always_inline __u64 identify_ruby_code(struct script_walk* walk) {
  RUBY_CONTEXT(walk);
  struct script_scratch* scratch = walk->scratch;
  __u64 id = mix(mix(scratch->seed, ruby->method.called_name), ruby->method.owner);
  id = mix(mix(mix(id, ruby->code.instructions), ruby->code.label), ruby->code.path);
  id = mix(id, (__u64)ruby->code.size << 32 | ruby->code.first_line);
  if (ruby->method.owner && is_described(scratch, id)) return id;
  read_ruby_path(walk, ruby->code.path);
  if (!ruby->method.owner) {
    id = mix(id, hash_text(walk, &scratch->texts[kFileText]));
    if (is_described(scratch, id)) return id;
  }
  scratch->description.first_line = ruby->code.first_line >> layout->first_line_shift;
  scratch->description.form =
      ruby->code.label ? ruby->code.type << kRubyCodeTypeShift : kRubyCFunction;
  read_ruby_owner(walk);
  const __u64 name =
      ruby->code.label
          ?: ruby_symbol_name(walk, read_word(walk, ruby->method.definition + kRubyDefinitionName));
  read_ruby_string(walk, name, &scratch->texts[kNameText]);
  return describe_code(walk, id);
}

static __always_inline __u64 count_bits(__u64 word) {
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

// How many entries of the table of lines start at or before that word of the instructions. The
// index has that number for the first 54, in 7 bits each. Then, for each 512, it has the number
// before them, the further numbers before each 64 in 9 bits each, and a bit for each word.
static __always_inline __u64 ruby_line_entries(const struct script_walk* walk, __u64 index,
                                               __u64 word) {
  if (word < 54) return read_word(walk, index + word / 9 * 8) >> word % 9 * 7 & 0x7f;
  word -= 54;
  const __u64* block = walk->scratch->words;
  if (!read_words(walk, 10, index + 48 + word / 512 * 80)) return 0;
  const __u64 part = word / 64 % 8;
  return (__u32)block[0] + (part ? block[1] >> 9 * (part - 1) & 0x1ff : 0) +
         count_bits(block[2 + part] << (63 - word % 64));
}

// Compiled code sets the pc only before a call, so the innermost frame's may be another's.
static __always_inline __u32 ruby_line(const struct script_walk* walk) {
  RUBY_CONTEXT(walk);
  const struct ruby_lines* lines = (void*)&ruby->code + layout->code_lines % 128;
  const __u64 next = (ruby->frame.pc - ruby->code.instructions) / 8;
  if (!ruby->code.label || next > ruby->code.size) return 0;
  const __u64 entries =
      lines->count > 1 ? ruby_line_entries(walk, lines->index, next ? next - 1 : 0) : 1;
  if (entries - 1 >= lines->count) return 0;
  return read_word(walk, lines->entries + kRubyLineEntryBytes * (entries - 1));
}

static long leave_ruby_block(__u32 step, struct script_walk* walk) {
  struct ruby_scratch* const ruby = (void*)walk->scratch->own;
  struct ruby_environment* environment = &ruby->environment;
  return (environment->flags & kRubyLocalEnvironment) ||
         !read_memory(walk, environment, sizeof *environment, (environment->outer & ~3) - 16);
}

// The method that the frame's code was written in. All zeros if there is none.
static __always_inline void read_ruby_method(struct script_walk* walk) {
  enum { kMostNestedBlocks = 64 };
  struct ruby_scratch* const ruby = (void*)walk->scratch->own;
  struct ruby_method* method = &ruby->method;
  bpf_loop(kMostNestedBlocks, leave_ruby_block, walk, 0);
  method->flags = 0;
  if (ruby->environment.method) read_memory(walk, method, sizeof *method, ruby->environment.method);
  // Once a method has used $~, that has taken its place, and points to it.
  if ((method->flags & kRubyInternalMask) == kRubySpecialVariables) {
    read_memory(walk, method, sizeof *method, method->defined_class);
  }
  if ((method->flags & kRubyInternalMask) != kRubyMethodEntry) *method = (struct ruby_method){};
}

static __always_inline bool read_ruby_code(const struct script_walk* walk) {
  struct ruby_scratch* const ruby = (void*)walk->scratch->own;
  const __u64* words = walk->scratch->words;
  return read_words(walk, 3, ruby->frame.code) &&
         (words[0] & kRubyInternalMask) == kRubyInstructions &&
         read_memory(walk, &ruby->code, sizeof ruby->code, words[2]) && ruby->code.label;
}

// It ends with `next_frame` at `end` if all were read.
static long read_ruby_frame(__u32 step, struct script_walk* walk) {
  RUBY_CONTEXT(walk);
  if (ruby->next_frame >= ruby->end ||
      !read_memory(walk, &ruby->frame, sizeof ruby->frame, ruby->next_frame)) {
    return 1;
  }
  ruby->next_frame += layout->frame_size;
  const bool is_read =
      read_memory(walk, &ruby->environment, sizeof ruby->environment, ruby->frame.environment - 16);
  const __u64 flags = ruby->environment.flags;
  const __u64 kind = flags & kRubyKindMask;
  const bool is_c = kind == kRubyCFunctionKind;
  // Backtraces leave these out too: they run no code of their own.
  if (!is_c &&
      ((flags & kRubyInC) || kind == kRubyDummyKind || (kind == kRubyTopKind && !ruby->frame.pc))) {
    return 0;
  }
  read_ruby_method(walk);
  if (is_c) __builtin_memset(&ruby->code, 0, __builtin_offsetof(struct ruby_code, rest));
  if (!is_read || !(is_c ? ruby->method.owner : read_ruby_code(walk))) {
    return !add_frame(walk->scratch, 0, 0);
  }
  const __u64 id = identify_ruby_code(walk);
  if (!add_frame(walk->scratch, id, ruby_line(walk))) return 1;
  if (!is_c && (flags & kRubyBeganLoop)) {
    end_native_frame(walk->scratch, 0);
    walk->scratch->capture.interpreter_code = ruby->code.instructions;
  }
  return 0;
}

static __always_inline void capture_ruby(struct script_walk* walk, struct task_struct* task) {
  struct ruby_scratch* const ruby = (void*)walk->scratch->own;
  struct script_capture* capture = &walk->scratch->capture;
  const __u64* words = walk->scratch->words;
  const __u64 context = ruby_context(walk);
  if (!context || !read_ruby_stack(walk, context)) return;
  ruby->next_frame = words[2];
  ruby->end = words[0] + 8 * words[1];
  bpf_loop(2 * kMostScriptFrames, read_ruby_frame, walk, 0);
  if (ruby->next_frame < ruby->end) add_frame(walk->scratch, 0, 0);
  // An instruction starts with the address of the interpreter's code for it.
  if (capture->interpreter_code)
    capture->interpreter_code = read_word(walk, capture->interpreter_code);
}
