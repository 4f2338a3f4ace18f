// Finds the names in V8's objects, for the BPF code and for the daemon. Each has its own v8_heap,
// v8_word(), v8_layout_of() and V8_FUNCTION. All that is read may be half written, or hostile.
#pragma once

enum { kNoV8Type = 0xffff, kV8ArrayData = 16, kV8ScriptNumber = 64 };

struct v8_text {
  __u64 address;
  __u32 length;
  __u32 width;
};

struct v8_function {
  __u64 script;
  struct v8_text name;
  __s32 start;  // In its script's source.
};

struct v8_script {
  __u64 key;
  struct v8_text name;
  struct v8_text source;
  __s32 line_offset;
};

// A pointer has 1 added to it, or 3 if it is weak.
static inline __u64 v8_address(__u64 object) { return object & ~3ULL; }

V8_INLINE __u64 v8_field(const v8_heap* heap, __u64 object, __u64 offset) {
  return v8_word(heap, v8_address(object) + offset);
}

// A small integer is the upper half of its word.
V8_INLINE __s32 v8_number(const v8_heap* heap, __u64 object, __u64 offset) {
  return (__s32)(v8_field(heap, object, offset) >> 32);
}

V8_FUNCTION __u32 v8_type(const v8_heap* heap, __u64 object) {
  const __u64 map = object & 1 ? v8_field(heap, object, 0) : 0;
  const __u64 fields = map & 1 ? v8_field(heap, map, 8) : 0;
  return fields ? (__u32)(fields >> 32 & 0xffff) : (__u32)kNoV8Type;
}

// Its length is 0 unless it is a string whose characters lie in one piece.
V8_FUNCTION void find_v8_text(const v8_heap* heap, __u64 string, struct v8_text* text) {
  enum { kSequential = 0, kExternal = 2, kSliced = 3, kShape = 7, kOneByte = 8, kFirstOther = 128 };
  const __s32 length = v8_number(heap, string, 8);
  __s64 skipped = 0;
  text->length = 0;
  text->width = 1;
  for (int step = 0; step < 3; ++step) {
    const __u32 type = v8_type(heap, string);
    if (type >= kFirstOther || length < 0 || v8_number(heap, string, 8) < skipped + length) return;
    const __u32 shape = type & kShape;
    if (shape == kSequential || shape == kExternal) {
      text->width = type & kOneByte ? 1 : 2;
      text->address = shape == kExternal ? v8_field(heap, string, 24) : v8_address(string) + 16;
      text->address += skipped * text->width;
      text->length = length;
      return;
    }
    if (shape == kSliced) skipped += v8_number(heap, string, 24);
    string = v8_field(heap, string, 16);
  }
}

// False unless it is a SharedFunctionInfo of some script. V8's own functions have none.
V8_FUNCTION bool find_v8_function(const v8_heap* heap, __u64 shared, struct v8_function* function) {
  enum { kFirstWithEarlyPosition = 5, kMostListedLocals = 74 };
  const struct v8_layout* layout = v8_layout_of(heap);
  if (v8_type(heap, shared) != layout->shared_type) return 0;
  function->script = v8_field(heap, shared, layout->shared_flags - 16);
  if (v8_type(heap, function->script) != layout->script_type) {
    // Under a debugger, old versions keep it in a DebugInfo.
    function->script = v8_field(heap, function->script, 24);
    if (v8_type(heap, function->script) != layout->script_type) return 0;
  }
  function->name.length = 0;
  function->name.width = 1;
  function->start = 0;
  const bool is_top_level = v8_number(heap, shared, layout->shared_flags) == 0;
  if (is_top_level) return 1;

  // After a ScopeInfo's locals come its function's name, a slot, and the name that V8 inferred.
  const __u64 scope = v8_field(heap, shared, layout->shared_flags - 32);
  const __u64 locals = (__u32)v8_number(heap, scope, 24);
  const __u64 name =
      8 * (1 + layout->scope_first_variable + locals + (locals <= kMostListedLocals ? locals : 1));
  find_v8_text(heap, v8_field(heap, scope, name), &function->name);
  if (function->name.length == 0) {
    find_v8_text(heap, v8_field(heap, scope, name + 16), &function->name);
  }
  function->start = v8_number(
      heap, scope, layout->scope_first_variable == kFirstWithEarlyPosition ? 32 : name + 24);
  return 1;
}

// The key is the same after the script has moved. For node's own, it is so in every process.
V8_FUNCTION void find_v8_script(const v8_heap* heap, __u64 object, __u64 process,
                                struct v8_script* script) {
  const __u64 kSpread = 0x9e3779b97f4a7c15ULL;
  const __u64 kNodeScheme = 0x3a65646f6eULL;  // "node:"
  find_v8_text(heap, v8_field(heap, object, 8), &script->source);
  find_v8_text(heap, v8_field(heap, object, 16), &script->name);
  script->line_offset = v8_number(heap, object, 24);
  const __u64 size = (__u64)script->name.length * script->name.width;
  const __u64 head = size >= 7 ? v8_word(heap, script->name.address) : 0;
  const __u64 tail = size >= 8 ? v8_word(heap, script->name.address + size - 8) : head << 8;
  __u64 key = (head & 0xffffffffffULL) == kNodeScheme
                  ? v8_layout_of(heap)->text_size
                  : process + (__u64)v8_number(heap, object, kV8ScriptNumber);
  key = (key * kSpread ^ tail) * kSpread;
  script->key = (key ^ key >> 32) + (size << 32) + script->source.length;
}

// `data` is a function's: its bytecode, or the baseline code that was made from that. Else 0.
V8_FUNCTION __u64 find_v8_bytecode(const v8_heap* heap, __u64 data) {
  const struct v8_layout* layout = v8_layout_of(heap);
  if (v8_type(heap, data) == layout->code_type) data = v8_field(heap, data, layout->code_data);
  return v8_type(heap, data) == layout->bytecode_type ? data : 0;
}

// V8 makes this table only when it first needs it, as to optimise or for an exception.
V8_INLINE __u64 v8_positions_field(const v8_heap* heap, __u64 bytecode) {
  enum { kFirstWithWrapper = 64 };
  return v8_field(heap, bytecode, v8_layout_of(heap)->bytecode_data < kFirstWithWrapper ? 32 : 24);
}

// 0 until then.
V8_INLINE __u64 v8_bytecode_positions(const v8_heap* heap, __u64 bytecode) {
  enum { kOddballType = 131 };
  const __u64 table = v8_positions_field(heap, bytecode);
  const __u32 type = v8_type(heap, table);
  return type == kOddballType || type == kNoV8Type ? 0 : table;
}
