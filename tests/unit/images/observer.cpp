#include "tests/unit/images/observer.h"

#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof::test {

MapRecord Observer::record_of(const std::string& path, std::uint64_t start) {
  constexpr std::uint32_t kNoSuchProcess = 0x7ffffff0;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw os_error(path);
  return {.time = monotonic_now(),
          .pid = kNoSuchProcess,
          .start = start,
          .length = static_cast<std::uint64_t>(status.st_size),
          .device_major = major(status.st_dev),
          .device_minor = minor(status.st_dev),
          .inode = status.st_ino,
          .path = path};
}

void Observer::map(const MapRecord& record) {
  space.map(registry.notice(record));
  registry.dispatch();
}

void Observer::map_as_in_proc(pid_t pid) {
  const std::string maps = read_file("/proc/" + std::to_string(pid) + "/maps");
  const auto hex = [](std::string_view text) { return parse_unsigned(text, 16).value_or(0); };
  for (const std::string_view line : split(maps, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() < 6 || words[1][2] != 'x') continue;
    const std::vector<std::string_view> range = split(words[0], '-');
    const std::vector<std::string_view> device = split(words[3], ':');
    map({.pid = static_cast<std::uint32_t>(pid),
         .start = hex(range[0]),
         .length = hex(range[1]) - hex(range[0]),
         .file_offset = hex(words[2]),
         .device_major = static_cast<std::uint32_t>(hex(device[0])),
         .device_minor = static_cast<std::uint32_t>(hex(device[1])),
         .inode = parse_unsigned(words[4]).value_or(0),
         .path = line.substr(words[5].data() - line.data())});
  }
}

Frames Observer::resolve(const RawSample& sample) {
  Unwinding unwinding{&sample, &space};
  for (unwinder.unwind({&unwinding, 1}); !unwinding.ready; unwinder.unwind({&unwinding, 1})) {
    pollfd ready{registry.ready_fd(), POLLIN, 0};
    poll(&ready, 1, 100);
    registry.clear_ready();
    registry.dispatch();
  }
  return unwinding.frames;
}

Location Observer::locate(std::uint64_t address) {
  const Frames frames = resolve({.ip = address});
  InternedSample interned;
  interner.intern(std::array{&frames}, stream, {&interned, 1});
  interner.name_locations(stream);
  registry.forget_unused();
  names.append(stream.take_growth());
  return names.locations[interned.leaf];
}

}  // namespace oprof::test
