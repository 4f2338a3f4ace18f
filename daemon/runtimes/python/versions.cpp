// Which CPython a binary is, and where that version keeps what the BPF code reads.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/runtimes/python/python.h"

namespace oprof {
namespace {

constexpr unsigned kOldestPython = 9;
constexpr unsigned kFirstWithDebugOffsets = 13;
constexpr unsigned kNewestPython = 15;

// By offsetof() in each version's headers. A release keeps the layout of its first candidate.
bpf::python_layout fixed_layout(unsigned minor) {
  const auto by_version = [&](__u16 in_9, __u16 in_10, __u16 in_11, __u16 in_12) {
    return std::array{in_9, in_10, in_11, in_12}[minor - kOldestPython];
  };
  return {.runtime_interpreters = by_version(32, 32, 40, 40),
          .interpreter_next = 0,
          .interpreter_threads = by_version(8, 8, 16, 72),
          .thread_next = 8,
          .thread_id = by_version(176, 176, 152, 136),
          .thread_frame = by_version(24, 24, 0, 0),
          .thread_cframe = by_version(0, 48, 56, 56),
          .cframe_previous = by_version(0, 8, 16, 8),
          .cframe_frame = by_version(0, 0, 8, 0),
          .frame_previous = by_version(24, 24, 48, 8),
          .frame_code = by_version(32, 32, 32, 0),
          .frame_instruction = by_version(104, 96, 56, 56),
          .frame_is_entry = by_version(0, 0, 68, 0),
          .frame_owner = by_version(0, 0, 0, 70),
          .code_name = by_version(112, 112, 128, 128),  // From 3.11, the qualified one.
          .code_file = by_version(104, 104, 112, 112),
          .code_lines = by_version(120, 120, 136, 136),
          .code_first_line = by_version(40, 40, 72, 68),
          .code_instructions = by_version(0, 0, 184, 192),
          .object_type = 8,
          .type_name = 24,
          .object_length = 16,
          .bytes_data = 32,
          .string_kind_shift = 2,
          .ascii_data = by_version(48, 48, 48, 40),
          .unicode_data = by_version(72, 72, 72, 56)};
}

// _PyRuntime starts with a table of offsets for debuggers, _Py_DebugOffsets. It is all words, in a
// group for each structure, and each version moves the groups.
bpf::python_layout stated_layout(unsigned minor, Bytes table) {
  const auto by_version = [&](std::size_t in_13, std::size_t in_14, std::size_t in_15) {
    return std::array{in_13, in_14, in_15}[minor - kFirstWithDebugOffsets];
  };
  const auto word = [&](std::size_t index) {
    return static_cast<__u16>(ByteReader(table.subspan(8 * index)).read<std::uint64_t>());
  };
  const std::size_t thread = by_version(19, 22, 22);
  const std::size_t frame = by_version(28, 31, 39);
  const std::size_t code = by_version(34, 39, 47);
  const std::size_t object = by_version(44, 50, 58);
  const std::size_t bytes = by_version(64, 74, 86);
  const std::size_t string = by_version(67, 77, 89);
  const bool free_threaded_14 = word(2) != 0 && minor >= 14;
  return {.runtime_interpreters = word(5),
          .interpreter_next = word(8),
          .interpreter_threads = word(9),
          .thread_next = word(thread + 2),
          .thread_id = word(thread + by_version(5, 5, 8)),
          .thread_frame = word(thread + 4),
          .frame_previous = word(frame + 1),
          .frame_code = word(frame + 2),
          .frame_instruction = word(frame + 3),
          .frame_owner = word(frame + 5),
          .frame_copy_index = free_threaded_14 ? word(frame + 7) : __u16{0},
          .code_name = word(code + 3),
          .code_file = word(code + 1),
          .code_lines = word(code + 4),
          .code_first_line = word(code + 5),
          .code_instructions = word(code + 9),
          .code_copies = free_threaded_14 ? word(code + 10) : __u16{0},
          .object_type = word(object + 1),
          .type_name = word(object + 3),
          .object_length = word(bytes + 1),
          .bytes_data = word(bytes + 2),
          .string_kind_shift = static_cast<__u16>(free_threaded_14 ? 8 : 2),
          .ascii_data = word(string + 3),
          .unicode_data = static_cast<__u16>(word(string + 3) + 16)};
}

// As PY_VERSION_HEX. Before 3.11 no symbol states it, so it is told by the functions that are new.
std::uint32_t python_version(const ParsedBinary& binary) {
  constexpr std::uint32_t kFinal = 0x030000f0;
  if (const RuntimeSymbol* version = binary.runtime_symbol("Py_Version")) {
    return ByteReader(version->contents).read<std::uint32_t>();
  }
  if (binary.runtime_symbol("Py_NewRef") != nullptr) return kFinal | 10 << 16;
  return binary.runtime_symbol("PyFrame_GetBack") != nullptr ? kFinal | 9 << 16 : 0;
}

Error unknown_python(const std::string& which) {
  return unknown_interpreter(which,
                             fmt::format("CPython 3.{} to 3.{}", kOldestPython, kNewestPython));
}

}  // namespace

bool is_likely_python(std::string_view base_name) {
  return base_name.starts_with("python") || base_name.starts_with("libpython") ||
         base_name.starts_with("platform-python");
}

std::optional<Interpreter> recognise_python(const ParsedBinary& binary) {
  constexpr unsigned kCandidate = 0xc;
  if (binary.runtime_symbol("_PyEval_EvalFrameDefault") == nullptr) return std::nullopt;
  const RuntimeSymbol* runtime = binary.runtime_symbol("_PyRuntime");
  const std::uint32_t version = python_version(binary);
  if (runtime == nullptr || version == 0) throw unknown_python("Python 3.8 or older");
  const unsigned minor = version >> 16 & 0xff;
  const std::string name = fmt::format("Python {}.{}", version >> 24, minor);
  if (version >> 24 != 3 || minor < kOldestPython || minor > kNewestPython)
    throw unknown_python(name);
  if ((version >> 4 & 0xf) < kCandidate) throw unknown_python("an alpha or beta of " + name);
  if (!is_for_known_cpu(binary)) throw unknown_python(name + " on this kind of CPU");

  const bool states_offsets = minor >= kFirstWithDebugOffsets;
  bpf::python_layout layout =
      states_offsets ? stated_layout(minor, runtime->contents) : fixed_layout(minor);
  layout.minor_version = static_cast<__u16>(minor);
  const std::size_t frame_size =
      8 + std::max({layout.frame_previous, layout.frame_code, layout.frame_instruction,
                    layout.frame_is_entry, layout.frame_owner, layout.frame_copy_index}) /
              8 * 8;
  const std::size_t code_size =
      8 + std::max({layout.code_name, layout.code_file, layout.code_lines, layout.code_copies});
  if (std::max(frame_size, code_size) >= bpf::kPythonObjectBytes ||
      (states_offsets && !text_of(runtime->contents).starts_with("xdebugpy"))) {
    throw unknown_python("this build of " + name);
  }
  layout.frame_size = static_cast<__u16>(frame_size);
  layout.code_size = static_cast<__u16>(code_size);
  return Interpreter::of(runtime->address, layout);
}

}  // namespace oprof
