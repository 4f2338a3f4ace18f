// Recordings that the installed perf cannot make, written out word by word.
#include <fmt/format.h>
#include <linux/perf_event.h>

#include "libop/base/readers.h"
#include "libop/base/text.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

constexpr std::uint64_t kPid = 7ULL << 32 | 7;
constexpr std::uint64_t kUserFrames = PERF_CONTEXT_USER;
constexpr std::uint64_t kLateTime = ~0ULL << 32;  // Where perf puts its sums of off-CPU time.

std::string words(std::initializer_list<std::uint64_t> values) {
  return std::string(text_of(std::as_bytes(std::span(values))));
}

std::string padded(std::string text) {
  text.resize(text.size() / 8 * 8 + 8);
  return text;
}

std::string perf_record(std::uint64_t type, std::uint64_t misc, const std::string& body) {
  return words({type | misc << 32 | (body.size() + 8) << 48}) + body;
}

// One process, pid 7. Event N has the id 100 + N.
class MadeRecording {
 public:
  MadeRecording() { add_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES); }

  perf_event_attr& add_event(std::uint32_t type, std::uint64_t config, std::uint64_t fields = 0) {
    perf_event_attr& attr = attrs.emplace_back();
    attr.type = type;
    attr.config = config;
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | fields;
    attr.sample_id_all = attr.comm_exec = 1;
    return attr;
  }
  // At time 0, it is one that perf made up.
  void other(std::uint64_t type, const std::string& body, std::uint64_t time = 0,
             std::uint64_t misc = 0) {
    records +=
        perf_record(type, misc, attrs[0].sample_id_all ? body + words({kPid, time, 0}) : body);
  }
  void comm(const std::string& name, std::uint64_t time = 0) {
    other(PERF_RECORD_COMM, words({kPid}) + padded(name), time);
  }
  void map(const std::string& path, std::uint64_t start, std::uint64_t time = 0,
           std::uint64_t mode = PERF_RECORD_MISC_USER) {
    other(PERF_RECORD_MMAP, words({kPid, start, 0x10000, 0}) + padded(path), time, mode);
  }
  void sample(std::uint64_t ip, std::uint64_t time, std::uint64_t mode = PERF_RECORD_MISC_USER) {
    records += perf_record(PERF_RECORD_SAMPLE, mode, words({100, ip, kPid, time, 1000}));
  }

  [[nodiscard]] std::string as_file() const {
    std::string table;
    std::string ids;
    for (const perf_event_attr& attr : attrs) {
      table += sized(attr);
      table += words({104 + ids.size(), 8});
      ids += words({100 + ids.size() / 8});
    }
    const std::uint64_t data = 104 + ids.size() + table.size();
    std::uint64_t present = 0;
    std::string sections;
    std::string contents;
    for (const auto& [feature, content] : features) {
      present |= 1ULL << feature;
      sections +=
          words({data + records.size() + 16 * features.size() + contents.size(), content.size()});
      contents += content;
    }
    return "PERFILE2" +
           words({104, attr_size + 16, 104 + ids.size(), table.size(), data, records.size(), 0, 0,
                  present, 0, 0, 0}) +
           ids + table + records + sections + contents;
  }

  [[nodiscard]] std::string as_pipe() const {
    std::string stream = "PERFILE2" + words({16});
    std::uint64_t id = 100;
    for (const perf_event_attr& attr : attrs)
      stream += perf_record(64, 0, sized(attr) + words({id++}));
    for (const auto& [feature, content] : features)
      stream += perf_record(80, 0, words({feature}) + content);
    return stream + records;
  }

  Profile import(const std::string& bytes) const {
    work.write("perf.data", bytes);
    output_of(session.command("opimport", "perf.data"), work.path());
    return load(session.path());
  }

  TempDir work;
  TestSession session;
  std::vector<perf_event_attr> attrs;
  std::size_t attr_size = PERF_ATTR_SIZE_VER5;
  std::map<std::uint64_t, std::string> features;
  std::string records;

 private:
  [[nodiscard]] std::string sized(perf_event_attr attr) const {
    attr.size = attr_size;
    std::string bytes(text_of(std::as_bytes(std::span(&attr, 1))));
    bytes.resize(attr_size);
    return bytes;
  }
};

using Places = std::map<std::string, std::uint64_t>;

// By "EVENT APPLICATION IMAGE".
Places samples_by_place(const Profile& profile) {
  Places places;
  for (const Count& count : profile.counts) {
    places[fmt::format("{} {} {}", profile.events[count.event].name,
                       profile.images[profile.tasks[count.task].application].path,
                       profile.image_at(count.leaf).path)] += count.samples;
  }
  return places;
}

