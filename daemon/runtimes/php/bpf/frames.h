// Reads a thread's PHP frames. All that it reads may be half written, or hostile.
#pragma once

#include "daemon/runtimes/capture/capture.bpf.h"
#include "daemon/runtimes/php/bpf/layout.h"

// What all versions agree on.
enum {
  kPhpStringSize = 16,
  kPhpStringData = 24,
  kPhpClassName = 8,
  kPhpGeneratorFrame = 56,
  kPhpGeneratorDelegate = 152,  // The one that it yields from.
  kPhpInstructionBytes = 32,
  kPhpInstructionOperand = 20,
  kPhpInstructionLine = 24,

  kPhpInternalType = 1,
  kPhpUserType = 2,
  kPhpEvalType = 4,
  kPhpObjectType = 8,
  kPhpIncludeOpcode = 73,
  kPhpBeganLoop = 1 << 17,  // ZEND_CALL_TOP
};

struct php_frame {  // The start of a zend_execute_data.
  __u64 instruction, call, result, function, object;
  __u32 flags, arguments;
  __u64 previous;
};

struct php_function {  // The start of a zend_function.
  __u8 type;
  __u64 name, scope;
};

struct php_scratch {
  __u64 next_frame;
  __u64 instruction;     // The register in which the interpreter keeps it. Later frames have none.
  __u64 ends_call;       // The last frame began a call of the loop.
  __u64 left_fiber;      // The calls of the frames to come are on another stack.
  __u64 known_function;  // The one that `function` and `id` are of.
  __u64 id;
  // While generators that yield from each other are added.
  __u64 outermost, generator, added;
  struct php_frame frame;
  union {
    struct php_function function;
    __u8 function_bytes[256 + 8];
  };
};
_Static_assert(sizeof(struct php_scratch) <= sizeof((struct script_scratch*)0)->own, "");

#define PHP_CONTEXT(walk)                                      \
  struct php_scratch* const php = (void*)(walk)->scratch->own; \
  const struct php_layout* const layout = (void*)(walk)->interpreter->layout
#define PHP_FIELD(type, field) (*(type*)(php->function_bytes + layout->field % 256))

static __always_inline bool read_php_string(const struct script_walk* walk, __u64 string,
                                            const int place) {
  struct script_span* text = &walk->scratch->texts[place];
  *text = (struct script_span){string + kPhpStringData, 0};
  return !string || read_memory(walk, &text->size, 8, string + kPhpStringSize);
}

// How a file's own code came to run.
static __always_inline __u32 php_form_of_file(const struct script_walk* walk, __u64 caller) {
  const __u32* words = (void*)walk->scratch->words;  // Its operand, its line and its opcode.
  const bool is_read = caller && read_memory(walk, walk->scratch->words, 12,
                                             read_word(walk, caller) + kPhpInstructionOperand);
  return is_read && (__u8)words[2] == kPhpIncludeOpcode ? words[0] : kPhpMain;
}

static __always_inline __u64 identify_php_function(const struct script_walk* walk) {
  PHP_CONTEXT(walk);
  struct code_description* description = &walk->scratch->description;
  const bool is_internal = php->function.type == kPhpInternalType;
  const __u64 name = php->function.name;
  const __u64 scope = name && php->function.scope ? php->function.scope : 0;
  const __u64 file = is_internal ? 0 : PHP_FIELD(__u64, file);
  description->first_line = is_internal ? 0 : PHP_FIELD(__u32, first_line);
  description->form = name ? kPhpFunction : php_form_of_file(walk, php->frame.previous);
  const __u64 class_name = scope ? read_word(walk, scope + kPhpClassName) : 0;
  if ((scope && !class_name) || !read_php_string(walk, class_name, kScopeText) ||
      !read_php_string(walk, name, kNameText) || !read_php_string(walk, file, kFileText)) {
    return 0;
  }
  return identify_by_texts(walk, file);
}

