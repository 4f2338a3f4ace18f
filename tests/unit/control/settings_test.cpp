#include <rapidcheck.h>

#include "daemon/settings/daemonrc.h"
#include "daemon/settings/sampling_plan.h"
#include "daemon/settings/setting_options.h"
#include "daemon/settings/values.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/session/directory.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {
namespace {

Settings from_daemonrc(std::string_view text) { return parse_daemonrc(text, "daemonrc", {}); }

Settings from_options(std::vector<const char*> words, const Settings& stored = {}) {
  CommandLine line({.name = "opcontrol"});
  SettingOptions options(line);
  options.add_events("event", 'e');
  options.add_stack_depth("callgraph", 'c');
  options.add_image_filter('i');
  options.add_sampling_options();
  words.insert(words.begin(), "opcontrol");
  line.parse(static_cast<int>(words.size()), words.data());
  return options.applied_to(stored);
}

TEST_CASE("any settings come back from daemonrc as they were stored") {
  const auto name = rc::gen::map(
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab ,:'\"$#=\\*"))),
      [](const std::string& middle) { return "/" + middle + "z"; });
  CHECK(rc::check([&](bool flag, std::uint8_t number) {
    const Settings settings{.events = *rc::gen::container<std::vector<std::string>>(name),
                            .callgraph = flag ? std::optional<std::uint32_t>(number) : std::nullopt,
                            .separation = {.library = flag, .cpu = !flag},
                            .image_filter = *rc::gen::container<std::vector<std::string>>(name),
                            .vmlinux = *name,
                            .idle = flag,
                            .command_lines = !flag,
                            .max_size = flag ? std::nullopt : std::optional(65536 + 512 * number),
                            .max_age = (number + 1) * 30 * kSecond,
                            .max_overhead = number / 10.0,
                            .buffer_size = number};
    RC_ASSERT(from_daemonrc(format_daemonrc(settings)) == settings);
  }));
}

TEST_CASE("a daemonrc that OProfile wrote, or a person edited, is understood") {
  const Settings settings = from_daemonrc(
      "\xef\xbb\xbfSESSION_DIR=/var/lib/oprofile\r\n"
      "CHOSEN_EVENTS_1=page-faults\r\nCHOSEN_EVENTS_0=CPU_CLK_UNHALTED:100000:0:1:1\r\n"
      "NR_CHOSEN=2\r\nSEPARATE_LIB=1\r\nVMLINUX=none\r\nIMAGE_FILTER=\r\nCPU_BUF_SIZE=0\r\n"
      "KERNEL_RANGE=c0100000,c0300000\r\nXENIMAGE=none\r\n\r\n# Ours:\r\n"
      "export max_size = \"1.5 GB\"\r\nMAX_AGE='2w'  # a fortnight\r\nIDLE=Yes\r\nCALLGRAPH=16");
  CHECK(settings == Settings{.events = {"CPU_CLK_UNHALTED:100000:0:1:1", "page-faults"},
                             .callgraph = 16,
                             .separation = {.library = true},
                             .idle = true,
                             .max_size = 1536 << 20,
                             .max_age = 14 * kDay});
}

TEST_CASE("a bad daemonrc line is named, with its number") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"IDLE=1\nCALGRAPH=3", "daemonrc:2: CALGRAPH: there is no such setting"},
      {"CALLGRAPH=5000", "daemonrc:1: CALLGRAPH: \"5000\" is not a stack depth"},
      {"SEPARATE_CPU=2", "daemonrc:1: SEPARATE_CPU: \"2\" is not on or off"},
      {"MAX_AGE=30", "is not an age with a unit"},
      {"MAX_AGE=6M", "\"6M\" could be minutes or months"},
      {"MAX_SIZE=500", "is not a size of 64K or more"},
      {"MAX_OVERHEAD=1,5", "is not a percentage"},
      {"CHOSEN_EVENTS_0=TIMER\nNR_CHOSEN=2", "NR_CHOSEN is 2"},
  }));
  CHECK_THROWS_WITH(from_daemonrc(text), Catch::Contains(message));
}

