#include "control/operf/heap_option.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "control/command/preload.h"
#include "libop/base/console.h"
#include "libop/base/descriptors.h"
#include "libop/base/own_library.h"
#include "libop/base/text.h"
#include "libop/image/elf_file.h"
#include "libopheap/protocol.h"

namespace oprof {
namespace {

std::uint64_t parse_heap_interval(const std::string& value) {
  const std::optional<std::uint64_t> bytes = parse_size(value);
  if (!bytes || *bytes == 0 || *bytes > kLargestHeapInterval) {
    throw Error("--heap: \"" + value + "\" is not a number of bytes from 1 to 1G",
                "give the mean distance between samples, as 64K, or 1 for every allocation");
  }
  return *bytes;
}

// For a script, its interpreter.
std::string executed_file(const std::string& command) {
  constexpr std::size_t kLongestFirstLine = 256;
  std::string path = find_program(command).value_or("");
  const std::string start = read_at(open_regular_file(path).get(), 0, kLongestFirstLine);
  if (!start.starts_with("#!")) return path;
  const auto words = split_words(split(start, '\n').front().substr(2));
  return words.empty() ? path : std::string(words.front());
}

// Empty unless it would run with more rights than we have.
std::string gained_rights(const std::string& path) {
  struct stat file {};
  struct statvfs system {};
  if (::stat(path.c_str(), &file) != 0 || ::statvfs(path.c_str(), &system) != 0 ||
      (system.f_flag & ST_NOSUID) != 0) {
    return "";
  }
  if ((file.st_mode & S_ISUID) != 0 && file.st_uid != ::getuid()) return "is setuid";
  if ((file.st_mode & S_ISGID) != 0 && file.st_gid != ::getgid()) return "is setgid";
  const bool has_capabilities = ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
  return has_capabilities && ::getuid() != 0 ? "has file capabilities" : "";
}

// False if even to try would disturb it.
bool check_preloading(const std::string& command) {
  const std::string path = executed_file(command);
  const auto explain = [&](std::string_view cause, std::string_view fix) {
    warn(fmt::format("{} will have no heap profile: it {}; {}", path, cause, fix));
  };
  const std::optional<ElfFile> program = ElfFile::try_open(path);
  if (const std::string rights = gained_rights(path); !rights.empty()) {
    explain(rights + ", so the loader ignores LD_PRELOAD", "profile a plain copy of it");
  } else if (program && program->machine() != ElfFile::open(own_library(kHeapLibrary)).machine()) {
    explain("is for another architecture than libopheap.so", "build it for this machine's own");
    return false;
  } else if (program && program->segment_of_type(PT_INTERP) == nullptr &&
             !program->dynamic_value(DT_SONAME)) {  // The loader itself has one.
    explain("is statically linked, so it cannot load libopheap.so", "link it dynamically");
  }
  return true;
}

void require_heap_library(pid_t pid) {
  const std::optional<std::string> maps = try_read_file(fmt::format("/proc/{}/maps", pid));
  if (!maps || maps->find(kHeapLibrary) != std::string::npos) return;
  throw Error(
      fmt::format("the process {} has not loaded libopheap.so, so it has no heap profile", pid),
      "start it with LD_PRELOAD=" + own_library(kHeapLibrary));
}

}  // namespace

HeapOption::HeapOption(CommandLine& line) {
  line.optional_value("heap", 0, "BYTES",
                      "who allocates, and what stays live: a sample every 512K, or 1 for all",
                      [this](const std::string& value) {
                        is_chosen_ = true;
                        if (!value.empty()) interval_ = parse_heap_interval(value);
                      });
}

void HeapOption::apply_to(RunRequest& request) const {
  request.heap.is_asked_for = true;
  if (request.pid || request.system_wide) {
    if (interval_) {
      throw Error("--heap=BYTES is for a command: a running process has chosen its own",
                  fmt::format("use plain --heap, and start the process with {}={}",
                              kHeapBytesVariable, *interval_));
    }
    if (request.pid) require_heap_library(*request.pid);
    request.heap.sockets = {kCommonHeapSocket};
    return;
  }
  request.heap.sockets = {fmt::format("{}-{}", kCommonHeapSocket, random_hex(8))};
  request.heap.interval = interval_.value_or(kDefaultHeapInterval);
  if (!check_preloading(request.command.front())) return;
  request.environment = {preload_variable(kHeapLibrary, Preload::kFirst),
                         fmt::format("{}={}", kHeapSocketVariable, request.heap.sockets.front()),
                         fmt::format("{}={}", kHeapBytesVariable, request.heap.interval)};
}

}  // namespace oprof
