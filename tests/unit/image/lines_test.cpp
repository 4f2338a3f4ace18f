#include <elf.h>
#include <fmt/format.h>

#include <random>
#include <set>

#include "libop/base/file_streams.h"
#include "libop/base/text.h"
#include "libop/image/debuginfo/image_finder.h"
#include "libop/image/go_lines.h"
#include "tests/support/catch.h"
#include "tests/support/go_workload.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

using Chains = std::vector<std::string>;  // For each address: "inlined a.h:3 < b.c:9".

std::vector<std::uint64_t> addresses_in(const ElfFile& file, std::uint64_t stride) {
  const SymbolTable table(file);
  std::vector<std::uint64_t> addresses;
  for (std::size_t index = 0; index < table.size(); ++index) {
    const std::uint64_t start = table.start_of(index);
    const FunctionSymbol function = *table.find(start);
    if (file.code_section_at(start)->name != ".text") continue;
    for (std::uint64_t at = 0; at < function.size; at += stride) addresses.push_back(start + at);
  }
  return addresses;
}

// The real function's name is left out: symbolizers take it from the symbol table.
void add_frame(std::string& chain, std::string_view function, std::string_view place, bool last) {
  if (place.ends_with(":0")) place = "?";
  chain +=
      last ? std::string(base_name(place)) : fmt::format("{} {} < ", function, base_name(place));
}

Chains our_chains(Binary& binary, const std::vector<std::uint64_t>& addresses) {
  Chains chains;
  for (const std::uint64_t address : addresses) {
    std::vector<SourceFrame> frames = binary.frames_at(address + binary.load_bias());
    if (frames.empty()) frames.emplace_back();
    std::string& chain = chains.emplace_back();
    for (const SourceFrame& frame : frames) {
      add_frame(chain, frame.function,
                fmt::format("{}:{}", frame.position.file, frame.position.line),
                &frame == &frames.back());
    }
  }
  return chains;
}

Chains llvm_chains(const std::string& path, const std::vector<std::uint64_t>& addresses) {
  const TempDir dir;
  std::string input;
  for (const std::uint64_t address : addresses) input += fmt::format("{:#x}\n", address);
  const std::string output = output_of("llvm-addr2line -a -f -i -e " + quote(path) + " < " +
                                       dir.write("addresses", input));
  const std::vector<std::string_view> lines = split(trim(output), '\n');
  Chains chains;
  for (std::size_t at = 0; at < lines.size(); at += 2) {
    if (lines[at].starts_with("0x")) {
      chains.emplace_back();
      ++at;
    }
    const bool last = at + 2 >= lines.size() || lines[at + 2].starts_with("0x");
    add_frame(chains.back(), lines[at], lines[at + 1].substr(0, lines[at + 1].find(" (")), last);
  }
  return chains;
}

void check_same(const Chains& ours, const Chains& theirs, std::size_t least_inlined,
                std::size_t most_wrong = 0) {
  REQUIRE(ours.size() == theirs.size());
  std::size_t inlined = 0;
  std::size_t wrong = 0;
  std::string examples;
  for (std::size_t at = 0; at < ours.size(); ++at) {
    inlined += ours[at].find(" < ") != std::string::npos ? 1 : 0;
    if (ours[at] != theirs[at] && ++wrong <= 5) {
      examples += fmt::format("#{} ours:   {}\n   theirs: {}\n", at, ours[at], theirs[at]);
    }
  }
  INFO(examples);
  CHECK(wrong <= most_wrong);
  CHECK(inlined >= least_inlined);
}

TEST_CASE("lines and inlines agree with LLVM's across the C library") {
  NEEDS_PROGRAM("llvm-addr2line");
  ImageFinder finder({});
  Binary& libc = finder.binary(image_of(system_library("libc.so.6")));
  SKIP_UNLESS(libc.debug_file() != nullptr, "libc6-dbg is not installed");
  const std::vector<std::uint64_t> addresses = addresses_in(*libc.debug_file(), 61);
  check_same(our_chains(libc, addresses), llvm_chains(libc.debug_file()->name(), addresses), 2000);
}