// A frame holds its instruction only as of its last call, so the innermost's is in a register.
static __always_inline __u32 php_line(const struct script_walk* walk) {
  PHP_CONTEXT(walk);
  if (php->function.type == kPhpInternalType) return 0;
  const __u64 first = PHP_FIELD(__u64, instructions);
  const __u64 size = (__u64)PHP_FIELD(__u32, instruction_count) * kPhpInstructionBytes;
  const __u64 at = php->instruction - first < size ? php->instruction : php->frame.instruction;
  if (at - first >= size || (at - first) % kPhpInstructionBytes != 0) return 0;
  return read_word(walk, at + kPhpInstructionLine);
}

// The callers of a generator that others yield from are not linked to it. They are found from the
// outermost, anew for each, as the innermost must come first. Gives one's frame, or 0 to go on.
static __always_inline __u64 next_php_generator(const struct script_walk* walk) {
  struct php_scratch* const php = (void*)walk->scratch->own;
  const __u64 generator = php->generator;
  const __u64 delegate = read_word(walk, generator + kPhpGeneratorDelegate);
  // The last of them is the one that runs.
  if (delegate && (php->added ? delegate != php->added
                              : read_word(walk, delegate + kPhpGeneratorDelegate) != 0)) {
    php->generator = delegate;
    return 0;
  }
  php->added = generator;
  php->generator = delegate && generator != php->outermost ? php->outermost : 0;
  return delegate ? read_word(walk, generator + kPhpGeneratorFrame) : 0;
}

// It ends with `next_frame` at 0 if all were read.
static long read_php_frame(__u32 step, struct script_walk* walk) {
  struct php_scratch* const php = (void*)walk->scratch->own;
  const bool delegates = php->generator != 0;
  const __u64 frame = delegates ? next_php_generator(walk) : php->next_frame;
  if (!frame) return !delegates;
  if (!read_memory(walk, &php->frame, sizeof php->frame, frame)) return 1;
  const __u64 function = php->frame.function;
  if (!function) {
    if ((__u8)php->frame.flags == kPhpObjectType) {
      php->outermost = php->generator = php->frame.object;
      php->added = 0;
    }
    php->next_frame = php->frame.previous;
    return 0;
  }
  if (!delegates && php->ends_call) {
    end_native_frame(walk->scratch, 0);
    php->ends_call = 0;
  }
  // Reads are most of the cost, and deep stacks mostly come from recursion.
  if (function != php->known_function) {
    if (!read_memory(walk, &php->function, sizeof php->function, function)) return 1;
    const __u8 type = php->function.type;
    if (type == kPhpInternalType && !php->function.name) {  // The root of a fiber.
      php->left_fiber = 1;
      php->known_function = 0;
      php->next_frame = php->frame.previous;
      return 0;
    }
    if (type != kPhpInternalType &&
        ((type != kPhpUserType && type != kPhpEvalType) ||
         !read_memory(walk, php->function_bytes, kPhpFunctionBytes, function))) {
      return 1;
    }
    php->known_function = function;
    php->id = identify_php_function(walk);
  }
  if (!add_frame(walk->scratch, php->id, php_line(walk))) return 1;
  php->instruction = 0;
  if (delegates) return 0;
  php->ends_call = (php->frame.flags & kPhpBeganLoop) && php->function.type != kPhpInternalType &&
                   !php->left_fiber;
  php->next_frame = php->frame.previous;
  return 0;
}

static __always_inline void capture_php(struct script_walk* walk, struct task_struct* task) {
  struct php_scratch* const php = (void*)walk->scratch->own;
  if (task->pid != task->tgid) return;  // Any other thread is a library's.
  php->ends_call = php->left_fiber = php->known_function = php->generator = 0;
#if defined(OPROF_X86_64)
  php->instruction = user_registers(task)->r15;
#else
  php->instruction = user_registers(task)->regs[28];
#endif
  php->next_frame = read_word(walk, walk->program->state);
  walk->scratch->capture.interpreter_code =
      walk->program->state - walk->interpreter->state_from_text;
  bpf_loop(8 * kMostScriptFrames, read_php_frame, walk, 0);
  if (php->ends_call) end_native_frame(walk->scratch, 0);
  if (php->next_frame || php->generator) add_frame(walk->scratch, 0, 0);
}
