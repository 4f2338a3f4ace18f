#include "libop/image/packed_copy.h"

#include <rapidcheck.h>

#include <bitset>

#include "libop/base/files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace oprof::test {
namespace {

using ByteRanges = std::vector<std::pair<std::uint8_t, std::uint8_t>>;

FileRanges ranges_from(const ByteRanges& pairs) {
  FileRanges ranges;
  for (const auto& [start, length] : pairs) ranges.push_back({start, start + length % 20U});
  return ranges;
}

std::bitset<300> bits_of(const FileRanges& ranges) {
  std::bitset<300> bits;
  for (const AddressRange range : ranges) {
    for (std::uint64_t at = range.start; at < range.end; ++at) bits.set(at);
  }
  return bits;
}

TEST_CASE("ranges of a file join and subtract as sets of bytes do") {
  CHECK(rc::check([](const ByteRanges& some, const ByteRanges& others) {
    const FileRanges first = joined(ranges_from(some));
    RC_ASSERT(bits_of(first) == bits_of(ranges_from(some)));
    for (std::size_t i = 1; i < first.size(); ++i) RC_ASSERT(first[i - 1].end < first[i].start);
    const FileRanges second = joined(ranges_from(others));
    RC_ASSERT(bits_of(without(first, second)) == (bits_of(first) & ~bits_of(second)));
  }));
}

TEST_CASE("a few lines of debug information do not bring a large symbol table with them") {
  const TempDir dir;
  std::string many;
  for (int number = 0; number < 20'000; ++number) {
    many += std::string(100, 'f') + std::to_string(number) + ": nop\n";
  }
  dir.write("many.s", many);
  dir.write("main.c", "int main(void) { return 0; }\n");
  output_of("gcc -c many.s && gcc -g main.c many.o -z noexecstack -o program", dir.path());
  const std::string bytes = read_file(dir / "program");
  const ElfFile program = ElfFile::borrow(bytes_of(bytes), "program");
  const FileRanges kept = ranges_for_reports(program);
  const auto is_kept = [&](const char* section) {
    REQUIRE(program.section(section) != nullptr);
    return without({range_of(program.content(*program.section(section)), program.bytes())}, kept)
        .empty();
  };
  CHECK(is_kept(".debug_line"));
  CHECK_FALSE(is_kept(".strtab"));
}

TEST_CASE("a damaged copy gives only right bytes, and all of those before the damage") {
  const TempDir dir;
  const std::string original = output_of("seq 200000");
  const FileRanges ranges = {{10, 20}, {1000, 700'000}, {900'000, 900'001}};
  std::string packed;
  std::vector<std::size_t> piece_ends = {0};
  pack_ranges(
      ranges,
      [&](AddressRange range, std::string& bytes) {
        bytes += original.substr(range.start, range.end - range.start);
      },
      [&](std::string_view piece) { piece_ends.push_back((packed += piece).size()); });
  REQUIRE(piece_ends.size() == 4);

  FileRanges seen;
  const auto unpack = [&](const std::string& copy) {
    seen.clear();
    return unpack_ranges(open_regular_file(dir.write("copy", copy)).get(),
                         [&](std::uint64_t offset, Bytes bytes) {
                           REQUIRE((original.substr(offset, bytes.size()) == text_of(bytes)));
                           seen.push_back({offset, offset + bytes.size()});
                           return true;
                         });
  };
  CHECK(unpack(packed) == packed.size());
  CHECK(joined(seen) == ranges);
  for (std::size_t piece = 0; piece < 3; ++piece) {
    for (const std::size_t into : {0, 5, 9, 17, 25, 33, 1000}) {
      std::string flipped = packed;
      flipped.at(piece_ends[piece] + into) ^= 4;
      CHECK(unpack(flipped) == piece_ends[piece]);
      CHECK(unpack(packed.substr(0, piece_ends[piece] + into)) == piece_ends[piece]);
    }
  }
}

}  // namespace
}  // namespace oprof::test