TEST_CASE("Go's own table gives the lines and inlines that LLVM finds in its DWARF", "[any-go]") {
  NEEDS_PROGRAM("go");
  NEEDS_PROGRAM("llvm-addr2line");
  NEEDS_PROGRAM("ld.lld");
  const auto [settings, flags] = GENERATE(table<std::string, std::string>(
      {{"CGO_ENABLED=0", ""},
       {"CGO_ENABLED=0 GOARCH=arm64", "-buildmode=pie"},
       {"CGO_ENABLED=1",
        "-buildmode=pie -ldflags='-linkmode=external -extldflags=-fuse-ld=lld'"}}));
  INFO(settings << " " << flags);
  const TempDir dir;
  build_go_workload(dir / "app", settings, flags);
  output_of("LC_ALL=C sed s/debug_info/debug_none/g app >without_dwarf", dir.path());
  const ElfFile file = ElfFile::open(dir / "without_dwarf");
  REQUIRE_FALSE(file.has_dwarf());
  const AddressRange go_code = GoLines::find(file).value().code();
  std::vector<std::uint64_t> addresses = addresses_in(file, 28);
  std::erase_if(addresses, [&](std::uint64_t address) { return !go_code.holds(address); });
  ImageFinder finder({});
  const Chains ours = our_chains(finder.binary(image_of(file.name())), addresses);
  Chains theirs = llvm_chains(dir / "app", addresses);
  // The DWARF tells less of generated wrappers, and before Go 1.21 more of a generic's name.
  for (std::size_t at = 0; at < std::min(ours.size(), theirs.size()); ++at) {
    if (ours[at].ends_with("<autogenerated>:1") || glob_matches("*...*", ours[at]))
      theirs[at] = ours[at];
  }
  // And now and then it gives an instruction the line before.
  check_same(ours, theirs, 2000, 5);
}

// Two units that share a header, with inlines in inlines, a lambda, a cold part and dead code.
void write_inlined_program(const TempDir& dir) {
  dir.write("include/mix.h", R"(
    extern volatile int sink;
    __attribute__((cold)) void complain(int);
    namespace math {
    struct Mixer {
      int state, history[8];
      int step(int x) {
        if (x == 77) complain(x);
        return state = state * 31 + x + sink;
      }
    };
    template <typename F> inline void repeat(int n, F f) {
      for (int i = 0; i < n; ++i) f(i);
    }
    })");
  dir.write("a.cpp", R"(#include "include/mix.h"
    int first(int n) {
      math::Mixer mixer{n};
      math::repeat(n, [&](int i) { sink = mixer.step(i); });
      return mixer.step(3);
    })");
  dir.write("b.cpp", R"(#include "include/mix.h"
    volatile int sink;
    int first(int);
    void complain(int x) { sink = x; }
    int unused(int n) { return math::Mixer{n}.step(n); }
    int main(int argc, char**) {
      math::Mixer mixer{argc};
      math::repeat(first(argc), [&](int i) { mixer.step(i); });
      return mixer.state;
    })");
}

// Builds `app`, asks LLVM, then changes the files with `afterwards`. We must give the same answers
// from the originals, and from the parts alone, as an archive holds them.
void check_build(const std::string& compiler, const std::string& afterwards = "true") {
  INFO(compiler << "; " << afterwards);
  const TempDir dir;
  const TempDir kept;
  write_inlined_program(dir);
  output_of(fmt::format("{0} -O2 -c a.cpp b.cpp && {0} a.o b.o -Wl,--gc-sections -o app", compiler),
            dir.path());
  const std::vector<std::uint64_t> addresses = addresses_in(ElfFile::open(dir / "app"), 1);
  // LLVM 14 misreads GCC's split units, so the truth comes from the same code without the split.
  std::string whole = compiler;
  if (const std::size_t at = whole.find(" -gsplit-dwarf"); at != std::string::npos)
    whole.erase(at, 14);
  output_of(whole + " -O2 a.cpp b.cpp -Wl,--gc-sections -o plain", dir.path());
  const Chains truth = llvm_chains(dir / "plain", addresses);
  output_of(afterwards, dir.path());

  const Image image = image_of(dir / "app");
  ImageFinder originals({});
  Binary& binary = originals.binary(image);
  check_same(our_chains(binary, addresses), truth, 40);
  const SourceLine home = binary.function_line(functions_by_nm(dir / "plain").at("main").start);
  CHECK(home == SourceLine{dir / "b.cpp", 6});

  for (const ImagePart& part : binary.parts()) copy_file(part.path, kept / part.kept_name);
  output_of("rm -r ./*", dir.path());
  ImageFinder archive({.image_directories = {kept.path()}});
  check_same(our_chains(archive.binary(image), addresses), truth, 40);
}

