#include "libop/base/files.h"

#include <sys/stat.h>

#include <algorithm>
#include <future>

#include "daemon/images/file_finder.h"
#include "daemon/images/work_queue.h"
#include "libop/image/symbol_table.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/images/observer.h"

namespace oprof::test {
namespace {

constexpr std::uint64_t kLoadAddress = 0x7f0000000000;

// A library with one function, at the same place whatever its name.
struct Plugin {
  Plugin(const TempDir& directory, const std::string& function) : path(directory / function) {
    output_of("echo 'int " + function + "(void){return 1;}' | cc -shared -xc - -o " + quote(path));
    const ElfFile file = ElfFile::open(path);
    build_id = file.build_id();
    for (const NamedSymbol& symbol : defined_symbols(file)) {
      if (symbol.name == function)
        address = kLoadAddress + file.offset_of(symbol.address).value_or(0);
    }
  }

  std::string path;
  std::string build_id;
  std::uint64_t address = 0;
};

// A file that was written within a tick of its mapping might have been written after it.
void let_file_clock_tick() {
  const Nanoseconds until = monotonic_now() + 3 * file_time_lag();
  REQUIRE(eventually([&] { return monotonic_now() > until; }));
}

TEST_CASE("a file whose process has gone is named only if it is still the one that ran") {
  const TempDir directory;
  const Plugin first(directory, "first");
  const Plugin other(directory, "other");
  let_file_clock_tick();
  const MapRecord record = Observer::record_of(first.path, kLoadAddress);

  const auto [change, expected] = GENERATE(table<std::string, std::string>({
      {"true", "first"},
      {"rm first", ""},
      {"mv other first", ""},
      {"touch -r first other && cp -p other first", ""},
      {"rm first && cp other first", ""},
      {"rm first && mkfifo first", ""},
  }));
  INFO(change);
  output_of(change, directory.path());
  Observer observer;
  observer.map(record);
  const Location location = observer.locate(first.address);
  CHECK(observer.name_of(location) == expected);
  CHECK(observer.image_of(location).path == first.path);
  CHECK(observer.image_of(location).fault ==
        (expected.empty() ? ImageFault::kGone : ImageFault::kNone));
}

TEST_CASE("a file that is mapped again has the same names only while it is unchanged") {
  const TempDir directory;
  const Plugin first(directory, "first");
  const Plugin other(directory, "other");
  Observer observer;
  const auto name_when_mapped_at = [&](std::uint64_t shift) {
    let_file_clock_tick();
    observer.map(Observer::record_of(first.path, kLoadAddress + shift));
    return observer.name_of(observer.locate(first.address + shift));
  };
  CHECK(name_when_mapped_at(0) == "first");
  CHECK(name_when_mapped_at(1 << 20) == "first");
  output_of("touch -r first other && cp -p other first", directory.path());
  CHECK(name_when_mapped_at(2 << 20) == "other");
  CHECK(observer.name_of(observer.locate(first.address)) == "first");
}

TEST_CASE("a file that is deleted after its last mapping is let go within seconds") {
  const TempDir directory;
  const Plugin plugin(directory, "first");
  const auto is_held = [&] {
    return std::ranges::any_of(list_directory("/proc/self/fd"), [&](const std::string& fd) {
      return read_link("/proc/self/fd/" + fd).value_or("").starts_with(plugin.path);
    });
  };
  let_file_clock_tick();
  Observer observer;
  observer.map(Observer::record_of(plugin.path, kLoadAddress));
  REQUIRE(observer.name_of(observer.locate(plugin.address)) == "first");
  REQUIRE(is_held());
  observer.space = {};
  remove_tree(plugin.path);
  CHECK(eventually(
      [&] {
        observer.registry.dispatch();
        return !is_held();
      },
      10));
}

TEST_CASE("a recording from elsewhere gets names only from a file with its build id") {
  const TempDir directory;
  const Plugin first(directory, "first");
  const Plugin other(directory, "other");
  const bool same = GENERATE(true, false);
  Observer observer({.offline = true});
  observer.map({.pid = 1,
                .start = kLoadAddress,
                .length = 1 << 20,
                .path = first.path,
                .build_id = same ? first.build_id : other.build_id});
  CHECK(observer.name_of(observer.locate(first.address)) == (same ? "first" : ""));
}

TEST_CASE("only sampled binaries are kept, within the limit, and private ones stay private") {
  const TempDir directory;
  const Plugin sampled(directory, "sampled");
  const Plugin unsampled(directory, "unsampled");
  const mode_t mode = GENERATE(0755U, 0700U);
  const std::uint64_t limit = GENERATE(100, 1 << 20);
  chmod(sampled.path.c_str(), mode);
  let_file_clock_tick();

  std::string copy;
  {
    Observer observer({.keep_directory = directory / "images", .keep_limit = limit});
    observer.map(Observer::record_of(sampled.path, kLoadAddress));
    observer.map(Observer::record_of(unsampled.path, kLoadAddress + (1 << 20)));
    copy = directory / "images/" + observer.image_of(observer.locate(sampled.address)).content_id;
  }
  REQUIRE(list_directory(directory / "images").size() == (limit == 100 ? 0 : 1));
  if (limit == 100) return;
  CHECK(read_file(copy) == read_file(sampled.path));
  struct stat status {};
  REQUIRE(stat(copy.c_str(), &status) == 0);
  CHECK((status.st_mode & 0777 & ~(mode & 0444)) == 0);
}

TEST_CASE("a damaged binary costs only its own names") {
  const TempDir directory;
  const Plugin good(directory, "good");
  const std::string whole = read_file(good.path);
  const std::string damaged = directory.write("damaged", whole.substr(0, GENERATE(3, 40, 100)));
  let_file_clock_tick();
  Observer observer;
  observer.map(Observer::record_of(good.path, kLoadAddress));
  observer.map(Observer::record_of(damaged, 0x1000));
  CHECK(observer.image_of(observer.locate(0x1001)).fault == ImageFault::kMalformed);
  CHECK(observer.name_of(observer.locate(good.address)) == "good");
}

TEST_CASE("a job that hangs holds up only those of its own file system, and not for ever") {
  std::promise<void> unhang;
  std::atomic<int> given_up = 0;
  std::atomic<bool> same_ran = false;
  std::atomic<bool> other_ran = false;
  std::atomic<bool> hanging = false;
  WorkQueue queue({.slow = kMillisecond, .hung = 0, .too_late = 200 * kMillisecond});
  const auto hang = [&] {
    hanging = true;
    unhang.get_future().wait();
  };
  queue.post({1, hang, {}});
  REQUIRE(eventually([&] { return hanging.load(); }));
  queue.post({1, [&] { same_ran = true; }, [&] { ++given_up; }});
  queue.post({2, [&] { other_ran = true; }, {}});
  CHECK(eventually([&] {
    queue.supervise();
    return other_ran && given_up == 1;
  }));
  unhang.set_value();
  CHECK(queue.stop(kMinute));
  CHECK_FALSE(same_ran);
}

}  // namespace
}  // namespace oprof::test
