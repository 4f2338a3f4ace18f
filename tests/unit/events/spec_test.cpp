#include "events/spec.h"

#include <rapidcheck.h>

#include "events/cpus.h"
#include "events/resolve.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Words = std::vector<std::string>;

std::string spelled_out(const std::string& text, bool has_count = true) {
  const auto is_tracepoint = [](const std::string& subsystem, const std::string&) {
    return subsystem == "sched" || subsystem == "9p";
  };
  return parse_event_spec(text, {has_count, is_tracepoint}).text(has_count);
}

TEST_CASE("a spec's fields are read in order, and an empty one keeps its place") {
  CHECK(spelled_out("A:500") == "A:500:0:1:1");
  CHECK(spelled_out("A:997hz:any_p:0") == "A:997Hz:any_p:0:1");
  CHECK(spelled_out("A:100000::0:1") == "A:100000:0:0:1");
  CHECK(spelled_out("A:5:0x00:1:0") == "A:5:0:1:0");
  CHECK(unit_mask_number("010") == 8U);
  CHECK(unit_mask_number("0X4f") == 0x4fU);
  CHECK_FALSE(unit_mask_number("09"));
}

TEST_CASE("ocount's specs have no count") {
  CHECK(spelled_out("A:0x41:0:1", false) == "A:0x41:0:1");
  CHECK(spelled_out("A:any_p:0:1", false) == "A:any_p:0:1");
  CHECK(spelled_out("sched:sched_switch:0:1:0", false) == "trace:sched:sched_switch:0:1:0");
  CHECK_THROWS_WITH(spelled_out("A:100000:0:1:1", false), Catch::Contains("Too many fields"));
}

TEST_CASE("perf's modifiers and libpfm4's masks may follow the name") {
  CHECK(spelled_out("cycles:u") == "cycles:0:0:0:1");
  CHECK(spelled_out("cycles:ppk:9000") == "cycles:pp:9000:0:1:0");
  CHECK(spelled_out("skl::A:ONE:TWO:9000") == "skl::A:9000:ONE+TWO:1:1");
}

TEST_CASE("the count is the first field after the whole name") {
  CHECK(spelled_out("sched:sched_switch:10") == "trace:sched:sched_switch:10:0:1:1");
  CHECK(spelled_out("9p:9p_client_req:10") == "trace:9p:9p_client_req:10:0:1:1");
  CHECK(spelled_out("mem:0x1000/8:W:3") == "mem:0x1000/8:w:3:0:1:1");
  CHECK(spelled_out("mem:4096:3") == "mem:4096:rw:3:0:1:1");
  CHECK(spelled_out("uprobe:/app:0x1130:2") == "uprobe:/app:0x1130:2:0:1:1");
  const EventSpec probe = parse_event_spec(R"(UPROBE:/a\:b\,c:ns::Type::~Type:7)");
  CHECK(probe.words == Words{"/a:b,c", "ns::Type::~Type"});
  CHECK(probe.count == 7);
}

TEST_CASE("a probe's labels and filter may stand anywhere after its name") {
  const std::string whole = R"(calls:/app:ns::*:label=arg1+ret:if=arg2=="a\:b":0:0:1:1)";
  CHECK(spelled_out(R"(calls:/app:ns::*:if=arg2=="a\:b":label=arg1:0:label=ret)") == whole);
  CHECK(spelled_out(whole) == whole);
  CHECK(parse_event_spec(whole).name() == R"(calls:/app:ns::*:if=arg2=="a:b")");
  CHECK(spelled_out("usdt:/app:sale:1") == "usdt:/app:*:sale:1:0:1:1");
  CHECK(spelled_out("usdt:/app:shop:sale") == "usdt:/app:shop:sale:0:0:1:1");
}

TEST_CASE("a bad spec says what is wrong with it") {
  const auto [spec, message] = GENERATE(table<const char*, const char*>({
      {"", "has no name"},
      {"A:12x", "Invalid count for event A"},
      {"A:0Hz", "Invalid count for event A"},
      {"A:9223372036854775808", "Invalid count for event A"},
      {"A:1:0xZ", "Invalid unit mask 0xZ for event A"},
      {"A:B:1:2", "two unit masks"},
      {"A:1:0:2", "Invalid kernel field"},
      {"A:1:0:0:0", "both kernel and user"},
      {"A:1:0:1:1:1", "Too many fields"},
      {"uprobe:/app", "incomplete"},
  }));
  CHECK_THROWS_WITH(parse_event_spec(spec), Catch::Contains(message));
}

TEST_CASE("a list is split at commas, but not at escaped ones or within a PMU's terms") {
  CHECK(split_event_list(R"(a, uprobe:/x\,y:f,cpu/event=1,umask=2/:5,mem:8/4,,b)") ==
        Words{"a", R"(uprobe:/x\,y:f)", "cpu/event=1,umask=2/:5", "mem:8/4", "b"});
}

TEST_CASE("any path and symbol survive being written out and read back") {
  const auto word = rc::gen::nonEmpty(
      rc::gen::container<std::string>(rc::gen::elementOf(std::string(":::,\\/a1"))));
  for (int seed = 0; seed < 2000; ++seed) {
    const auto draw = [&](int salt) { return word(rc::Random(2 * seed + salt), 8).value(); };
    const EventSpec spec{.source = EventSource::kUprobe, .words = {draw(0), draw(1)}, .count = 3};
    const Words specs = split_event_list(spec.text() + ",TIMER");
    REQUIRE(specs.size() == 2);
    REQUIRE(parse_event_spec(specs[0]).words == spec.words);
  }
}

TEST_CASE("CPU lists are read and written as the kernel does") {
  CHECK(parse_cpu_list("8,0-2,2\n") == std::vector{0, 1, 2, 8});
  CHECK(format_cpu_list({0, 1, 2, 8, 10, 11}) == "0-2,8,10-11");
  for (const char* bad : {"", "3-1", "1,,2", "a", "1-2-3", "0-99999999"}) {
    CHECK_FALSE(parse_cpu_list(bad));
  }
}

}  // namespace
}  // namespace oprof::test
