#include <rapidcheck.h>

#include "libop/image/demangle.h"
#include "libop/image/jitdump.h"
#include "libop/image/jitdump_records.h"
#include "libop/image/kernel_symbols.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

constexpr const char* kKallsyms =
    "0000000000000000 A fixed_percpu_data\n"
    "ffffffff81000000 T _text\n"
    "ffffffff81000000 T startup_64\n"
    "ffffffff81000000 T _stext\n"
    "ffffffff81000100 t __do_sys_getpid\n"
    "ffffffff81000100 T __ia32_sys_getpid\n"
    "ffffffff81000100 T __x64_sys_getpid\n"
    "ffffffff81000200 T _etext\n"
    "ffffffff81000400 D jiffies\n"
    "ffffffffc0001040 t second\t[demo]\n"
    "ffffffffc0001000 t first\t[demo]\n"
    "ffffffffc0009000 t other\t[next]";

std::string kernel_name(const KernelSymbols& symbols, std::uint64_t address) {
  const std::optional<KernelSymbol> symbol = symbols.find(address);
  return symbol ? std::string(symbol->module) + ":" + std::string(symbol->name) : "?";
}

TEST_CASE("a kernel function ends at the next symbol, or with its module") {
  const std::vector<KernelModule> modules =
      parse_modules("demo 8192 0 - Live 0xffffffffc0001000 (OE)\nbroken\n");
  REQUIRE(modules == std::vector<KernelModule>{{"demo", 0xffffffffc0001000, 8192}});
  const KernelSymbols symbols(kKallsyms, modules);
  CHECK(symbols.text_start() == 0xffffffff81000000);
  CHECK_FALSE(symbols.addresses_hidden());
  CHECK(kernel_name(symbols, 0xffffffff810000ff) == ":startup_64");
  CHECK(kernel_name(symbols, 0xffffffff81000100) == ":__x64_sys_getpid");
  CHECK(kernel_name(symbols, 0xffffffff81000200) == "?");
  CHECK(kernel_name(symbols, 0xffffffff81000400) == "?");
  CHECK(kernel_name(symbols, 0xffffffffc000103f) == "demo:first");
  CHECK(kernel_name(symbols, 0xffffffffc0002fff) == "demo:second");
  CHECK(kernel_name(symbols, 0xffffffffc0003000) == "?");
  CHECK(kernel_name(symbols, 0xffffffffc0009010) == "next:other");
  CHECK(symbols.named("__do_sys_getpid").size() == 1);
}

TEST_CASE("kallsyms with hidden addresses names nothing") {
  const KernelSymbols symbols("0000000000000000 T _text\n0000000000000000 T schedule\n");
  CHECK(symbols.addresses_hidden());
  CHECK(kernel_name(symbols, 0) == "?");
}

std::string jit_name(const JitSymbols& symbols, std::uint64_t address, Nanoseconds time = kDay) {
  const JitSymbol* symbol = symbols.find(address, time);
  return symbol != nullptr ? symbol->name : "?";
}

// Gives the offset at which the next piece starts.
std::uint64_t take(const JitEntries& found, JitSymbols& symbols, Nanoseconds written_after = 0) {
  for (const JitEntry& entry : found.entries) symbols.apply(entry, written_after);
  return found.next;
}

TEST_CASE("a later line of a perf map ends all of what it overlaps") {
  JitSymbols symbols;
  std::string map = "1000 100 JS:~old a.js:1\nrubbish\n0x2000 0x10 void A.b(int)\r\n3000 1";
  const std::uint64_t next = take(read_perf_map(map), symbols, 10);
  CHECK(jit_name(symbols, 0x10ff) == "JS:~old a.js:1");
  CHECK(jit_name(symbols, 0x2000) == "void A.b(int)");
  CHECK(jit_name(symbols, 0x3000) == "?");

  map += "0 half written\n1080 20 new\nffffffffffffffff 10 wraps\n";
  CHECK(take(read_perf_map(map.substr(next), next), symbols, 20) == map.size());
  CHECK(jit_name(symbols, 0x300f) == "half written");
  CHECK(jit_name(symbols, 0x1080) == "new");
  CHECK(jit_name(symbols, 0x1000) == "?");
  CHECK(jit_name(symbols, 0x1080, 15) == "JS:~old a.js:1");
  CHECK(jit_name(symbols, 5) == "?");
}

std::string little_endian(std::initializer_list<std::uint64_t> words) {
  return {reinterpret_cast<const char*>(words.begin()), 8 * words.size()};
}

std::string jitdump_record(std::uint64_t kind, std::uint64_t time, const std::string& body) {
  return little_endian({kind | (16 + body.size()) << 32, time}) + body;
}

std::string jitdump_load(std::uint64_t time, std::uint64_t at, std::size_t size, const char* name) {
  return jitdump_record(
      0, time, little_endian({0, at, at, size, 0}) + name + '\0' + std::string(size, '\x90'));
}

