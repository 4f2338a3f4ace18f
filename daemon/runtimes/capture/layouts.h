// What the capturing BPF code and the daemon both see. It is C, and needs only the __uN types.
#pragma once

enum script_language {
  kNoLanguage,
  kPythonLanguage,
  kPhpLanguage,
  kRubyLanguage,
  kPerlLanguage,
  kJavaScriptLanguage,
  kLanguageCount
};

enum {
  kMostScriptFrames = 1100,  // Python's own limit is 1,000 unless a program raises it.
  kLongestScriptText = 1024,
  kLongestLineTable = 32768,
  kLayoutWords = 32,
  kDescribedBuckets = 1 << 14,
  kKnownThreads = 1 << 12,
  // Code that is still sampled is described again every 2^33 ns, so the daemon may forget it.
  kDescriptionAgeBits = 33,
};

// A binary. An overlay gives the daemon other device numbers than the kernel has, and other high
// bits of the inode. To take another file for it only makes the reads that follow fail.
struct file_key {
  __u32 inode;
  __u32 size;
};

struct interpreter {
  __u64 state_from_text;  // How far its global state lies from the start of its code.
  __u64 text_offset;      // In the file.
  __u32 page_size;
  __u32 language;
  __u16 layout[kLayoutWords];  // The language's own.
};

// A run of a program. It is the same in every pid namespace and after a fork, but not after an
// exec.
struct program_key {
  __u64 text_start;
  __u64 text_end;
  __u64 stack_start;
};

struct program {
  struct file_key file;
  __u64 state;    // The address of its interpreter's; 0 if none has been found.
  __u64 memo;     // The language's own.
  __u64 samples;  // In which that, or a thread-local variable, was sought.
};

enum {
  kSameNativeFrame = 0,  // As its caller's.
  kSomeNativeFrame = -1,
};

struct script_frame {
  __u64 code;      // Its description's id, or 0 for frames that could not be read.
  __s32 position;  // In its code's table of lines. If that has none, its line.
  // Above the thread's stack pointer, of a place in the native frame that runs this one.
  __s32 stack_offset;
};

// It is sent up to its last frame.
struct script_capture {
  __u32 kind;
  __u16 language;
  __u16 count;
  __u64 interpreter_code;                         // An address in it, or 0. See LoopShape.
  struct script_frame frames[kMostScriptFrames];  // Innermost first.
};

enum { kScopeText, kNameText, kFileText, kScriptTexts };

// The bytes of its texts and of its line table follow.
struct code_description {
  __u64 code;
  __u32 first_line;
  __u32 form;  // The language's own.
  __u16 language;
  __u16 sizes[kScriptTexts];
};
