#include "libop/base/files.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <future>

#include "daemon/binaries/file_finder.h"
#include "daemon/code/work_queue.h"
#include "libop/image/symbol_table.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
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

std::string unpacked(const std::string& copy) { return output_of("zstdcat " + quote(copy)); }

TEST_CASE("the clock of files lags no more than is allowed for") {
  const auto file_clock = [] {
    timespec time{};
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    return wall_time_of(time);
  };
  std::vector<Nanoseconds> lags;  // Each as it was just before a tick.
  while (lags.size() < 21) {
    const WallTime coarse = file_clock();
    WallTime last = coarse;
    for (WallTime now = coarse; file_clock() == coarse; now = wall_now()) last = now;
    lags.push_back(last - coarse);
  }
  // A host may hold the ticking CPU up now and then.
  std::ranges::sort(lags);
  CHECK(lags[lags.size() / 2] <= file_time_lag());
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
  NEEDS_PROGRAM("zstdcat");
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
  copy += ".zst";
  CHECK(unpacked(copy) == read_file(sampled.path));
  struct stat status {};
  REQUIRE(stat(copy.c_str(), &status) == 0);
  CHECK((status.st_mode & 0777 & ~(mode & 0644)) == 0);
}

// Samples the plugin once, waits for its copy, and gives what was logged.
std::string keep(const Plugin& plugin, ImageSettings settings) {
  std::string log;
  settings.log = [&](const std::string& line) { log += line; };
  let_file_clock_tick();
  {
    Observer observer(std::move(settings));
    observer.map(Observer::record_of(plugin.path, kLoadAddress));
    observer.locate(plugin.address);
  }
  return log;
}

std::string sha256sum(const std::string& path) {
  return output_of("sha256sum <" + quote(path)).substr(0, 64);
}

TEST_CASE("an image has its file's SHA-256 and owner") {
  const TempDir directory;
  const Plugin plugin(directory, "first");
  const uid_t owner = geteuid() == 0 ? 4321 : geteuid();
  REQUIRE(chown(plugin.path.c_str(), owner, getegid()) == 0);
  let_file_clock_tick();
  Observer observer;
  observer.map(Observer::record_of(plugin.path, kLoadAddress));
  const Image& image = observer.image_of(observer.locate(plugin.address));
  CHECK(image.content_id == sha256sum(plugin.path));
  CHECK(image.owner_uid == owner);
}

TEST_CASE("what has a copy's name is neither trusted nor touched") {
  NEEDS_PROGRAM("zstdcat");
  const TempDir directory;
  const Plugin plugin(directory, "first");
  const Plugin other(directory, "other");
  keep(other, {.keep_directory = directory / "others"});
  const std::string id = sha256sum(plugin.path);
  const std::string plant =
      GENERATE("echo mine >$P", "zstd <first >$P", "cp others/* $P", "ln -s ../first $P",
               "ln -s ../absent $P", "mkdir $P", "mkfifo $P");
  INFO(plant);
  output_of("mkdir images; P=images/" + id + ".zst; " + plant, directory.path());
  const std::string look = "stat -c '%n %F %i %s %a %y' first images/" + id + ".zst; ls";
  const std::string before = output_of(look, directory.path());
  CHECK(keep(plugin, {.keep_directory = directory / "images"}).empty());
  CHECK(output_of(look, directory.path()) == before);
  CHECK(list_directory(directory / "images") == std::vector{id + ".1.zst", id + ".zst"});
  CHECK(unpacked(directory / "images/" + id + ".1.zst") == read_file(plugin.path));
}

TEST_CASE("a copy that a kill has cut short is completed") {
  NEEDS_PROGRAM("zstdcat");
  const TempDir directory;
  const Plugin plugin(directory, "first");
  output_of("seq 100000 >>first", directory.path());
  const std::string copy = directory / "images/" + sha256sum(plugin.path) + ".zst";
  keep(plugin, {.keep_directory = directory / "images"});
  output_of("truncate -s -100 " + quote(copy));
  CHECK(keep(plugin, {.keep_directory = directory / "images"}).empty());
  CHECK(list_directory(directory / "images").size() == 1);
  CHECK(unpacked(copy) == read_file(plugin.path));
}