TEST_CASE_METHOD(MadeRecording, "old and new layouts of perf.data give the same profile") {
  attr_size = GENERATE(64, 96, 200);
  attrs[0].sample_id_all = GENERATE(0, 1);
  for (const std::uint64_t feature : {2, 3, 7, 8, 11, 12, 29, 60}) features[feature] = "";
  features[4] =
      "\xff\xff\xff\xff"
      "4.4";
  comm("renamed");
  map("/gone/libc.so.6", 0x10000);
  map("/gone/app", 0x8040000);
  sample(0x8040010, 1000);
  records += perf_record(45, 0, words({1, 2})) + perf_record(99, 0, "odd");
  records += perf_record(71, 0, words({24, 0, 0, 0, 0})) + words({9, 9, 9});  // A processor trace.
  records += perf_record(66, 0, words({8})) + words({9});
  sample(0x10010, 2000);
  records += perf_record(68, 0, "");
  sample(0x8040020, 3000);
  CHECK(samples_by_place(import(GENERATE(true, false) ? as_file() : as_pipe())) ==
        Places{{"cycles /gone/app /gone/app", 2}, {"cycles /gone/app /gone/libc.so.6", 1}});
}

TEST_CASE_METHOD(MadeRecording, "an exec is seen where the kernel did not yet mark it") {
  attrs[0].comm_exec = 0;
  comm("sh");
  map("/gone/sh", 0x400000);
  sample(0x400010, 1000);
  comm("worker", 1500);
  map("/gone/libm.so", 0x10000, 1600);
  sample(0x400010, 1700);
  comm("script", 2000);
  map("/gone/perl", 0x500000, 2100);
  sample(0x500010, 3000);
  CHECK(samples_by_place(import(as_file())) ==
        Places{{"cycles /gone/sh /gone/sh", 2}, {"cycles /gone/perl /gone/perl", 1}});
}

TEST_CASE_METHOD(MadeRecording, "a guest's samples and mappings are not taken for the host's") {
  map("/gone/qemu", 0x400000);
  map("/guest/app", 0x400000, 500, PERF_RECORD_MISC_GUEST_USER);
  sample(0x400010, 1000);
  sample(0x400010, 2000, PERF_RECORD_MISC_GUEST_USER);
  sample(0x400010, 3000, PERF_RECORD_MISC_GUEST_KERNEL);
  sample(0x400010, 4000, PERF_RECORD_MISC_HYPERVISOR);
  CHECK(samples_by_place(import(as_file())) == Places{{"cycles /gone/qemu /gone/qemu", 1},
                                                      {"cycles /gone/qemu [guest user]", 1},
                                                      {"cycles /gone/qemu [guest kernel]", 1},
                                                      {"cycles /gone/qemu [hypervisor]", 1}});
}

TEST_CASE_METHOD(MadeRecording, "events without names are told apart") {
  add_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
  add_event(PERF_TYPE_TRACEPOINT, 316);
  features[1] = "name: sched_switch\nID: 316\nformat:\n";
  map("/a", 0x1000);
  for (const std::uint64_t id : {100, 101, 102}) {
    records +=
        perf_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, words({id, 0x1000, kPid, id, 1}));
  }
  CHECK(samples_by_place(import(as_file())) ==
        Places{{"cycles /a /a", 1}, {"cycles#2 /a /a", 1}, {"sched_switch /a /a", 1}});
}

TEST_CASE_METHOD(MadeRecording, "a loss that perf notes twice counts once") {
  attrs[0].read_format = 1U << 4;  // PERF_FORMAT_LOST
  sample(0x1000, 1000);
  other(PERF_RECORD_LOST, words({100, 30}), 1500);
  other(PERF_RECORD_LOST_SAMPLES, words({2}), 1600);  // The hardware's own.
  sample(0x1000, 2000);
  other(PERF_RECORD_LOST_SAMPLES, words({35}));                // The 30, and 5 that came last.
  other(PERF_RECORD_LOST_SAMPLES, words({900}), 0, 1U << 15);  // Not wanted by a filter.
  CHECK(import(as_file()).losses == std::vector<Loss>{{LossCause::kRingFull, 37}});
}

