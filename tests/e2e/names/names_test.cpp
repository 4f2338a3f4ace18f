// From the compiler to the report: each test builds its programs, and runs them under operf.
#include <dlfcn.h>
#include <fmt/format.h>

#include <set>

#include "libop/base/file_streams.h"
#include "libop/base/text.h"
#include "libop/image/debug_files.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// The names of the samples in the program's own code.
Folded own_code(const TestSession& session, const std::string& program) {
  return session.folded("-x image:" + program);
}

// shares.c spends all but a thousandth of its time in three functions, 6:3:1.
void check_shares_named(const Folded& names) {
  CHECK(names.self("heavy") > names.self("light"));
  CHECK(names.self("medium") > 0);
  CHECK(10 * (names.self("heavy") + names.self("medium") + names.self("light")) >=
        8 * names.total());
}

void check_layouts(const std::vector<std::string>& layouts) {
  const TempDir dir;
  std::string script;
  for (std::size_t at = 0; at < layouts.size(); ++at) {
    output_of(fmt::format("gcc -O2 {} {} -o layout{}", source_path("tests/workloads/shares.c"),
                          layouts[at], at),
              dir.path());
    script += fmt::format("./layout{} 0.15; ", at);
  }
  const Recorded session("sh -c " + quote(script), dir.path());
  for (std::size_t at = 0; at < layouts.size(); ++at) {
    INFO(layouts[at]);
    check_shares_named(own_code(session, dir / fmt::format("layout{}", at)));
  }
}

TEST_CASE("programs from GNU ld are named: PIE, fixed, static and with code in the first segment") {
  NEEDS_ROOT();
  check_layouts({"-fPIE -pie", "-no-pie -Wl,-Ttext-segment=0x10000000", "-static", "-static-pie",
                 "-Wl,-z,noseparate-code,-z,max-page-size=0x200000"});
}

TEST_CASE("programs from lld are named, though their segments share pages") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("ld.lld");
  check_layouts({"-fuse-ld=lld -fPIE -pie", "-fuse-ld=lld -no-pie", "-fuse-ld=lld -static"});
}

TEST_CASE("programs from mold are named") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("ld.mold");
  check_layouts({"-fuse-ld=mold -fPIE -pie", "-fuse-ld=mold -no-pie", "-fuse-ld=mold -static"});
}

TEST_CASE("32-bit programs are named on a 64-bit kernel") {
  NEEDS_ROOT();
  const TempDir dir;
  dir.write("spin.c", R"(
    __attribute__((noipa)) void spin(void) { for (volatile int i = 0; i < 100000000; ++i) {} }
    void _start(void) { spin(); __asm__ volatile("int $0x80" : : "a"(1), "b"(0)); })");
  SKIP_UNLESS(run("gcc -m32 -O2 -nostdlib -static spin.c -o fixed && "
                  "gcc -m32 -O2 -nostdlib -fPIE -static-pie spin.c -o pie && ./fixed",
                  dir.path())
                      .status == 0,
              "this machine runs no i386 programs");
  const Recorded session("sh -c './fixed; ./pie'", dir.path());
  for (const char* program : {"fixed", "pie"}) {
    const Folded names = own_code(session, dir / program);
    CHECK(10 * names.self("spin") > 8 * names.total());
  }
}

TEST_CASE("stripped programs are named from dynsym, a debug link and MiniDebugInfo") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("xz");
  const TempDir dir;
  output_of(fmt::format(R"(set -e
    gcc -O2 -s -rdynamic {0} -o exported
    gcc -O2 -g -Wl,--build-id=none {0} -o full
    mkdir .debug && objcopy --only-keep-debug full .debug/linked.debug
    objcopy -S --add-gnu-debuglink=.debug/linked.debug full linked
    objcopy -S -K heavy -K medium -K light .debug/linked.debug symbols && xz symbols
    objcopy -S --add-section .gnu_debugdata=symbols.xz full mini)",
                        source_path("tests/workloads/shares.c")),
            dir.path());
  const Recorded session("sh -c './exported 0.15; ./linked 0.15; ./mini 0.15'", dir.path());
  for (const char* program : {"exported", "linked", "mini"}) {
    INFO(program);
    check_shares_named(own_code(session, dir / program));
  }
}

// A run of a stripped program, whose debug file is where nothing looks for it.
struct StrippedRun {
  static std::string build(const TempDir& dir) {
    std::string path = build_workload(dir, "shares.c", "-O2 -g -Wl,--build-id");
    output_of(fmt::format("objcopy --only-keep-debug {0} saved && strip {0}", path), dir.path());
    return path;
  }