TEST_CASE("a binary that is not kept is named, with the cause") {
  const TempDir directory;
  const Plugin plugin(directory, "first");
  output_of("mkdir elsewhere; ln -s elsewhere link", directory.path());
  CHECK_THAT(keep(plugin, {.keep_directory = directory / "link"}),
             Catch::Contains(plugin.path + " was not kept") && Catch::Contains("is a link"));
  CHECK(list_directory(directory / "elsewhere").empty());
  CHECK_THAT(keep(plugin, {.keep_directory = directory / "images", .keep_limit = 100}),
             Catch::Contains(plugin.path + " was not kept") && Catch::Contains("--max-size"));
}

TEST_CASE("binaries are kept beside more than 1 GiB of others") {
  const TempDir directory;
  const Plugin plugin(directory, "first");
  output_of("mkdir images; truncate -s 3G images/" + std::string(64, 'a'), directory.path());
  CHECK(keep(plugin, {.keep_directory = directory / "images"}).empty());
  CHECK(path_exists(directory / "images/" + sha256sum(plugin.path) + ".zst"));
}

TEST_CASE("a copy becomes private with its original") {
  const TempDir directory;
  const Plugin plugin(directory, "first");
  const std::string copy = directory / "images/" + sha256sum(plugin.path) + ".zst";
  keep(plugin, {.keep_directory = directory / "images"});
  output_of("chmod 644 " + quote(copy));
  output_of(GENERATE("chmod 750 first", "chmod 700 ."), directory.path());
  CHECK(keep(plugin, {.keep_directory = directory / "images"}).empty());
  CHECK(output_of("stat -c %a " + quote(copy)) == "600\n");
}

TEST_CASE("libraries inside another file have their own names and copies") {
  NEEDS_PROGRAM("zstdcat");
  const TempDir directory;
  const Plugin first(directory, "first");
  const Plugin other(directory, "other");
  const bool zipped = GENERATE(true, false);
  constexpr std::size_t kStep = 1 << 18;
  std::string bundle = zipped ? "PK\3\4" : read_file(Plugin(directory, "host").path);
  for (const Plugin* plugin : {&first, &other}) {
    std::string header("PK\3\4", 4);
    header.resize(26);
    header += std::string("\5\0\0\0", 4).append(base_name(plugin->path));
    bundle.resize((bundle.size() / kStep + 1) * kStep);
    if (zipped) bundle.replace(bundle.size() - header.size(), header.size(), header);
    bundle += read_file(plugin->path);
  }
  const std::string path = directory.write("bundle", bundle + "trailer");
  let_file_clock_tick();
  {
    Observer observer({.keep_directory = directory / "images"});
    observer.map(Observer::record_of(path, kLoadAddress));
    CHECK(observer.name_of(observer.locate(first.address + kStep)) == "first");
    const Location location = observer.locate(other.address + 2 * kStep);
    CHECK(observer.name_of(location) == "other");
    CHECK(observer.image_of(location).path == path + (zipped ? "!/other" : "@0x80000"));
    const Location between = observer.locate(kLoadAddress + 2 * kStep - 100);
    CHECK(observer.name_of(between).empty());
    CHECK(observer.image_of(between).path == path);
  }
  for (const Plugin* plugin : {&first, &other}) {
    CHECK(unpacked(directory / "images/" + sha256sum(plugin->path) + ".zst") ==
          read_file(plugin->path));
  }
}

TEST_CASE("few descriptors cost no names, and a lack of them is told and got over") {
  NEEDS_PLAIN_BUILD();  // UBSan needs descriptors of its own.
  const TempDir directory;
  const Plugin plugin(directory, "first");
  output_of("for i in $(seq 40); do cp first $i; done", directory.path());
  let_file_clock_tick();
  const rlim_t spare = GENERATE(0, 8);
  Observer observer;
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit low{static_cast<rlim_t>(UniqueFd(dup(0)).get()) + spare, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &low);
  std::vector<Location> locations(40);
  for (std::uint64_t index = 0; index < locations.size(); ++index) {
    const std::string path = directory / std::to_string(index + 1);
    observer.map(Observer::record_of(path, kLoadAddress + (index << 20)));
    locations[index] = observer.locate(plugin.address + (index << 20));
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  for (const Location& location : locations) {
    CHECK(observer.image_of(location).fault ==
          (spare == 0 ? ImageFault::kNoDescriptors : ImageFault::kNone));
  }
  CHECK(eventually([&] { return observer.name_of(observer.locate(plugin.address)) == "first"; }));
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
