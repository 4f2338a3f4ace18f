#include "libop/image/function_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/image/demangle.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

// Each routine that is exported has no size, and a hidden one after it. Its "end_" label is where
// its own code ends.
constexpr const char* kX86Routines = R"(
  .macro routine name
    .p2align 4; .globl \name; \name:
  .endm
  .macro finish name
    end_\name: .p2align 4; hidden_\name: dec %edi; jnz hidden_\name; ret
  .endm
  routine plain;    xor %eax, %eax; ret; finish plain
  routine two_ends; test %edi, %edi; jz 1f; ret; .p2align 4; 1: dec %edi; jnz 1b; ret; finish two_ends
  routine rotated;  jmp 2f; .p2align 4; 1: inc %eax; 2: dec %edi; jnz 1b; ret; finish rotated
  routine tail;     inc %edi; jmp hidden_tail; finish tail
  routine far_tail; jmp hidden_fatal; finish far_tail
  routine caller;   call hidden_caller; ret; finish caller
  routine fatal;    call hidden_plain; finish fatal
  routine table;    jmp *%rdi; finish table
)";
constexpr const char* kArmRoutines = R"(
  .macro routine name
    .p2align 4; .globl \name; \name:
  .endm
  .macro finish name
    end_\name: .p2align 4; hidden_\name: subs x0, x0, 1; b.ne hidden_\name; ret
  .endm
  routine plain;    mov x0, 0; ret; finish plain
  routine two_ends; cbz x0, 1f; ret; .p2align 4; 1: subs x0, x0, 1; b.ne 1b; ret; finish two_ends
  routine rotated;  b 2f; 1: add x1, x1, 1; 2: cbnz x0, 1b; ret; finish rotated
  routine tail;     add x0, x0, 1; b hidden_tail; finish tail
  routine far_tail; b hidden_fatal; finish far_tail
  routine caller;   bl hidden_caller; ret; finish caller
  routine fatal;    bl hidden_plain; finish fatal
  routine table;    br x0; finish table
)";

void check_routines(const std::string& tools, const char* source) {
  const TempDir dir;
  dir.write("code.s", source);
  output_of(fmt::format("{0}gcc -shared -nostdlib code.s -o full.so && {0}strip full.so -o bare.so "
                        "&& {0}strip -x full.so -o globals.so",
                        tools),
            dir.path());
  const std::map<std::string, Extent> truth = functions_by_nm(dir / "full.so");
  for (const char* file : {"bare.so", "globals.so"}) {
    const SymbolTable table(ElfFile::open(dir / file));
    for (const std::string name :
         {"plain", "two_ends", "rotated", "tail", "far_tail", "caller", "fatal", "table"}) {
      INFO(file << " " << name);
      const std::uint64_t start = truth.at(name).start;
      CHECK(table.find(start) ==
            FunctionSymbol{start, truth.at("end_" + name).start - start, name});
      CHECK(name_at(table, truth.at("hidden_" + name).start) == "?");
    }
  }
}

TEST_CASE("a routine without a size does not get the hidden x86 code after it") {
  SKIP_UNLESS(output_of("uname -m") == "x86_64\n", "it links x86 programs");
  check_routines("", kX86Routines);
}

TEST_CASE("a routine without a size does not get the hidden aarch64 code after it") {
  NEEDS_PROGRAM("aarch64-linux-gnu-gcc");
  check_routines("aarch64-linux-gnu-", kArmRoutines);
}

TEST_CASE("where local code has names, a routine without a size keeps its jump table's cases") {
  SKIP_UNLESS(output_of("uname -m") == "x86_64\n", "it links x86 programs");
  const TempDir dir;
  dir.write("code.s", "dispatch: jmp *%rdi; nop; ret; nop; ret\nbrief: ret; inc %eax; ret\n");
  output_of("gcc -shared -nostdlib code.s -o code.so", dir.path());
  const std::uint64_t brief = functions_by_nm(dir / "code.so").at("brief").start;
  const SymbolTable table(ElfFile::open(dir / "code.so"));
  CHECK(name_at(table, brief - 1) == "dispatch");
  CHECK(name_at(table, brief) == "brief");
  CHECK(name_at(table, brief + 1) == "?");
}