TEST_CASE_METHOD(MadeRecording, "off-CPU time is imported as waits, with their stacks") {
  const std::string build_id = "0123456789abcdef";
  const std::string program = build_workload(
      work, "stacks.c", "-O1 -no-pie -Wl,--build-id=0x" + to_hex(bytes_of(build_id)));
  const auto address = [&](const char* function) {
    return std::stoull(output_of(fmt::format("nm {} | grep -w {}", program, function)), nullptr,
                       16) +
           1;
  };
  const bool in_raw_data = GENERATE(false, true);
  add_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT,
            in_raw_data ? PERF_SAMPLE_RAW : PERF_SAMPLE_CALLCHAIN);
  const std::string chain = words({3, kUserFrames, address("spin"), address("main")});
  const auto wait = [&](std::uint64_t time, std::uint64_t length) {
    const std::string raw =
        words({60}).substr(0, 4) + words({kPid, length}) + chain + std::string(12, '\0');
    records += perf_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                           in_raw_data ? words({101, 0, 0, time, 1}) + raw
                                       : words({101, address("spin"), kPid, time, length}) + chain);
  };
  records += perf_record(78, 0, words({2, 101}) + padded("offcpu-time"));
  records += perf_record(67, PERF_RECORD_MISC_USER,
                         std::string(4, '\xff') + build_id + std::string(8, '\0') + program + '\0');
  const std::uint64_t start = std::stoull(
      output_of("readelf -lW " + program + " | awk '/LOAD/ {print $3; exit}'"), nullptr, 16);
  map(program, start);
  sample(address("main"), kSecond);
  wait(2 * kSecond, 600 * kMillisecond);
  other(PERF_RECORD_EXIT, words({kPid, kPid, 0}), 3 * kSecond);
  records += perf_record(68, 0, "");
  records += perf_record(PERF_RECORD_SAMPLE, 0, words({100, 0, 9ULL << 32 | 9, 9 * kSecond, 1}));
  wait(kLateTime, 900 * kMillisecond);

  const Profile profile = import(as_pipe());
  std::uint64_t waited = 0;
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind == EventKind::kOffCpu) waited += count.weight;
  }
  CHECK(waited == 1500 * kMillisecond);
  CHECK_THAT(session.report("--format=folded event:OFF_CPU"),
             Catch::Contains("main;spin") && Catch::Contains("[blocked] 1500000000"));
}

TEST_CASE_METHOD(MadeRecording, "a record that cannot be decoded costs only itself") {
  sample(0x1000, 1000);
  records += perf_record(PERF_RECORD_SAMPLE, 0, words({100}));
  sample(0x1000, 2000);
  work.write("perf.data", as_file());
  CHECK(run(session.command("opimport", "perf.data"), work.path()).status == 4);
  const Profile profile = load(session.path());
  CHECK(samples_by_place(profile).begin()->second == 2);
  CHECK(profile.losses == std::vector<Loss>{{LossCause::kMalformed, 1}});
}

TEST_CASE_METHOD(MadeRecording, "an import is open to no more users than its source") {
  sample(0x1000, 1000);
  work.write("open.data", as_file());
  records.clear();
  sample(0x1000, 2000);
  work.write("secret.data", as_file());
  const auto open_segments = [&](const std::string& command) {
    return output_of("umask 022; " + command + "; find s -name '*.db' -perm /077 | wc -l",
                     work.path());
  };
  output_of("chmod 755 .; chmod 644 open.data; chmod 600 secret.data", work.path());
  SKIP_UNLESS(readers_of(work / "open.data") == Readers::kAnyone, "$TMPDIR is private");
  CHECK(open_segments("opimport --session-dir=s open.data") == "1\n");
  CHECK(open_segments("opimport --session-dir=s secret.data") == "1\n");
  CHECK(open_segments("mv s both; opimport --session-dir=s both") == "0\n");
  CHECK(open_segments(
            "rm -r s; oparchive --session-dir=both -o a.tar.zst; chmod 600 a.tar.zst; opimport "
            "--session-dir=s a.tar.zst") == "0\n");
  CHECK(open_segments("rm -r s; cat open.data | opimport --session-dir=s -") == "0\n");
}

TEST_CASE_METHOD(MadeRecording, "under sudo, a new session is the caller's") {
  NEEDS_ROOT();
  sample(0x1000, 1000);
  work.write("perf.data", as_file());
  CHECK(output_of(
            "SUDO_UID=4321 SUDO_GID=4321 opimport --session-dir=s perf.data; find s/* ! -uid 4321",
            work.path())
            .empty());
}

TEST_CASE_METHOD(MadeRecording, "opimport leaves a user's own folders alone") {
  sample(0x1000, 1000);
  work.write("perf.data", as_file());
  work.write("images/logo.png", "mine");
  const Outcome outcome = run("opimport --session-dir=. perf.data", work.path());
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Catch::Contains("not made by oprof"));
  CHECK(output_of("find . -mindepth 1 | sort", work.path()) ==
        "./images\n./images/logo.png\n./perf.data\n");
}

}  // namespace
}  // namespace oprof::test
