#include "daemon/code/runtime_function.h"

#include <utility>

#include "libop/base/id_cache.h"

namespace oprof {

RuntimeFunction RuntimeFunction::generated(NamedCode code, std::string file,
                                           std::uint32_t first_line, std::string instructions) {
  std::uint64_t key = scramble(scramble(code.start) ^ code.size) ^ first_line;
  for (const std::string* text : {&code.name, &file, &instructions}) {
    key = scramble(key ^ std::hash<std::string>{}(*text));
  }
  return {.code = std::move(code),
          .key = key,
          .file = std::move(file),
          .first_line = first_line,
          .instructions = std::move(instructions)};
}

RuntimeFunction RuntimeFunction::of_script(std::string_view language, std::string name,
                                           std::string file, std::uint32_t first_line) {
  constexpr std::uint64_t kLines = 1 << 16;
  constexpr unsigned kAddressBits = 53;  // So that readers of JSON get them exactly.
  std::uint64_t key = first_line;
  for (const std::string_view text : {language, std::string_view(name), std::string_view(file)}) {
    key = scramble(key ^ std::hash<std::string_view>{}(text));
  }
  const std::uint64_t start = (key >> (64 - kAddressBits)) / kLines * kLines;
  return {{start, kLines, std::move(name)}, key, language, std::move(file), first_line};
}

}  // namespace oprof