constexpr const char* kSeparate =
    "objcopy --only-keep-debug app app.debug && objcopy -S --add-gnu-debuglink=app.debug app";

TEST_CASE("GCC's DWARF 4 and 5 are read, also compressed and in a separate file") {
  NEEDS_PROGRAM("llvm-addr2line");
  check_build("g++ -gdwarf-4 -ffunction-sections");
  check_build("g++ -gdwarf-5 -gz", kSeparate);
  check_build("g++ -g", "objcopy --compress-debug-sections=zstd app");
  check_build("g++ -gdwarf-4", "objcopy --compress-debug-sections=zlib-gnu app");
}

TEST_CASE("split DWARF is read from .dwo files and from a package") {
  NEEDS_PROGRAM("llvm-addr2line");
  NEEDS_PROGRAM("dwp");
  check_build("g++ -gdwarf-5 -gsplit-dwarf");
  check_build("g++ -gdwarf-5 -gsplit-dwarf -fdebug-types-section");
  check_build("g++ -gdwarf-4 -gsplit-dwarf");
  check_build("g++ -gdwarf-4 -gsplit-dwarf", "dwp a.dwo b.dwo -o app.dwp && rm ./*.dwo");
}

TEST_CASE("clang's DWARF is read, also split") {
  NEEDS_PROGRAM("llvm-addr2line");
  NEEDS_PROGRAM("clang++");
  check_build("clang++ -gdwarf-5 -ffunction-sections");
  check_build("clang++ -gdwarf-5 -gsplit-dwarf", "llvm-dwp a.dwo b.dwo -o app.dwp && rm ./*.dwo");
}

TEST_CASE("what dwz moved to a shared file is read") {
  NEEDS_PROGRAM("llvm-addr2line");
  NEEDS_PROGRAM("dwz");
  const std::string dwz = "cp app twin && dwz -m shared.debug -r app twin";
  check_build("g++ -g", dwz + " && " + kSeparate);
  check_build("g++ -g", dwz + " --dwarf-5");
}

TEST_CASE("a debug file serves a binary that was moved to another base address") {
  NEEDS_PROGRAM("llvm-addr2line");
  const TempDir dir;
  write_inlined_program(dir);
  output_of(R"(set -e
    g++ -O2 -g -c a.cpp b.cpp
    g++ a.o b.o -no-pie -Wl,--build-id=0x1234abcd,-Ttext-segment=0x400000 -o first
    g++ a.o b.o -no-pie -Wl,--build-id=0x1234abcd,-Ttext-segment=0x7000000 -o moved
    objcopy --only-keep-debug first app.debug
    objcopy -S --add-gnu-debuglink=app.debug moved app)",
            dir.path());
  const std::vector<std::uint64_t> addresses = addresses_in(ElfFile::open(dir / "moved"), 1);
  ImageFinder finder({});
  Binary& binary = finder.binary(image_of(dir / "app"));
  check_same(our_chains(binary, addresses), llvm_chains(dir / "moved", addresses), 40);

  const ElfFile as_built = ElfFile::open(dir / "app.debug");
  const std::uint64_t main = functions_by_nm(dir / "moved").at("main").start;
  CHECK(name_at(SymbolTable(*binary.file(), &as_built), main) == "main");
  CHECK(name_at(SymbolTable(*binary.file(), binary.debug_file()), main) == "main");
}

