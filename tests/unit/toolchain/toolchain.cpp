#include "tests/unit/toolchain/toolchain.h"

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"
#include "tests/support/shell.h"

namespace oprof::test {

std::map<std::string, Extent> functions_by_nm(const std::string& path) {
  std::map<std::string, Extent> functions;
  const std::string listing = output_of("nm -P --defined-only " + quote(path));
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() < 3 || words[1].find_first_of("TtWi") != 0) continue;
    functions[std::string(words[0])] = {parse_unsigned(words[2], 16).value_or(0),
                                        parse_unsigned(words.back(), 16).value_or(0)};
    if (words.size() == 3) functions[std::string(words[0])].size = 0;
  }
  return functions;
}

std::string name_at(const SymbolTable& table, std::uint64_t address, const UnwindBounds& bounds) {
  const std::optional<FunctionSymbol> symbol = table.find(address, bounds);
  return symbol ? std::string(symbol->name) : "?";
}

Image image_of(const std::string& path) {
  const ElfFile file = ElfFile::open(path);
  return {.kind = ImageKind::kFile,
          .path = path,
          .content_id = content_id(file.bytes()),
          .build_id = file.build_id(),
          .debuglink = file.debuglink().name,
          .debuglink_crc = file.debuglink().crc,
          .file_size = file.bytes().size(),
          .machine = file.machine(),
          .names = SymbolTable(file).source()};
}

std::string system_library(const std::string& name) {
  return real_path(std::string(trim(output_of("gcc -print-file-name=" + name)))).value_or(name);
}

}  // namespace oprof::test