TEST_CASE("storing a setting changes its line of daemonrc, and no other") {
  const TempDir session;
  const auto edited = [&](const std::string& text, const std::vector<const char*>& options) {
    session.write("daemonrc", text);
    return edit_daemonrc(session.path(), from_options(options, load_settings(session.path())));
  };
  CHECK(edited("# Ours\n\nMAX_AGE='2w'\nexport CALLGRAPH=4  # cheap\nXENIMAGE=none",
               {"-c", "8", "--idle"}) ==
        "# Ours\n\nMAX_AGE='2w'\nexport CALLGRAPH=8  # cheap\nXENIMAGE=none\nIDLE=1\n");
  CHECK(edited("\xef\xbb\xbf"
               "CALLGRAPH=4 # why\r\nCALLGRAPH=5\r\n",
               {"-c", "default", "--idle"}) == "\xef\xbb\xbf# why\r\nIDLE=1\r\n");
  CHECK(edited("CHOSEN_EVENTS_0=cs # one\nCHOSEN_EVENTS_5=faults\nNR_CHOSEN=2\n",
               {"-e", "TIMER"}) == "CHOSEN_EVENTS_0=TIMER # one\nNR_CHOSEN=1\n");
}

TEST_CASE("settings take none, a home directory, and months") {
  CHECK(from_daemonrc("IMAGE_FILTER=none\nVMLINUX=None") == Settings{});
  CHECK(from_options({"--image=NONE"}, {.image_filter = {"/bin/sh"}}) == Settings{});
  const std::string home = expand_home("~");
  CHECK(from_daemonrc("VMLINUX=~/vmlinux\nIMAGE_FILTER=/a,~/b") ==
        Settings{.image_filter = {"/a", home + "/b"}, .vmlinux = home + "/vmlinux"});
  CHECK(parse_max_age("6mo") == 180 * kDay);
  CHECK(parse_max_age("1H30M") == 90 * kMinute);
}

TEST_CASE("the collector gets half of --max-size for binaries, and real paths to filter by") {
  const SamplingPlan plan =
      plan_sampling(from_daemonrc("CHOSEN_EVENTS_0=TIMER\nMAX_SIZE=20G\nIMAGE_FILTER=sh,/no/such"));
  CHECK(plan.sampling.keep_limit == std::uint64_t{10} << 30);
  CHECK(plan.sampling.image_filter.at(0) == real_path(find_program("sh").value()));
  CHECK_THAT(plan.warnings.at(0), Catch::Contains("/no/such, which does not exist"));
}

TEST_CASE("the default event has stacks and named ones have none, unless --callgraph says") {
  CHECK(from_options({}).stack_depth() == kDeepestStack);
  const Settings named = from_options({"-e", "TIMER", "--event=page-faults,major-faults"});
  CHECK(named.events == std::vector<std::string>{"TIMER", "page-faults", "major-faults"});
  CHECK(named.stack_depth() == 0);
  CHECK(from_options({"--callgraph=8"}, named).stack_depth() == 8);
  CHECK(from_options({"--callgraph=0"}).stack_depth() == 0);
  CHECK(from_options({"--event=default"}, named) == Settings{});
  CHECK(from_options({"--event=cs"}, named).events == std::vector<std::string>{"cs"});
}

TEST_CASE("opcontrol --image names files as the kernel will") {
  const TempDir directory;
  const std::string program = directory.write("program", "");
  REQUIRE(::symlink("program", (directory / "link").c_str()) == 0);
  const std::string option = "--image=" + directory / "link" + ",sh,*libz*";
  const Settings filtered = from_options({option.c_str()});
  CHECK(filtered.image_filter ==
        std::vector<std::string>{program, real_path(*find_program("sh")).value(), "*libz*"});
  CHECK(from_options({"--image=all"}, filtered).image_filter.empty());
}

TEST_CASE("kernel separation implies libraries, and the history has its own defaults") {
  CHECK(parse_separation("Kernel,cpu") == Separation{.library = true, .kernel = true, .cpu = true});
  CHECK(parse_separation("none") == Separation{});
  CHECK(default_settings(kHistoryDirectory) ==
        Settings{.command_lines = false, .default_rate_hz = 99});
  CHECK(default_settings(kDefaultSessionDirectory) == Settings{});
}

}  // namespace
}  // namespace oprof::test
