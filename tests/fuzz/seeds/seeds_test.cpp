// Makes real inputs for the fuzzers to start from. A seed that its parser refuses would leave the
// fuzzer at the first check, so each is tried here. scripts/fuzz sets $OPROF_FUZZ_SEEDS to keep
// them.
#include <fmt/format.h>
#include <zstd.h>

#include <cstdlib>

#include "libop/base/text.h"
#include "libop/cfi/rule.h"
#include "libop/image/packed_copy.h"
#include "libop/store/chunk.h"
#include "libopheap/protocol.h"
#include "tests/fuzz/targets.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

void add_seed(const char* name, void (*target)(Bytes), std::string_view seed) {
  static int count = 0;
  INFO(name << " seed " << ++count);
  REQUIRE_FALSE(seed.empty());
  CHECK_NOTHROW(target(bytes_of(seed)));
  if (const char* seeds = std::getenv("OPROF_FUZZ_SEEDS")) {
    make_directories(fmt::format("{}/{}", seeds, name));
    write_file(fmt::format("{}/{}/{}", seeds, name, count), seed);
  }
}

#define ADD_SEED(target, seed) add_seed(#target, fuzz::target, seed)

void write_session(const std::string& directory) {
  SessionBuilder builder(directory);
  builder.add({.samples = 3});
  builder.add({.at = kTick, .image = "/lib/libc.so", .stack = {"main", "sort", "copy"}, .cpu = 1});
  builder.slice.processes.push_back({.pid = 100, .start = kNoon, .name = "app"});
  builder.slice.losses.push_back({LossCause::kRingFull, 2});
  builder.commit(0, kSecond);
  builder.seal();
}

// The content of each zstd frame that lies anywhere in `file`.
std::vector<std::string> frames_in(std::string_view file) {
  std::vector<std::string> frames;
  for (std::size_t at = 0; (at = file.find("\x28\xb5\x2f\xfd", at)) != std::string::npos; ++at) {
    const std::size_t size = ZSTD_findFrameCompressedSize(&file[at], file.size() - at);
    REQUIRE_FALSE(ZSTD_isError(size));
    std::string& plain = frames.emplace_back(ZSTD_getFrameContentSize(&file[at], size), '\0');
    REQUIRE(ZSTD_decompress(plain.data(), plain.size(), &file[at], size) == plain.size());
  }
  return frames;
}

TEST_CASE("binaries, their frame rules and their code") {
  const TempDir work;
  work.write("f.c",
             "int far(int); int f(int n) { char a[n]; a[0] = 1; return far(a[n / 2]) + 1; }");
  const std::string build = "gcc -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro f.c";
  for (const char* flags : {"-g -gz -fno-asynchronous-unwind-tables", "-s"}) {
    ADD_SEED(binary, output_of(fmt::format("{} {} && cat a.out", build, flags), work.path()));
  }
  const ElfFile binary = ElfFile::open(work / "a.out");
  std::string pieces;
  pack_ranges(
      ranges_for_reports(binary),
      [&](AddressRange range, std::string& bytes) {
        bytes += text_of(binary.bytes().subspan(range.start, range.end - range.start));
      },
      [&](std::string_view piece) { pieces += piece; });
  ADD_SEED(packed_copy, pieces);
  const auto section = [&](const std::string& name) {
    return output_of("objcopy -O binary -j " + name + " a.out part && cat part", work.path());
  };
  ADD_SEED(call_frames, section(".eh_frame"));
  ADD_SEED(machine_code, section(".text"));

  // After a header of 30 bytes, this name puts the entry on the second page.
  NEEDS_PROGRAM("python3");
  ADD_SEED(embedded_binary,
           output_of("python3 -c \"import zipfile; zip = zipfile.ZipFile('a.zip', 'w'); "
                     "zip.write('a.out', 'x' * 4066); zip.close()\" && cat a.zip",
                     work.path()));
}

TEST_CASE("a rule and a stack") {
  const Rule rule{.kind = Rule::Kind::kCall,
                  .cfa_register = 7,
                  .cfa_offset = 16,
                  .return_address = {.where = SavedRegister::Where::kAtCfa, .offset = -8}};
  ADD_SEED(unwinding,
           std::string(reinterpret_cast<const char*>(&rule), sizeof rule) + std::string(448, 16));
}

TEST_CASE("a perf map and a jitdump") {
  const TempDir work;
  const std::string jit = build_workload(work, "jit.c");
  output_of("mv \"$(" + jit + " map=first 'map=second one' dump=third dump=fourth)\" map",
            work.path());
  ADD_SEED(jit_map, read_file(work / "map") + "1000 20 low\n0x1008 0x8 inside\n");
  ADD_SEED(jit_map, output_of("cat jit-*.dump", work.path()));
}

TEST_CASE("symbols of the kernel and of C++") {
  ADD_SEED(kallsyms, "1000 T _text\n1010 t f\n2000 t g\t[m]\nm 4096 0 - Live 0x2000\n");
  ADD_SEED(cpp_name, "f(std::__cxx11::list<int, std::allocator<int> >, A<B<1>>::operator<<)");
}

TEST_CASE("perf's recordings") {
  NEEDS_ROOT();
  NEEDS_PERF();
  const TempDir work;
  for (const char* options : {"", "-g -z", "--call-graph dwarf,64 -e page-faults -c 20"}) {
    ADD_SEED(perf_data, output_of(fmt::format("perf record -q -N --no-bpf-event -e cpu-clock {} "
                                              "-o perf.data true && cat perf.data",
                                              options),
                                  work.path()));
  }
}

