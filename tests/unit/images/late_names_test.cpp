#include <fmt/format.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include <array>

#include "daemon/binaries/mapped_code.h"
#include "libop/base/files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/images/observer.h"

namespace oprof::test {
namespace {

TEST_CASE("a sample that awaits its JIT map keeps its frames, and needs its stack no more") {
  constexpr std::uint64_t kCode = 0x10000;
  const auto pid = static_cast<std::uint32_t>(getpid());
  Observer observer;
  observer.space.map(
      observer.registry.notice(MapRecord{.pid = pid, .start = kCode, .length = 4096, .path = ""}));
  REQUIRE(eventually([&] { return observer.space.find(kCode)->code->findings() != nullptr; }));
  const std::string map = fmt::format("/tmp/perf-{}.map", pid);
  write_file(map, "10000 100 callee\n10100 100 caller\n", 0600);

  const std::array<std::uint64_t, 3> chain = {PERF_CONTEXT_USER, kCode + 8, kCode + 0x108};
  RawSample sample{
      .time = monotonic_now(), .pid = pid, .ip = chain[1], .stack_depth = 8, .callchain = chain};
  Unwinding unwinding{&sample, &observer.space};
  observer.unwinder.unwind({&unwinding, 1});
  CHECK(unwinding.awaits_names);
  sample.callchain = {};
  CHECK(eventually([&] {
    if (!unwinding.ready) observer.unwinder.unwind({&unwinding, 1});
    return unwinding.ready;
  }));
  remove_tree(map);

  const Frames& stack = unwinding.frames;
  REQUIRE(stack.frames.size() == 2);
  const auto name_of = [&](const Frame& frame) {
    const FrameName& name = stack.names.at(frame.name);
    return name.function ? name.function->code.name : "";
  };
  CHECK(name_of(stack.frames[0]) == "callee");
  CHECK(name_of(stack.frames[1]) == "caller");
}

}  // namespace
}  // namespace oprof::test
