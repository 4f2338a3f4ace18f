// An interpreter whose frames are captured by BPF. To add one, write a ScriptLanguage and its BPF
// code in a folder of its own, and list them in daemon/images: services.cpp and scripts.bpf.h.
#pragma once

#include <linux/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "daemon/parser/parsed_binary.h"

namespace oprof {

namespace bpf {
#include "daemon/runtimes/capture/layouts.h"
}

// What the BPF code needs to know of one binary.
struct Interpreter {
  std::uint64_t state = 0;  // The link-time address of its global state.
  std::array<std::uint16_t, bpf::kLayoutWords> layout{};
};

// The instructions from this one up to the next row's are on that line, or on none if it is 0.
struct ScriptLine {
  std::int32_t instruction = 0;
  std::uint32_t line = 0;
};

struct ScriptLanguage {
  bpf::script_language number;
  std::string_view name;  // As in a Definition.
  // A file with such a name is looked at as soon as it is mapped, and others once they are sampled.
  bool (*is_likely_file)(std::string_view base_name);
  // Nothing if it is not this language's interpreter. Throws Error if it is, but cannot be read.
  std::optional<Interpreter> (*recognise)(const ParsedBinary& binary);
  // The table is from a process's memory: it may be cut short, or be anything.
  std::vector<ScriptLine> (*read_lines)(Bytes table, unsigned format, std::uint32_t first_line);
};

}  // namespace oprof