TEST_CASE("a heap ring") {
  for (const std::uint32_t interval : {1, 4096}) {
    std::string seed(reinterpret_cast<const char*>(&interval), sizeof interval);
    for (const HeapRecordKind kind : {HeapRecordKind::kAllocate, HeapRecordKind::kMap,
                                      HeapRecordKind::kUnmap, HeapRecordKind::kFree}) {
      struct {
        HeapBlockRecord block;
        char stack[192 - sizeof(HeapBlockRecord)];
        std::uint64_t head = 192;
      } round{{{0, 192, kind, 0, 0x1000}, 8192, 1, 16}};
      seed += char{192 / 8};
      seed.append(reinterpret_cast<const char*>(&round), sizeof round).push_back(0);
    }
    ADD_SEED(heap_ring, seed);
  }
}

TEST_CASE("a segment and its chunks") {
  const TempDir work;
  write_session(work.path());
  const std::string file = output_of("cat samples/current/*.db", work.path());
  ADD_SEED(segment, file);
  const std::vector<std::string> chunks = frames_in(file);
  REQUIRE(chunks.size() >= 6);
  // A slice's callers are stored after its leaves, and are no chunk without them.
  for (std::size_t at = 0; at < chunks.size(); ++at) {
    ColumnWriter pair;
    pair.text(chunks[at]);
    const std::string seed = std::string(pair.bytes()) + (at == 0 ? "" : chunks[at - 1]);
    ADD_SEED(stored_chunk, seed);
  }
}

TEST_CASE("archives") {
  NEEDS_PROGRAM("zstd");
  const TempDir work;
  write_session(work / "session");
  ADD_SEED(archive, output_of("oparchive --session-dir=session -o a.tar.zst && zstd -dc a.tar.zst",
                              work.path()));
  // Far smaller, so that mutations fall on headers.
  work.write("tree/var/lib/oprofile/samples/current/file", "content");
  for (const char* format : {"pax", "gnu"}) {
    ADD_SEED(archive, output_of(fmt::format("ln -f var/lib/oprofile/samples/current/file {} && "
                                            "tar -c -b 1 -H {} $(find * -type f)",
                                            std::string(120, 'x'), format),
                                work / "tree"));
  }
}

TEST_CASE("other tools' results") {
  ADD_SEED(results, read_file(source_path("tests/fixtures/go-heap.pb")));
  for (const char* text :
       {"version: 1\npositions: instr line\nevents: Ir D1mr X\nob=(1) /a\nfl=(1) a.c\nfn=(1) main\n"
        "0x10 3 5 1\ncfn=(2) f'main\ncalls=2 +8 9\n* +1 7 0 1\nfn=(3) g\ncfn=(2)\ncalls=1 0 0\n1 1 "
        "2\n"
        "fn=(2)\nfi=(2) b.h\n+8 -1 9 0 1\ncfn=(1)\ncalls=1 0 0\n* * 1\ntotals: 14 1 1\n",
        "cmd: a\ntime_unit: i\nsnapshot=0\nmem_heap_B=9\nheap_tree=peak\nn2: 9 (heap)\n"
        " n1: 8 0x1: f (a.c:2)\n  n0: 8 0x2: main (in /a)\n n0: 1 in 1 place, below (1%)\n",
        R"({"gcc_version":"12","files":[{"file":"a.c","functions":[{"name":"f","start_line":1}],)"
        R"("lines":[{"count":2,"line_number":1,"function_name":"f"}]}]})",
        "TN:\nSF:a.c\nFN:1,2,f\nFNL:0,3\nFNA:0,1,g\nDA:1,5\nDA:3,0\nend_of_record\n",
        "[truncated];main;read_[k] 3\nmain;f_[j] 4\n",
        "<v><pid>1</pid><error><unique>0x1</unique><kind>K</kind><xwhat><text>8 are lost</text>"
        "<leakedbytes>8</leakedbytes></xwhat><stack><frame><fn>f</fn><line>1</line></frame></stack>"
        "<auxwhat>a</auxwhat><b><stack/></b></error><errorcounts><pair/></errorcounts></v>"}) {
    ADD_SEED(results, text);
  }
  // Its header, a histogram of one bin, and a call. Only its program is missing.
  const std::string gmon = "gmon\1" + std::string(32, '\0') +
                           std::string("\1\0\0\0d\0\0\0seconds", 15) + std::string(11, '\0') +
                           "\1" + std::string(20, '\2');
  CHECK_THROWS_WITH(fuzz::results(bytes_of(gmon)), Catch::Contains("is not the program"));
  add_seed(
      "results", [](Bytes) {}, gmon);
}

TEST_CASE("specifications") {
  for (const char* words :
       {"image:/bin/a*,b\nlib-image-exclude:libc*\nevent:TIMER\ncount:1000\nunit-mask:0x1",
        "archive:a.tar.zst\nsession:current\ncpu:0,1\ntgid:1\ntid:2\ntree:3\ncomm:a\ncgroup:/b",
        "since:2026-12-25T12:00:00Z\nuntil:2026-12-26 08:30", "since:@1798200000.5\nuntil:03:05",
        "host:alpha\n{\nsince:2h\nuntil:1h\n}\n{\nsince:1h\n}"}) {
    ADD_SEED(specification, words);
  }
}

}  // namespace
}  // namespace oprof::test
