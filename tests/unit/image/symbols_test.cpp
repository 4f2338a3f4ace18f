#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"
#include "libop/image/debug_files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

// With no C library, so that it links for every CPU and class. Taking an address gives .plt.got.
constexpr const char* kCallee = "void first(void) {} void second(void) {} void taken(void) {}";
constexpr const char* kCaller = R"(
  void first(void), second(void), taken(void);
  static void variant(void) {}
  static void (*choose(void))(void) { return variant; }
  __attribute__((visibility("hidden"), ifunc("choose"))) void chosen(void);
  void* address(void) { return taken; }
  void _start(void) { first(); second(); taken(); chosen(); for (;;) {} }
)";

// Where the calls in _start lead, by objdump.
std::vector<std::uint64_t> call_targets(const std::string& objdump, const std::string& path) {
  std::vector<std::uint64_t> targets;
  const std::string listing =
      output_of(objdump + " --no-show-raw-insn --disassemble=_start " + path);
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() > 3 && (words[1] == "call" || words[1] == "bl") &&
        words[3].find("get_pc_thunk") == std::string_view::npos) {
      targets.push_back(parse_unsigned(words[2], 16).value_or(0));
    }
  }
  return targets;
}

void check_stubs(const std::string& tools, const std::string& compile, const std::string& link) {
  INFO(tools << "gcc " << compile << " " << link);
  const TempDir dir;
  dir.write("callee.c", kCallee);
  dir.write("caller.c", kCaller);
  const std::string gcc = tools + "gcc -nostdlib " + compile;
  output_of(gcc + " -fPIC -shared callee.c -o libcallee.so && " + gcc + " " + link +
                " caller.c libcallee.so -o program",
            dir.path());
  const SymbolTable table(ElfFile::open(dir / "program"));
  std::vector<std::string> names;
  for (const std::uint64_t target : call_targets(tools + "objdump", dir / "program")) {
    names.push_back(name_at(table, target));
    CHECK(name_at(table, target + 5) == names.back());
  }
  REQUIRE(names.size() == 4);
  // Some linkers move the IFUNC's own symbol to its stub, and leave only the resolver's.
  CHECK((names.back() == "chosen@plt" || names.back() == "choose@plt"));
  names.pop_back();
  CHECK(names == std::vector<std::string>{"first@plt", "second@plt", "taken@plt"});
}

bool host_is_x86() { return output_of("uname -m") == "x86_64\n"; }

TEST_CASE("GNU ld's PLT stubs are named in every flavour") {
  SKIP_UNLESS(host_is_x86(), "it links x86 programs");
  for (const char* width : {"-m64", "-m32"}) {
    for (const char* link :
         {"-fPIE -pie", "-fno-pie -no-pie", "-fPIC -pie -Wl,-z,now", "-fPIC -pie -Wl,-z,ibtplt"}) {
      check_stubs("", width, link);
    }
  }
}

TEST_CASE("lld's PLT stubs are named in every flavour") {
  SKIP_UNLESS(host_is_x86(), "it links x86 programs");
  NEEDS_PROGRAM("ld.lld");
  for (const char* width : {"-m64 -fuse-ld=lld", "-m32 -fuse-ld=lld"}) {
    for (const char* link :
         {"-fPIE -pie", "-fno-pie -no-pie", "-fcf-protection -Wl,-z,force-ibt"}) {
      check_stubs("", width, link);
    }
  }
  check_stubs("", "-fuse-ld=lld", "-Wl,-z,retpolineplt");
}

TEST_CASE("mold's PLT stubs are named in every flavour") {
  SKIP_UNLESS(host_is_x86(), "it links x86 programs");
  NEEDS_PROGRAM("ld.mold");
  for (const char* width : {"-m64 -fuse-ld=mold", "-m32 -fuse-ld=mold"}) {
    for (const char* link : {"-fPIC -pie", "-fno-pie -no-pie"}) check_stubs("", width, link);
  }
}

TEST_CASE("aarch64's PLT stubs are named, also with BTI and pointer authentication") {
  NEEDS_PROGRAM("aarch64-linux-gnu-gcc");
  check_stubs("aarch64-linux-gnu-", "", "");
  check_stubs("aarch64-linux-gnu-", "-mbranch-protection=standard",
              "-no-pie -Wl,-z,force-bti,-z,pac-plt");
}

