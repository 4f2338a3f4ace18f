#include "libop/image/dwarf/unit_parts.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <random>

#include "libop/base/files.h"
#include "libop/image/debuginfo/go_index.h"
#include "libop/image/debuginfo/image_finder.h"
#include "libop/image/dwarf/copy_plan.h"
#include "libop/image/packed_copy.h"
#include "tests/support/catch.h"
#include "tests/support/go_workload.h"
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
    const FileRanges needs = united(always, needs_of_dwarf(file, {&place.unit.start, 1}));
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

// Gives the size of the copy.
std::uint64_t check_function_alone(const ElfFile& file, Binary& original, const Extent& function) {
  const AddressRange code{function.start, function.start + function.size};
  const CopyPlan plan = plan_copy(file);
  const auto place = std::ranges::find_if(
      plan.units, [&](const UnitPlace& each) { return each.code.holds(code.start); });
  REQUIRE(place != plan.units.end());
  const std::uint64_t offset = file.offset_of(code.start).value();
  const AddressRange unit =
      place->unit != AddressRange() ? place->unit : AddressRange{offset, offset + function.size};
  const FileRanges needs = needs_of_units(file, {&unit.start, 1});
  CHECK(without(needs, plan.divided).empty());
  const FileRanges kept = united(united(plan.always, needs), {&unit, 1});
  CopyWith copy(file, original.image(), kept);
  const std::string truth = all_known_of(original, code);
  CHECK_THAT(truth, Catch::Contains(" < "));
  CHECK(all_known_of(copy.binary(), code) == truth);
  CHECK(copy.warnings.empty());

  std::uint64_t size = 0;
  for (const AddressRange range : without(kept, plan.always)) size += range.end - range.start;
  return size;
}

TEST_CASE("a copy with one function of Go tells of it all that the binary does", "[any-go]") {
  NEEDS_PROGRAM("go");
  NEEDS_PROGRAM("ld.lld");
  const std::string flags =
      GENERATE("-ldflags=-linkmode=external", "-ldflags='-linkmode=external -compressdwarf=false'",
               "-buildmode=pie -ldflags='-linkmode=external -extldflags=-fuse-ld=lld'");
  INFO(flags);
  const TempDir dir;
  build_go_workload(dir / "app", "CGO_ENABLED=1", flags);
  const ElfFile file = ElfFile::open(dir / "app");
  ImageFinder finder({});
  Binary& original = finder.binary(image_of(dir / "app"));
  const std::map<std::string, Extent> functions = functions_by_nm(dir / "app");
  for (const char* name : {"main.calledBack", "runtime.findRunnable", "runtime.memmove"}) {
    INFO(name);
    const Extent function = functions.lower_bound(name)->second;
    CHECK(check_function_alone(file, original, function) < 4 * function.size + 500);
  }
  check_function_alone(file, original, functions.at("c_spin"));
}

TEST_CASE("a copy that lacks any part of a Go function's lines makes none up", "[any-go]") {
  NEEDS_PROGRAM("go");
  const TempDir dir;
  build_go_workload(dir / "app", "CGO_ENABLED=0");
  const ElfFile file = ElfFile::open(dir / "app");
  const Image image = image_of(dir / "app");
  const Extent function = functions_by_nm(dir / "app").at("main.printBacktrace");
  const std::uint64_t offset = file.offset_of(function.start).value();
  const FileRanges always = plan_copy(file).always;
  const FileRanges needs = without(needs_of_units(file, {&offset, 1}), always);
  REQUIRE(CopyWith(file, image, united(always, needs)).binary().line_at(function.start).known());
  for (const AddressRange need : needs) {
    CopyWith copy(file, image, united(always, without(needs, {{need.end - 1, need.end}})));
    CHECK(copy.binary().frames_at(function.start).empty());
    CHECK(copy.warnings.empty());
  }
}

TEST_CASE("a damaged table of Go is read within its file, and to an end") {
  NEEDS_PROGRAM("go");
  const TempDir dir;
  build_go_workload(dir / "app", "CGO_ENABLED=0");
  const ElfFile sound = ElfFile::open(dir / "app");
  const ElfSection& table = *sound.section(".gopclntab");
  std::mt19937 random(1);
  std::size_t frames = 0;
  for (int round = 0; round < 20; ++round) {
    std::string bytes(text_of(sound.bytes()));
    for (int hit = 0; hit < 100 * round; ++hit) {
      bytes[table.offset + random() % table.size] = static_cast<char>(random());
    }
    const ElfFile file = ElfFile::own(std::move(bytes), "damaged");
    CHECK(plan_copy(file).always.back().end <= file.bytes().size());
    std::optional<GoLines> lines = GoLines::find(file);
    if (!lines) continue;
    GoIndex index(std::move(*lines));
    const ElfSection& text = *file.text_section();
    for (std::uint64_t at = 0; at < text.size; at += 199) {
      frames += index.frames_at(text.address + at).size();
    }
  }
  CHECK(frames > 10'000);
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