TEST_CASE("a source file's checksum and a function's first line are read") {
  NEEDS_PROGRAM("clang++");
  const TempDir dir;
  write_inlined_program(dir);
  output_of("clang++ -O2 -gdwarf-5 a.cpp b.cpp -o app && g++ -gdwarf-4 a.cpp b.cpp -o old",
            dir.path());
  ImageFinder finder({});
  Binary& binary = finder.binary(image_of(dir / "app"));
  std::set<std::uint32_t> first_lines;
  for (const std::uint64_t address : addresses_in(*binary.file(), 1)) {
    for (const SourceFrame& frame : binary.frames_at(address)) {
      if (frame.function == "_ZN4math5Mixer4stepEi") first_lines.insert(frame.first_line);
    }
  }
  CHECK(first_lines == std::set<std::uint32_t>{7});
  for (const char* name : {"a.cpp", "b.cpp", "include/mix.h"}) {
    CHECK(binary.source_md5(dir / name) == output_of("md5sum " + quote(dir / name)).substr(0, 32));
  }
  Binary& old = finder.binary(image_of(dir / "old"));
  const SourceLine home = old.function_line(functions_by_nm(dir / "old").at("main").start);
  CHECK(home.known());
  CHECK(old.source_md5(home.file).empty());
}

TEST_CASE("a file that is swapped for another once it has been checked is not archived") {
  const TempDir dir;
  write_inlined_program(dir);
  output_of("g++ -g a.cpp b.cpp -o app && " + std::string(kSeparate), dir.path());
  ImageFinder finder({});
  const std::vector<ImagePart> parts = finder.binary(image_of(dir / "app")).parts();
  REQUIRE(parts.size() == 2);
  CHECK(parts[1].open().get() >= 0);
  output_of("ln -sf a.cpp app.debug", dir.path());
  CHECK_THROWS_WITH(parts[1].open(), Catch::Contains("was replaced"));
}

TEST_CASE("damage to debug information costs only lines") {
  const TempDir dir;
  write_inlined_program(dir);
  output_of("g++ -O2 -g a.cpp b.cpp -o app", dir.path());
  const ElfFile whole = ElfFile::open(dir / "app");
  const std::vector<std::uint64_t> addresses = addresses_in(whole, 3);
  const std::uint64_t first = whole.section(".debug_info")->offset;
  const std::uint64_t size = whole.section(".symtab")->offset - first;
  std::mt19937 random(1);
  std::set<Chains> answers;
  for (int round = 0; round < 300; ++round) {
    std::string bytes(text_of(whole.bytes()));
    for (int hit = 0; hit < 8; ++hit) bytes[first + random() % size] = static_cast<char>(random());
    ImageFinder finder({});
    Binary& binary = finder.binary(image_of(dir.write("damaged", bytes)));
    answers.insert(our_chains(binary, addresses));
    for (const std::uint64_t address : addresses) binary.function_line(address);
    REQUIRE(binary.code(addresses.front(), 4).size() == 4);
  }
  CHECK(answers.size() > 20);
}

TEST_CASE("a kernel module's lines are found at the addresses where the kernel put its code") {
  NEEDS_PROGRAM("xz");
  const TempDir dir;
  dir.write(
      "demo.c",
      "volatile int sink;\n"
      "__attribute__((section(\".init.text\"))) void start(void) { sink = 1; }\n"
      "void hot(void) { sink = 2; }\n"
      "__attribute__((section(\".text.unlikely\"), aligned(64))) void rare(void) { sink = 3; }\n");
  output_of("gcc -O2 -g -c demo.c && ld -r --build-id demo.o -o demo-mod.ko", dir.path());
  constexpr std::uint64_t kLoadedAt = 0xffffffffc0400000;
  const Image module{.kind = ImageKind::kModule,
                     .path = "demo_mod",
                     .build_id = ElfFile::open(dir / "demo-mod.ko").build_id(),
                     .text_start = kLoadedAt};
  output_of("mkdir drivers && xz -c demo-mod.ko > drivers/demo-mod.ko.xz && rm demo-mod.ko",
            dir.path());
  ImageFinder finder({.image_paths = {dir.path()}});
  Binary& binary = finder.binary(module);
  CHECK(binary.line_at(kLoadedAt).line == 3);
  CHECK(binary.frames_at(kLoadedAt + 64) ==
        std::vector<SourceFrame>{{"rare", {dir / "demo.c", 4}, 4}});
  CHECK(binary.code(kLoadedAt + 64, 4).size() == 4);
}

}  // namespace
}  // namespace oprof::test