TEST_CASE("an empty function does not get the code of the hidden one at its address") {
  const TempDir dir;
  dir.write("code.s",
            ".globl _Z5emptyv; .type _Z5emptyv, %function; _Z5emptyv: hidden: nop; ret\n");
  output_of("gcc -shared -nostdlib code.s -o full.so && strip full.so -o bare.so", dir.path());
  const std::uint64_t hidden = functions_by_nm(dir / "full.so").at("hidden").start;
  CHECK(name_at(SymbolTable(ElfFile::open(dir / "full.so")), hidden) == "hidden");
  CHECK(name_at(SymbolTable(ElfFile::open(dir / "bare.so")), hidden) == "?");
}

TEST_CASE("a symbol is found by its address, whatever section its number points to") {
  const TempDir dir;
  dir.write("lib.c", "int data = 1; int entry(int x) { return x + data; }");
  output_of("gcc -O2 -shared -fPIC lib.c -o full.so && strip full.so -o lib.so", dir.path());
  const Extent entry = functions_by_nm(dir / "full.so").at("entry");
  const ElfFile library = ElfFile::open(dir / "lib.so");
  const ElfSection& symbols = *library.section(".dynsym");
  constexpr std::size_t kRowSize = 24;
  constexpr std::size_t kSectionField = 6;
  for (const int drift : {-9, -2, -1, 1, 2, 9, 90}) {
    std::string bytes(text_of(library.bytes()));
    for (std::size_t row = 0; row < symbols.size; row += kRowSize) {
      char& number = bytes[symbols.offset + row + kSectionField];
      if (number != 0) number = static_cast<char>(std::max(1, number + drift));
    }
    const SymbolTable table(ElfFile::own(bytes, "stale"));
    CHECK(table.find(entry.start) == FunctionSymbol{entry.start, entry.size, "entry"});
  }
}

TEST_CASE("folded functions have all their names, and aliases only one") {
  NEEDS_PROGRAM("ld.lld");
  const TempDir dir;
  dir.write("app.cpp", R"(
    volatile int sink;
    struct Type { Type(); ~Type(); };
    Type::Type() { sink = 1; }
    Type::~Type() { sink = 2; }
    extern "C" {
    void first() { sink = 3; }
    __attribute__((used)) static void second() { sink = 3; }
    void __open() { sink = 4; }
    void open() __attribute__((alias("__open")));
    void open64() __attribute__((alias("__open")));
    void start() __attribute__((weak, alias("__open")));
    void _IO_sync() { sink = 6; }
    static void _IO_new_sync() __attribute__((used, alias("_IO_sync")));
    }
    template <typename T> void set(T*) { sink = 5; }
    template void set(int*);
    template void set(char*);
    int main() {})");
  output_of("g++ -O2 -fno-ipa-icf -ffunction-sections -fuse-ld=lld -Wl,--icf=all app.cpp -o app",
            dir.path());
  const std::map<std::string, Extent> truth = functions_by_nm(dir / "app");
  const SymbolTable table(ElfFile::open(dir / "app"));
  const auto shown = [&](const char* name) {
    return demangle(name_at(table, truth.at(name).start));
  };
  CHECK(shown("second") == "first | second");
  CHECK(shown("_Z3setIiEvPT_") == "void set<char>(char*) | void set<int>(int*)");
  CHECK(shown("_ZN4TypeC2Ev") == "Type::Type()");
  CHECK(shown("_ZN4TypeD2Ev") == "Type::~Type()");
  CHECK(shown("open64") == "open");
  CHECK(shown("_IO_sync") == "_IO_sync");
  CHECK(demangle("a | b | c | d") == "a | b | c | ...");
  CHECK(demangle("RegExp: a | b | c | d") == "RegExp: a | b | c | d");
}

TEST_CASE("a function's name also means its parts, its copies and what it was folded into") {
  const auto means = [](const std::string& name, const char* symbol) {
    const std::vector<std::string> spellings = spellings_of(symbol);
    return std::ranges::find(spellings, name) != spellings.end();
  };
  for (const char* symbol :
       {"work.cold", "work.cold.1", "work.warm", "work.part.0.cold", "work.constprop.0.isra.0",
        "work.lto_priv.0", "work.llvm.123", "_Z4worki.cold", "a | b | c | work"}) {
    CHECK(means("work", symbol));
  }
  CHECK(means("work(int)", "_Z4worki.cold"));
  CHECK(means("_Z4worki", "_Z4worki.cold"));
  CHECK(means("work.cold", "work.cold"));
  CHECK_FALSE(means("work.cold", "work"));
  CHECK_FALSE(means("main.work", "main.work.func1"));
  CHECK_FALSE(means("work", "work.0"));
  CHECK_FALSE(means("work", "work@plt"));
}

