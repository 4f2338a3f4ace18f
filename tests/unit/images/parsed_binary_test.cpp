#include "daemon/parser/parsed_binary.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <iterator>

#include "daemon/parser/binary_parser.h"
#include "daemon/parser/binary_rules.h"
#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/debug_files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace oprof::test {
namespace {

std::unique_ptr<ParsedBinary> parsed_tables_of(const std::string& path) {
  const UniqueFd memfd(memfd_create("tables", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  REQUIRE(parse_file(open_regular_file(path).get(), {.with_rules = true}, memfd.get()) ==
          ImageFault::kNone);
  return ParsedBinary::map(memfd.get());
}

TEST_CASE("a large table of names takes a part of its size, and gives each as nm does") {
  constexpr int kFunctions = 11'000;
  std::string source;
  std::size_t name_bytes = 0;
  for (int function = 0; function < kFunctions; ++function) {
    // Some are longer than a frame.
    std::string name = fmt::format("f{}", function);
    while (name.size() < (function % 100 == 0 ? 10'000U : 1500U)) {
      name += fmt::format("_part{}", (function + name.size()) % 50);
    }
    name_bytes += name.size();
    fmt::format_to(std::back_inserter(source), ".type {0},%function\n{0}: nop\n.size {0},.-{0}\n",
                   name);
  }
  const TempDir directory;
  directory.write("many.s", source);
  output_of("cc -shared -nostdlib -o many.so many.s", directory.path());
  const std::unique_ptr<ParsedBinary> parsed = parsed_tables_of(directory / "many.so");
  CHECK(parsed->size() < name_bytes / 4);

  int named = 0;
  const std::string listing = output_of("nm many.so", directory.path());
  for (const std::string_view line : split(trim(listing), '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    const std::optional<NamedCode> code =
        parsed->function_at(parse_unsigned(words[0], 16).value_or(0));
    named += code && code->name == words.back() ? 1 : 0;
  }
  CHECK(named == kFunctions);
}

TEST_CASE("a binary's tables answer as its symbols and unwind entries do") {
  const std::string name = GENERATE("libc.so.6", "libstdc++.so.6");
  const std::string path(trim(output_of("cc -print-file-name=" + name)));
  const ElfFile binary = ElfFile::open(path);
  const std::optional<ElfFile> debug_file = find_debug_file(DebugFileKey::of(binary, ""));
  const BinaryFrames frames(binary, debug_file ? &*debug_file : nullptr);
  const SymbolTable symbols(binary, debug_file ? &*debug_file : nullptr);
  const std::unique_ptr<ParsedBinary> parsed = parsed_tables_of(path);
  REQUIRE(frames.functions().size() > 1000);
  for (const Fde& entry : frames.functions()) {
    for (const std::uint64_t address : {entry.code.start, entry.code.end - 1, entry.code.end}) {
      const FunctionSymbol expected =
          symbols.find(address, [&](std::uint64_t at) { return frames.bounds_at(at); })
              .value_or(FunctionSymbol{});
      const NamedCode code = parsed->function_at(address).value_or(NamedCode{});
      if (FunctionSymbol{code.start, code.size, code.name} != expected) {
        FAIL(fmt::format("{:#x} is in {}, not {}", address, expected.name, code.name));
      }
    }
  }
}

TEST_CASE("damaged frames of names give no name") {
  std::vector<std::uint32_t> ends;
  std::string frames = pack_names(std::string(3 * PackedNames::kFrameBytes, 'x'), ends);
  const PackedNames names{bytes_of(frames), ends};
  CHECK(names.name_at(1, 10'000) == std::string(10'000, 'x'));
  CHECK(names.name_at(names.size(), 10).empty());
  ends[2] = frames.size() + 1;
  CHECK(names.name_at(2 * PackedNames::kFrameBytes, 10).empty());
  frames[ends[0]] ^= 1;
  CHECK(names.name_at(1, 10'000).empty());
}

}  // namespace
}  // namespace oprof::test
