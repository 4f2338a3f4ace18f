// Joins a script's frames to the native stack that ran them.
//
// One call of an interpreter's loop runs one or more script frames, and mostly leaves a mark in its
// own native frame. So they are joined by that address, where counting would go wrong in a stack
// that is truncated, or in a call that has yet to set up its first frame.
//
//   native   PyLong_Add  loop            list_sort  loop            Py_RunMain
//   script               key  compare*              sort  <module>*             * has the mark
//   mixed    PyLong_Add  key  compare    list_sort  sort  <module>  Py_RunMain
//
// Other interpreters only say which frames began a call. Those are counted off against the calls,
// from the root if the stack is whole: it is the innermost call that may be coming or going.
#pragma once

#include <cstdint>
#include <span>

#include "daemon/code/frames.h"
#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

struct CapturedFrame {
  Frame frame;                    // Its name is among the stack's.
  std::int32_t stack_offset = 0;  // As in a bpf::script_frame.
  bool was_read = true;           // Else it may stand for any number of frames.
};

struct InterpreterLoop {
  LoopShape shape = LoopShape::kOneFunction;
  Frame interpreter_code;  // The capture's, if it has one.
};

// `script` is innermost first. None of it is left out, except to keep to `depth`, which is as in a
// RawSample. Frames whose native one is not in the stack go after the rest.
void mix_script_frames(std::span<const CapturedFrame> script, const InterpreterLoop& loop,
                       std::uint32_t depth, Frames& stack);

// For a FrameName's `native`: the outermost of them, each with the one that it called as its own.
Frame link_frames(std::span<const Frame> frames, Frames& stack);
void limit_depth(std::uint32_t depth, Frames& stack);

}  // namespace oprof