TEST_CASE("every function of a static program is where nm says, and the gaps have no name") {
  const TempDir dir;
  const std::string program = build_workload(dir, "shares.c", "-O2 -static");
  const ElfFile file = ElfFile::open(program);
  const SymbolTable table(file);
  const std::map<std::string, Extent> truth = functions_by_nm(program);

  std::vector<std::string> wrong;
  for (const auto& [name, extent] : truth) {
    if (extent.size == 0) continue;
    const std::uint64_t end = extent.start + extent.size;
    const std::optional<FunctionSymbol> found = table.find(end - 1);
    const std::optional<FunctionSymbol> after = table.find(end);
    const bool right = found && found->start == extent.start && (!after || after->start == end);
    if (!right || file.address_of(file.offset_of(extent.start).value_or(0)) != extent.start) {
      wrong.push_back(name);
    }
  }
  CHECK(truth.size() > 500);
  INFO(join(wrong, " "));
  CHECK(wrong.empty());
}

TEST_CASE("of aliases, the name that programmers call is shown") {
  const ElfFile libc = ElfFile::open(system_library("libc.so.6"));
  const std::optional<ElfFile> debug = find_debug_file(DebugFileKey::of(libc, libc.name()));
  const SymbolTable table(libc, debug ? &*debug : nullptr);
  std::set<std::string> seen;
  for (const NamedSymbol& symbol : defined_symbols(libc)) {
    for (const char* name : {"free", "malloc", "write", "puts", "printf", "pthread_mutex_lock"}) {
      if (symbol.name != name || symbol.is_old_version) continue;
      CHECK(name_at(table, symbol.address) == name);
      seen.insert(name);
    }
  }
  CHECK(seen.size() == 6);
}

TEST_CASE("assembly without a size reaches to the next symbol, but not over stripped code") {
  const TempDir dir;
  dir.write("code.s", R"(
    .text
    .globl bare, sized, last
    bare:    .fill 32, 1, 0
    secret:  .fill 32, 1, 0
    .type sized, %function
    sized:   .fill 8, 1, 0
    label:   .fill 8, 1, 0
    .size sized, 16
             .fill 16, 1, 0
    last:    .fill 16, 1, 0
  )");
  output_of("gcc -shared -nostdlib code.s -o full.so && strip full.so -o stripped.so", dir.path());
  const std::uint64_t bare = functions_by_nm(dir / "full.so").at("bare").start;

  const SymbolTable full(ElfFile::open(dir / "full.so"));
  CHECK(name_at(full, bare + 31) == "bare");
  CHECK(name_at(full, bare + 32) == "secret");
  CHECK(name_at(full, bare + 76) == "sized");
  CHECK(name_at(full, bare + 80) == "?");
  CHECK(name_at(full, bare + 111) == "last");
  CHECK(name_at(full, bare + 112) == "?");

  const SymbolTable stripped(ElfFile::open(dir / "stripped.so"));
  const FunctionSymbol secret{bare + 32, 32};
  const UnwindBounds bounds = [&](std::uint64_t address) {
    return address - secret.start < secret.size ? std::optional(secret) : std::nullopt;
  };
  CHECK(name_at(stripped, bare + 31, bounds) == "bare");
  CHECK(stripped.find(bare + 40, bounds) == secret);
}

constexpr const char* kTwoFunctions = R"(
  __attribute__((noinline, cold)) void rare(int);
  __attribute__((noinline)) static int inner(int x) { if (x == 42) { rare(x); rare(1); } return x * x; }
  int outer(int x) { return inner(x) + 1; }
)";

