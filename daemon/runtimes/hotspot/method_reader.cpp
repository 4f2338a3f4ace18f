#include "daemon/runtimes/hotspot/method_reader.h"

#include <algorithm>
#include <utility>

#include "daemon/runtimes/hotspot/packed_numbers.h"

namespace oprof {
namespace {

Witness read_symbol(const JvmMemory& memory, const JvmLayout& layout, std::uint64_t symbol) {
  constexpr std::uint64_t kLongestName = 1024;
  const std::uint64_t body = symbol + layout.symbol.body.offset;
  std::string text =
      memory.bytes(body, std::min(memory.field(symbol, layout.symbol.length), kLongestName));
  if (text.empty() || text.find('\0') != std::string::npos) throw TornRead();
  return {body, std::move(text)};
}

// A byte holds small steps of both the bytecode and the line. 255 says that large ones follow.
std::vector<JavaMethod::Line> read_line_table(ByteReader table, unsigned java_version) {
  const auto read_step = [&] {
    const std::uint32_t folded = read_packed(table, java_version);
    return (folded >> 1) ^ (0U - (folded & 1));
  };
  std::vector<JavaMethod::Line> lines;
  JavaMethod::Line line;
  for (std::uint32_t byte = 0; (byte = table.read<std::uint8_t>()) != 0;) {
    line.bytecode += byte == 255 ? read_step() : byte >> 3;
    line.number += byte == 255 ? read_step() : byte & 7;
    lines.push_back(line);
  }
  std::ranges::stable_sort(lines, {}, &JavaMethod::Line::bytecode);
  return lines;
}

// `holder` is as in "java/util/Map$Entry".
RuntimeFunction function_of(std::string holder, const std::string& method, const std::string& file,
                            std::uint32_t first_line) {
  // A class that the JVM makes, as for a lambda, has its address in its name.
  holder.resize(std::min(holder.size(), holder.rfind("+0x")));
  std::string path = file.empty() ? "" : holder.substr(0, holder.rfind('/') + 1) + file;
  std::ranges::replace(holder, '/', '.');
  return RuntimeFunction::of_script("java", holder + "." + method, std::move(path), first_line);
}

}  // namespace

JavaMethod read_method(const JvmMemory& memory, const JvmLayout& layout, std::uint64_t address) {
  constexpr std::uint64_t kHasLineTable = 1;
  constexpr std::uint64_t kLargestLineTable = 1 << 16;
  const auto& fields = layout.const_method;
  JavaMethod method;
  const auto witnessed_word = [&](std::uint64_t at) {
    method.witnesses.push_back({at, memory.bytes(at, 8)});
    return JvmField{0, 8}.in(method.witnesses.back().bytes);
  };
  const std::uint64_t start = witnessed_word(address + fields.of_method.offset);
  const std::string header = memory.bytes(start, fields.size);
  const std::uint64_t pool = fields.constants.in(header);
  const std::string pool_header = memory.bytes(pool, layout.pool.size);
  const auto constant = [&](std::uint64_t index) {
    if (index >= layout.pool.length.in(pool_header)) throw TornRead();
    return read_symbol(memory, layout, memory.word(pool + layout.pool.size + 8 * index));
  };
  const std::uint64_t klass = layout.pool.holder.in(pool_header);
  const Witness holder =
      read_symbol(memory, layout, witnessed_word(klass + layout.klass.name.offset));
  const Witness name = constant(fields.name_index.in(header));
  const std::uint64_t file = layout.pool.source_file_index
                                 ? layout.pool.source_file_index.in(pool_header)
                                 : memory.field(klass, layout.klass.source_file_index);
  method.witnesses.insert(method.witnesses.end(), {holder, name});

  method.bytecode = {start + fields.size, start + fields.size + fields.code_size.in(header)};
  if ((fields.flags.in(header)&kHasLineTable) != 0) {
    const std::uint64_t rest = start + 8 * fields.words.in(header)-method.bytecode.end;
    const std::string table = memory.bytes(method.bytecode.end, std::min(rest, kLargestLineTable));
    method.lines = read_line_table(ByteReader(bytes_of(table)), layout.version);
  }
  const auto first = std::ranges::min_element(method.lines, {}, &JavaMethod::Line::number);
  RuntimeFunction function =
      function_of(holder.bytes, name.bytes, file != 0 ? constant(file).bytes : "",
                  first != method.lines.end() ? first->number : 0);
  method.function = std::make_shared<RuntimeFunction>(function);
  function.inlined = true;
  function.key = ~function.key;
  method.inlined = std::make_shared<RuntimeFunction>(std::move(function));
  return method;
}

bool is_still_there(const JvmMemory& memory, const JavaMethod& method) {
  return std::ranges::all_of(method.witnesses, [&](const Witness& witness) {
    return memory.bytes(witness.address, witness.bytes.size()) == witness.bytes;
  });
}

}  // namespace oprof