TEST_CASE("a jitdump gives the same history however it is cut into pieces") {
  const std::string dump =
      little_endian({0x14a695444, 40, 0, 0, 0}) + jitdump_load(100, 0x1000, 9000, "first") +
      jitdump_record(2, 150, "line numbers") + jitdump_load(200, 0x1000, 0x20, "second") +
      jitdump_record(1, 300, little_endian({0, 0, 0x1000, 0x9000, 0x20, 0})) +
      jitdump_load(400, 0x5000, 0x20, "half written").substr(0, 60);
  CHECK(rc::check([&] {
    JitSymbols symbols;
    std::uint64_t next = 0;
    for (std::size_t size = 0; size < dump.size();) {
      size = std::min(dump.size(), size + 1 + *rc::gen::inRange<std::size_t>(0, 900));
      const Bytes file = bytes_of(dump).first(size);
      if (next < size) next = take(read_jitdump(file, file.subspan(next), next), symbols);
    }
    RC_ASSERT(jit_name(symbols, 0x1010, 150) == "first");
    RC_ASSERT(jit_name(symbols, 0x1010, 250) == "second");
    RC_ASSERT(jit_name(symbols, 0x1010, 350) == "?");
    RC_ASSERT(jit_name(symbols, 0x9010, 350) == "second");
    RC_ASSERT(jit_name(symbols, 0x5000) == "?");
    RC_ASSERT(next == dump.size() - 60);
  }));

  const std::string rubbish(64, 'x');
  CHECK(read_jitdump(bytes_of(rubbish), bytes_of(rubbish)).next == JitEntries::kMalformed);
}

TEST_CASE("a jitdump's lines are read as each runtime writes them") {
  // Line 7 is written for the first address, and line 8 for the second.
  const auto [writer, mark, name, first, second, start_of_8] = GENERATE(
      table<std::string, std::uint64_t, std::string, std::uint64_t, std::uint64_t, std::uint64_t>({
          {"as specified", 0, "f", 0x1000, 0x1050, 0x1050},
          {"V8", 0xdeadbeef, "JS:*f main.x:7:1", 0x1040, 0x1090, 0x1050},
          {"LLVM", 0, "julia_f_1", 0x1040, 0x1090, 0x1050},
          {"Dart", 0xdeadbeef, "*::_f", 0x1040, 0x1090, 0x1050},
          {"Erlang", 0, "m:f/1", 0xfce, 0x1050, 0x1050},
          {"libopagent", kMarkOfOpagent, "f", 0x1040, 0x1090, 0x1090},
      }));
  INFO(writer);
  const std::string file = std::string("main.x") + '\0';
  const std::string lines =
      little_endian({0x1000, 2, first, 7}) + file + little_endian({second, 8}) + file;
  const std::string dump = little_endian({0x14a695444, 40, mark, 0, 0}) +
                           jitdump_record(2, 1, lines) + jitdump_load(1, 0x1000, 256, name.c_str());
  const JitSymbol symbol = read_jitdump(bytes_of(dump), bytes_of(dump)).entries.at(0).symbol;
  CHECK(symbol.details->file == "main.x");
  CHECK(symbol.line_at(start_of_8 - 1) == 7);
  CHECK(symbol.line_at(start_of_8) == 8);
}

TEST_CASE("C++ and Rust names are demangled, and others left alone") {
  CHECK(demangle("_ZN2ns4Type6methodEi") == "ns::Type::method(int)");
  CHECK(demangle("_ZN2ns4Type6methodEi", Demangling::kNone) == "_ZN2ns4Type6methodEi");
  CHECK(demangle("_Z4workv.cold") == "work() [clone .cold]");
  CHECK(demangle("_Znwm@plt") == "operator new(unsigned long)@plt");
  CHECK(demangle("_ZN4core3fmt5write17h0123456789abcdefE") == "core::fmt::write");
  CHECK(demangle("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123") == "core::fmt::write");
  CHECK(demangle("_RNvNtCs1234_7mycrate3foo3bar") == "mycrate::foo::bar");
  for (const char* plain : {"main", "i", "_start", "_Z", "_DYNAMIC", "main.(*T).run"}) {
    CHECK(demangle(plain) == plain);
  }
  CHECK(demangle_name_only("_ZN2ns4Type6methodEi") == "ns::Type::method");
  CHECK(brief_name("_ZNSt6vectorIiSaIiEE9push_backERKi") == "std::vector<>::push_back");
}

TEST_CASE("smart demangling drops only what is a default") {
  const auto smart = [](const char* name) { return demangle(name, Demangling::kSmart); };
  CHECK(smart("_Z1fRSt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt6vectorIiSaIiEESt4"
              "lessIS5_ESaISt4pairIKS5_S8_EEE") == "f(std::map<std::string, std::vector<int>>&)");
  CHECK(smart("_Z1fSt3setIiSt7greaterIiESaIiEE") == "f(std::set<int, std::greater<int>>)");
  CHECK(smart("_Z1fSt4pairIiSt4lessIiEE") == "f(std::pair<int, std::less<int>>)");
  CHECK(smart("_ZlsI1AEvRSt6vectorIT_SaIS2_EE") == "void operator<< <A>(std::vector<A>&)");
  CHECK(smart("_ZNSt10unique_ptrIiSt14default_deleteIiEEptEv") ==
        "std::unique_ptr<int>::operator->()");
}

}  // namespace
}  // namespace oprof::test