// scan(Table<Column<0>, Column<1> ...>), as a template on its parameter.
std::string wide_name(int columns) {
  std::string name = "_Z4scanI5TableIJ6ColumnILi0EE";
  for (int column = 1; column < columns; ++column) name += fmt::format("S1_ILi{}EE", column);
  return name + "EEEvT_";
}

TEST_CASE("a long C++ name is demangled, or at least its start") {
  for (const int columns : {120, 900}) {
    std::string table = "Table<Column<0>";
    for (int column = 1; column < columns; ++column) table += fmt::format(", Column<{}>", column);
    const bool whole =
        demangle(wide_name(columns)) == fmt::format("void scan<{0} > >({0} >)", table);
    CHECK(whole);
    CHECK(brief_name(wide_name(columns)) == "scan<>");
  }
  CHECK(demangle(wide_name(9000)) == "scan<...>");
  CHECK(demangle(wide_name(120).substr(0, 1100)) == "scan<...>");
}

TEST_CASE("a name that nests or expands without end is left as it is") {
  const std::string nested = "_Z1f" + std::string(30'000, 'P') + "i";
  CHECK(demangle(nested).size() == nested.size());
  std::string doubling = "_Z1f1AIiiE";
  for (const char last : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    doubling += fmt::format("S_IS{0}_S{0}_E", last);
  }
  CHECK(demangle(doubling) == doubling);
}

TEST_CASE("Rust names may have letters beyond ASCII") {
  CHECK(demangle("_ZN3app13gr$uf6$$udf$e17h0123456789abcdefE") == "app::größe");
  CHECK(demangle("_ZN3app15_$u8a08$$u7b97$17h0123456789abcdefE") == "app::計算");
  CHECK(demangle(
            "_ZN50_$LT$app..Gr$uf6$$udf$e$u20$as$u20$core..Clone$GT$5clone17h0123456789abcdefE") ==
        "<app::Größe as core::Clone>::clone");
  CHECK(demangle("_RNvCs1234_3appu9gre_6ka8i") == "app::größe");
  CHECK(demangle("_ZN3app8a$ud800$17h0123456789abcdefE") == "app::a$ud800$");
}

TEST_CASE("Java methods are demangled as perf's agent writes them") {
  CHECK(demangle("Ljava/lang/String;charAt(I)C") == "char java.lang.String.charAt(int)");
  CHECK(demangle("LA$B;run([[JLjava/io/File;Z)V") ==
        "void A$B.run(long[][], java.io.File, boolean)");
  CHECK(demangle_name_only("Ljava/lang/Object;<init>()V") == "java.lang.Object.<init>");
  for (const char* plain : {"L", "LZ4_compress", "LA;", "LA;f(", "LA;f(Q)V", "LA;f()", "LA;::f"}) {
    CHECK(demangle(plain) == plain);
  }
}

TEST_CASE("OCaml names are demangled") {
  for (const char* name : {"camlProg__churn_81", "camlProg.churn_81", "camlProg$churn_81"}) {
    CHECK(demangle(name) == "Prog.churn_81");
    CHECK(demangle_name_only(name) == "Prog.churn");
  }
  CHECK(demangle("camlStdlib__List__map_482") == "Stdlib.List.map_482");
  CHECK(demangle("camlStdlib__List$add_482") == "Stdlib.List.add_482");
  CHECK(demangle("camlStdlib__$5e_141") == "Stdlib.^_141");
  CHECK(demangle("camlProg__$3e$3e$3d_90") == "Prog.>>=_90");
  CHECK(demangle("camlProg$$$3e$$3d_90") == "Prog.>=_90");
  CHECK(demangle("camlProg__entry") == "Prog.entry");
  for (const char* plain : {"caml", "caml_alloc", "caml_system__code_begin", "camlCase"}) {
    CHECK(demangle(plain) == plain);
  }
}

}  // namespace
}  // namespace oprof::test
