#include "daemon/runtimes/v8/heap_reader.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "daemon/code/proc_files.h"
#include "libop/base/descriptors.h"

namespace oprof {
namespace {

using v8_heap = HeapReader;
using bpf::v8_layout;

__u64 v8_word(const HeapReader* heap, __u64 address) { return heap->word(address); }
const v8_layout* v8_layout_of(const HeapReader* heap) { return &heap->layout(); }

#define V8_INLINE inline
#define V8_FUNCTION inline
#include "daemon/runtimes/v8/bpf/objects.h"

}  // namespace

HeapReader::HeapReader(std::uint32_t pid, const bpf::v8_description& process)
    : memory_(open_process_memory(pid)), process_(process) {}

std::string HeapReader::bytes(std::uint64_t address, std::uint64_t size) const {
  constexpr std::uint64_t kLargestRead = 64 << 20;
  std::string read = size <= kLargestRead ? read_at(memory_.get(), address, size) : "";
  if (read.size() != size) read.clear();
  return read;
}

std::uint64_t HeapReader::word(std::uint64_t address) const {
  const std::string_view kept = pages_.at(address, 8);
  return ByteReader(bytes_of(kept.empty() ? bytes(address, 8) : kept)).read<std::uint64_t>();
}

std::string HeapReader::byte_array(std::uint64_t object) const {
  constexpr std::uint32_t kLongestTable = 1 << 20;
  const auto size = static_cast<std::uint32_t>(v8_number(this, object, 8));
  return size <= kLongestTable ? bytes(v8_address(object) + kV8ArrayData, size) : "";
}

std::optional<JsSource> HeapReader::source_of(const HeapScript& script) {
  v8_script found{};
  find_v8_script(this, script.address, process_.process, &found);
  if (found.key != script.key) return std::nullopt;
  const std::string text =
      bytes(found.source.address, std::uint64_t{found.source.length} * found.source.width);
  if (text.empty()) return std::nullopt;
  return JsSource(bytes_of(text), found.source.width);
}

std::optional<HeapFunction> HeapReader::function_of(std::uint64_t shared) {
  const auto read = [this](const v8_text& text) {
    const auto size =
        std::min<std::uint64_t>(std::uint64_t{text.length} * text.width, bpf::kLongestScriptText);
    return utf8_of_js(bytes_of(bytes(text.address, size)), text.width);
  };
  v8_function function{};
  if (!find_v8_function(this, shared, &function)) return std::nullopt;
  v8_script script{};
  find_v8_script(this, function.script, process_.process, &script);
  return HeapFunction{{function.script, script.key, read(script.name), script.line_offset},
                      read(function.name),
                      static_cast<std::uint32_t>(function.start)};
}

// Nothing leads from an instruction to its object, so look back for the pointer that starts one.
std::uint64_t HeapReader::find_instructions(std::uint64_t address) {
  constexpr std::uint64_t kAlignment = 32;  // Of the first instruction.
  constexpr std::uint64_t kLargestCode = 512 << 10;
  const std::uint64_t last = address / kAlignment * kAlignment - layout().code_header;
  for (std::uint64_t object = last; last - object < kLargestCode; object -= kAlignment) {
    const std::uint64_t map = word(object);
    if (map % 8 == 1 && map >> 47 == 0 && v8_type(this, object + 1) == layout().stream_type) {
      return object + 1;
    }
  }
  return 0;
}

PositionTable HeapReader::read_baseline(std::uint64_t bytecode, const std::string& lengths) {
  const auto distance = static_cast<std::int32_t>(layout().sizes_high << 16 | layout().sizes_low);
  return baseline_positions(
      bytes_of(lengths),
      bytes_of(bytes(v8_address(bytecode) + layout().bytecode_data, v8_number(this, bytecode, 8))),
      bytes_of(bytes(process_.text + distance, layout().sizes_length)));
}

DeoptPoints HeapReader::read_deopt_points(std::uint64_t deopt_data) const {
  constexpr std::int32_t kLongestArray = 1 << 16;
  constexpr std::int32_t kPointSize = 3;  // Its code offset comes last.
  const auto number = [&](std::uint64_t index) {
    return v8_number(this, deopt_data, kV8ArrayData + 8 * index);
  };
  const std::int32_t length = std::min(v8_number(this, deopt_data, 8), kLongestArray);
  DeoptPoints points{.first_exit = number(layout().deopt_shared + 2)};
  for (std::int32_t at = layout().deopt_shared + 5; at + kPointSize <= length; at += kPointSize) {
    points.code_offsets.push_back(number(at + kPointSize - 1));
  }
  return points;
}

bool HeapReader::read_functions(std::uint64_t deopt_data, HeapCode& code) {
  constexpr std::size_t kMostInlinings = 4096;
  const auto element = [this](std::uint64_t array, std::uint64_t index) {
    return v8_field(this, array, kV8ArrayData + 8 * index);
  };
  std::uint64_t own = element(deopt_data, layout().deopt_shared);
  if (v8_type(this, own) != layout().shared_type) own = v8_field(this, own, 8);  // Its wrapper.
  std::map<std::uint64_t, std::size_t> places;
  const auto add = [&](std::uint64_t shared) {
    if (!places.try_emplace(v8_address(shared), code.functions.size()).second) return true;
    std::optional<HeapFunction> function = function_of(shared);
    if (function) code.functions.push_back(std::move(*function));
    return function.has_value();
  };
  if (!add(own)) return false;
  const std::uint64_t literals = element(deopt_data, layout().deopt_literals);
  const std::string calls = byte_array(element(deopt_data, layout().deopt_shared + 1));
  for (ByteReader reader(bytes_of(calls)); reader.remaining() >= 16;) {
    const SourcePosition call = SourcePosition::of(reader.read<std::uint64_t>());
    const auto literal = static_cast<std::int32_t>(reader.read<std::uint64_t>());
    const std::uint64_t shared = literal < 0 ? own : element(literals, literal);
    if (code.inlinings.size() == kMostInlinings || !add(shared)) return false;
    code.inlinings.push_back({places[v8_address(shared)], call});
  }
  return true;
}

std::optional<HeapCode> HeapReader::code_at(std::uint64_t address) {
  constexpr std::uint64_t kKindMask = 15;
  constexpr std::uint32_t kMostInstructions = 4 << 20;
  const std::uint64_t stream = memory_ ? find_instructions(address) : 0;
  const std::uint64_t object =
      layout().stream_type == layout().code_type ? stream : v8_field(this, stream, 8);
  if (v8_type(this, object) != layout().code_type) return std::nullopt;
  HeapCode code{.start = v8_address(stream) + layout().code_header};
  const auto size = static_cast<std::uint32_t>(v8_field(this, object, layout().code_size));
  if (address - code.start >= size || size > kMostInstructions) return std::nullopt;
  code.instructions = bytes(code.start, size);

  const std::uint64_t data = v8_field(this, object, layout().code_data);
  const std::string table = byte_array(v8_field(this, object, layout().code_data + 8));
  if ((v8_field(this, object, layout().code_flags) & kKindMask) == layout().baseline_kind) {
    code.positions = read_baseline(find_v8_bytecode(this, data), table);
  } else if (read_functions(data, code)) {
    code.positions = read_positions(bytes_of(table), layout().major_version);
    if (code.positions.empty() && stream != object) {
      const std::string relocations = byte_array(v8_field(this, stream, 16));
      code.positions = deopt_positions(bytes_of(code.instructions), bytes_of(relocations),
                                       read_deopt_points(data));
    }
  } else {
    code.functions.clear();
    code.inlinings.clear();
  }
  return code;
}

}  // namespace oprof
