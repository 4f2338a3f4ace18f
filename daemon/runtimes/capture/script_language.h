// An interpreter whose frames are captured by BPF. To add one, write a ScriptLanguage and its BPF
// code in a folder of its own, and list them in daemon/images: services.cpp and scripts.bpf.h.
#pragma once

#include <linux/types.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/binaries/mapped_code.h"
#include "daemon/parser/parsed_binary.h"
#include "libop/base/error.h"

namespace oprof {

namespace bpf {
#include "daemon/runtimes/capture/layouts.h"
}

class CodeImage;
class ImageWorkers;
class ScriptNamer;

// What the BPF code needs to know of one binary.
struct Interpreter {
  template <typename Layout>
  static Interpreter of(std::uint64_t state, const Layout& layout) {
    Interpreter interpreter{state};
    static_assert(sizeof layout <= sizeof interpreter.layout);
    std::memcpy(interpreter.layout.data(), &layout, sizeof layout);
    return interpreter;
  }

  std::uint64_t state = 0;  // The link-time address of its global state.
  std::array<std::uint16_t, bpf::kLayoutWords> layout{};
};

// The instructions from this one up to the next row's are on that line, or on none if it is 0.
struct ScriptLine {
  std::int32_t instruction = 0;
  std::uint32_t line = 0;
};

// A code_description. Its bytes are from a process's memory: they may be cut short, or be anything.
struct DescribedCode {
  std::uint32_t form = 0;
  std::uint32_t first_line = 0;
  std::string_view scope, name, file;
  Bytes line_table;
};

struct ScriptCode {
  std::string name;  // Empty if it could not be read.
  std::string file;
  std::vector<ScriptLine> lines;  // None if its frames' positions are lines.
  bool lacks_scope = false;       // Only its source tells what it was defined in.
};

// The qualified names in a source file, by first line and plain name.
using ScriptDefinitions = std::map<std::pair<std::uint32_t, std::string>, std::string>;

// The native frames that make up one call of an interpreter's loop. The outermost is that of the
// function which daemon/parser/runtime_symbols.cpp names.
enum class LoopShape : std::uint8_t {
  kOneFunction,
  // Compiled code is jumped to, and so has that function's frame.
  kFunctionOrCompiled,
  // The function only dispatches, so what it calls belongs to it, as does compiled code below that.
  // If it has no symbol, it is the caller of a capture's `interpreter_code`.
  kDispatcher,
};

struct ScriptLanguage {
  bpf::script_language number;
  std::string_view name;  // As in a Definition.
  // A file with such a name is looked at as soon as it is mapped, and others once they are sampled.
  bool (*is_likely_file)(std::string_view base_name);
  // Nothing if it is not this language's interpreter. Throws Error if it is, but cannot be read.
  std::optional<Interpreter> (*recognise)(const ParsedBinary& binary);
  ScriptCode (*read_code)(const DescribedCode& described);
  LoopShape loop = LoopShape::kOneFunction;
  // The shapes that a frame may have, if its code in `memory` was made by the language's compiler.
  // The first that returns into the interpreter or another binary counts.
  std::span<const Rule> (*compiled_rules)(const ParsedBinary& interpreter,
                                          const MappedCode& memory) = nullptr;
  bool keeps_frame_pointers = false;  // In all the code that it generates.
  ScriptDefinitions (*find_definitions)(std::string_view source) = nullptr;  // It may be anything.
  // In place of `read_code` and `loop`. Its frames are to lie in `image`.
  std::unique_ptr<ScriptNamer> (*make_namer)(ImageWorkers& workers, CodeImage& image) = nullptr;
};

// The rest is for languages.
bool is_for_known_cpu(const ParsedBinary& binary);
Error unknown_interpreter(std::string_view which, std::string_view known);
std::string utf8_of(char32_t character);

}  // namespace oprof
