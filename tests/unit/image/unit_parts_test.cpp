#include "libop/image/dwarf/unit_parts.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "libop/base/files.h"
#include "libop/image/debuginfo/image_finder.h"
#include "libop/image/packed_copy.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

// Three units that call each other, and strings enough for the whole to be divided.
std::string build_three_units(const TempDir& dir, const std::string& compiler) {
  dir.write("include/shared.h", R"(
    extern volatile int sink;
    struct Counter {
      int total;
      void add(int x) { total += x * sink; }
    };
    int leaf(int), middle(int), apart(int);)");
  dir.write("leaf.cpp", R"(#include "include/shared.h"
    volatile int sink;
    int leaf(int n) { Counter counter{n}; counter.add(3); return counter.total; })");
  dir.write("middle.cpp", R"(#include "include/shared.h"
    int middle(int n) { while (sink) n += leaf(n); return n; }
    __attribute__((noinline)) int apart(int n) { return sink = n; })");
  dir.write("main.cpp", R"(#include "include/shared.h"
    int main(int n, char**) {
      Counter counter{middle(n)};
      counter.add(apart(n));
      return counter.total;
    })");
  dir.write("strings.s", ".section .debug_str,\"MS\",@progbits,1\n.fill 1<<20,1,'x'\n.byte 0\n");
  output_of(fmt::format("gcc -c strings.s && {0} -O2 -c leaf.cpp middle.cpp main.cpp && "
                        "{0} -O2 leaf.o middle.o main.o strings.o -z noexecstack -o app",
                        compiler),
            dir.path());
  return dir / "app";
}

std::string all_known_of(Binary& binary, AddressRange code) {
  std::string text;
  for (std::uint64_t address = code.start; address < code.end; ++address) {
    for (const SourceFrame& frame : binary.frames_at(address)) {
      text += fmt::format("{} {} {}:{} {} {} < ", frame.function, frame.first_line,
                          frame.position.file, frame.position.line, frame.discriminator,
                          binary.source_md5(frame.position.file));
    }
    const SourceLine start = binary.function_line(address);
    text += fmt::format("{}:{}\n", start.file, start.line);
  }
  return text;
}

// What reports see of a binary that is gone, from a copy with these ranges.
class CopyWith {
 public:
  CopyWith(const ElfFile& file, Image image, const FileRanges& ranges) : image_(std::move(image)) {
    const std::string path = images_.write(image_.content_id + ".zst", "");
    const UniqueFd copy(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    write_packed_copy(ElfFile::partial(nullptr, file.bytes(), ranges, path), copy.get(), path);
  }
  Binary& binary() { return finder_.binary(image_); }

  std::string warnings;

 private:
  Image image_;
  TempDir images_;
  ImageFinder finder_{{.image_directories = {images_.path()},
                       .root = images_.path(),
                       .on_warning = [this](std::string_view text) { warnings += text; }}};
};

// Gives all that is known of its code.
std::string check_each_unit_alone(const std::string& path) {
  const ElfFile file = ElfFile::open(path);
  const Image image = image_of(path);
  ImageFinder finder({});
  const UnitDivision division = divide_by_units(file);
  const FileRanges always = united(ranges_for_reports(file, division.sections), division.headers);
  REQUIRE_FALSE(division.places.empty());
  std::string all;
  for (const UnitPlace& place : division.places) {
    const FileRanges needs = united(always, needs_of_units(file, {&place.unit.start, 1}));
    CopyWith copy(file, image, united(needs, {&place.unit, 1}));
    const std::string truth = all_known_of(finder.binary(image), place.code);
    CHECK(all_known_of(copy.binary(), place.code) == truth);
    CHECK(copy.warnings.empty());
    all += truth;
    // As when the recorder is killed while it writes the unit.
    const AddressRange cut{place.unit.start, place.unit.end - 1};
    CHECK_FALSE(CopyWith(file, image, united(needs, {&cut, 1})).binary().has_lines());
  }
  return all;
}

TEST_CASE("a copy with one unit tells of its code all that the binary does") {
  NEEDS_PROGRAM("clang++");
  NEEDS_PROGRAM("ld.lld");
  const std::string compiler =
      GENERATE("g++ -g", "g++ -gdwarf-4", "g++ -g -gdwarf64", "g++ -g -flto -flto-partition=max",
               "g++ -gdwarf-4 -fdebug-types-section", "g++ -g -gsplit-dwarf", "clang++ -g",
               "clang++ -g -flto -fuse-ld=lld", "clang++ -g -flto=thin -fuse-ld=lld");
  INFO(compiler);
  const TempDir dir;
  CHECK_THAT(check_each_unit_alone(build_three_units(dir, compiler)),
             Catch::Contains(dir / "include/shared.h:5") && Catch::Contains("Counter3add"));
}

TEST_CASE("DWARF that cannot be read in parts is not divided") {
  const TempDir dir;
  const std::string path = build_three_units(dir, "g++ -g");
  REQUIRE_FALSE(divide_by_units(ElfFile::open(path)).sections.empty());
  output_of(GENERATE("objcopy --compress-debug-sections app",
                     "echo junk >junk; objcopy --update-section .debug_info=junk app"),
            dir.path());
  CHECK(divide_by_units(ElfFile::open(path)).sections.empty());
}

}  // namespace
}  // namespace oprof::test