TEST_CASE("names come from whichever table a library has") {
  NEEDS_PROGRAM("xz");
  const TempDir dir;
  dir.write("two.c", kTwoFunctions);
  output_of(R"(set -e
    gcc -O2 -freorder-blocks-and-partition -g -fPIC -shared two.c -o full.so
    objcopy --only-keep-debug full.so two.debug
    objcopy --strip-all --add-gnu-debuglink=two.debug full.so stripped.so
    objcopy -S --keep-symbol=inner two.debug mini && xz mini
    objcopy --add-section .gnu_debugdata=mini.xz stripped.so mini.so)",
            dir.path());
  const std::map<std::string, Extent> truth = functions_by_nm(dir / "full.so");
  const auto check = [&](const SymbolTable& table, NameSource source, const char* inner) {
    CHECK(table.source() == source);
    CHECK(name_at(table, truth.at("outer").start) == "outer");
    CHECK(name_at(table, truth.at("inner").start) == inner);
  };
  const SymbolTable full(ElfFile::open(dir / "full.so"));
  check(full, NameSource::kSymbolTable, "inner");
  CHECK(name_at(full, truth.at("inner.cold").start) == "inner.cold");
  check(SymbolTable(ElfFile::open(dir / "mini.so")), NameSource::kMiniDebugInfo, "inner");

  const ElfFile stripped = ElfFile::open(dir / "stripped.so");
  check(SymbolTable(stripped), NameSource::kDynamicSymbols, "?");
  const std::optional<ElfFile> debug = find_debug_file(DebugFileKey::of(stripped, stripped.name()));
  REQUIRE(debug);
  check(SymbolTable(stripped, &*debug), NameSource::kDebugFile, "inner");

  std::string without_sections(text_of(stripped.bytes()));
  without_sections.replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0');
  check(SymbolTable(ElfFile::own(without_sections, "sstripped")), NameSource::kDynamicSymbols, "?");
}

TEST_CASE("a stripped Go program keeps its names") {
  NEEDS_PROGRAM("go");
  // The toolchain's own formatter is a real Go program that takes no time to build.
  const std::string program = std::string(trim(output_of("go env GOROOT"))) + "/bin/gofmt";
  const TempDir dir;
  output_of("strip " + program + " -o stripped", dir.path());
  const SymbolTable table(ElfFile::open(dir / "stripped"));
  std::string addresses;
  std::string names;
  for (std::size_t index = 0; index < table.size(); ++index) {
    const std::uint64_t start = table.start_of(index);
    const FunctionSymbol function = *table.find(start);
    if (!function.name.starts_with("go/")) continue;
    addresses += fmt::format("{:#x}\n", start + function.size / 2);
    names.append(function.name).append("\n");
  }
  CHECK(std::count(names.begin(), names.end(), '\n') > 200);
  const bool same = names == output_of("go tool addr2line " + program + " < " +
                                       dir.write("addresses", addresses) + " | sed -n 1~2p");
  CHECK(same);
}

TEST_CASE("the debug file of another build is refused") {
  const std::string id = GENERATE("sha1", "none", "0xabcdef01");
  const TempDir dir;
  dir.write("two.c", kTwoFunctions);
  const auto build = [&](const std::string& level, const std::string& then) {
    output_of("gcc -g -fPIC -shared two.c -o full.so -Wl,--build-id=" + id + " " + level +
                  " && objcopy --only-keep-debug full.so two.debug" + then,
              dir.path());
  };
  build("-O2", " && objcopy --strip-all --add-gnu-debuglink=two.debug full.so two.so");
  const DebugFileKey key = DebugFileKey::of(ElfFile::open(dir / "two.so"), dir / "two.so");
  CHECK(find_debug_file(key));
  build("-O0", "");
  CHECK_FALSE(find_debug_file(key));
}

TEST_CASE("a truncated file loses names, and gives no wrong one") {
  const TempDir dir;
  dir.write("two.c", kTwoFunctions);
  output_of("gcc -O2 -fPIC -shared two.c -o two.so", dir.path());
  const std::uint64_t outer = functions_by_nm(dir / "two.so").at("outer").start;
  const std::string whole = read_file(dir / "two.so");
  std::set<std::string> names;
  for (std::size_t size = sizeof(Elf64_Ehdr); size < whole.size(); size += 61) {
    names.insert(name_at(SymbolTable(ElfFile::own(whole.substr(0, size), "cut")), outer));
  }
  CHECK(names == std::set<std::string>{"?", "outer"});
  CHECK_THROWS_WITH(ElfFile::own(whole.substr(0, 20), "cut"), "cut is not an ELF file");
  output_of("mkfifo pipe", dir.path());
  CHECK_THROWS_WITH(ElfFile::open(dir / "pipe"), Catch::Contains("not a regular file"));
}

TEST_CASE("a content id is of the bytes, however they are read") {
  const TempDir dir;
  std::string content(300'000, 'x');
  const UniqueFd fd = open_regular_file(dir.write("file", content));
  const std::string id = content_id(bytes_of(content));
  CHECK(content_id_of_file(fd.get()) == id);
  content[150'000] = 'y';
  CHECK(content_id(bytes_of(content)) != id);
  // Stored sessions name their files by it, so it may never change.
  CHECK(content_id({}) == "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
}

}  // namespace
}  // namespace oprof::test