  [[nodiscard]] std::uint64_t samples_by_offset(const char* name) const {
    const std::uint64_t start = functions_by_nm(dir / "saved").at(name).start;
    return own_code(session, program).self(fmt::format("[{}+{:#x}]", base_name(program), start));
  }

  TempDir dir;
  std::string program = build(dir);
  std::string id = ElfFile::open(program).build_id();
  Recorded session{program + " 0.15"};
};

TEST_CASE("stripped functions show apart by offset, until a debug file is installed") {
  NEEDS_ROOT();
  const StrippedRun stripped;
  const std::uint64_t heavy = stripped.samples_by_offset("heavy");
  CHECK(heavy > 0);
  CHECK(stripped.samples_by_offset("medium") > 0);

  const std::string root = stripped.dir / "root";
  copy_file(stripped.dir / "saved",
            root + "/usr/lib/debug/" + build_id_path(stripped.id) + ".debug");
  CHECK(stripped.session.folded("--root=" + root).self("heavy") == heavy);
}

// elfutils can be built with a library that has all the functions, and does nothing.
bool has_debuginfod_client() {
  void* library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
  REQUIRE(library != nullptr);
  void* client = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"))();
  if (client != nullptr)
    reinterpret_cast<void (*)(void*)>(dlsym(library, "debuginfod_end"))(client);
  return client != nullptr;
}

TEST_CASE("debuginfod gives names and lines when DEBUGINFOD_URLS is set") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("debuginfod-find");
  SKIP_UNLESS(has_debuginfod_client(), "libdebuginfod is a dummy");
  const StrippedRun stripped;
  // The client also reads a server's tree straight from the disk.
  copy_file(stripped.dir / "saved", stripped.dir / "server/buildid/" + stripped.id + "/debuginfo");
  const auto with_server = [&](const char* tool, const std::string& options) {
    return output_of(
        fmt::format("DEBUGINFOD_URLS=file://{0}/server DEBUGINFOD_CACHE_PATH={0}/cache {1}",
                    stripped.dir.path(), stripped.session.command(tool, options)));
  };
  CHECK(Folded(with_server("opreport", "--format=folded")).self("heavy") ==
        stripped.samples_by_offset("heavy"));
  CHECK_THAT(with_server("opannotate", "-s -x " + stripped.program), Contains("/* heavy total:"));
}

TEST_CASE("stubs, IFUNCs, cold parts, aliases, bare assembly and C++ names reach the report") {
  NEEDS_ROOT();
  SKIP_UNLESS(output_of("uname -m") == "x86_64\n", "its assembly is x86-64");
  const TempDir dir;
  dir.write("tiny.c", "void tiny(void) {}");
  dir.write("kinds.cpp", R"(
    #include <ctime>
    #define SPIN for (volatile int i = 0; i < 100000; i = i + 1) {}
    #define APART __attribute__((noipa))
    extern "C" {
    void tiny();
    void bare();
    APART void __internal_name() { SPIN }
    void public_name() __attribute__((weak, alias("__internal_name")));
    APART static void fast_variant() { SPIN }
    static auto resolve() { return fast_variant; }
    void chosen() __attribute__((ifunc("resolve")));
    APART __attribute__((cold)) void rare() {}
    APART void split(bool odd) { if (odd) { rare(); SPIN } }
    }
    asm(".text\n.globl bare\nbare: mov $200000, %ecx\n1: dec %ecx\njnz 1b\nret");
    namespace geometry { template <typename T> APART void area(T) { SPIN } }
    int main() {
      while (clock() < CLOCKS_PER_SEC / 2) {
        bare(), public_name(), chosen(), split(true), geometry::area(1.0);
        for (int i = 0; i < 200000; ++i) tiny();
      }
    })");
  output_of("gcc -O2 -fPIC -shared tiny.c -o libtiny.so && g++ -O2 kinds.cpp ./libtiny.so -o kinds",
            dir.path());
  const Folded names = own_code(Recorded("./kinds", dir.path()), dir / "kinds");
  std::set<std::string> seen;
  for (const FoldedStack& stack : names.stacks) seen.insert(stack.frames.back());
  for (const char* name : {"bare", "public_name", "fast_variant", "split.cold",
                           "void geometry::area<double>(double)"}) {
    INFO(name);
    CHECK(seen.erase(name) == 1);
  }
  // Whether a timer ever lands on these few instructions depends on the CPU.
  for (const char* name : {"main", "split", "rare", "tiny@plt", "chosen@plt", "clock@plt"}) {
    seen.erase(name);
  }
  CHECK(seen.size() <= 2);  // Start-up code.
}

}  // namespace
}  // namespace oprof::test
