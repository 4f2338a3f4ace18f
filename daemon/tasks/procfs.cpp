#include "daemon/tasks/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestCommandLine = 32 * 1024;
constexpr std::size_t kLongestStatus = 16 * 1024;  // A list of groups comes before the memory.

std::uint64_t number(std::string_view text, int base = 10) {
  return parse_unsigned(text, base).value_or(0);
}

// A short read is the end of these files, which spares a second call for most.
std::string read_start(const std::string& path, std::size_t most) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 2048> buffer;
  while (file && text.size() < most) {
    const std::size_t wanted = std::min(most - text.size(), buffer.size());
    const ssize_t size = read(file.get(), buffer.data(), wanted);
    if (size > 0) text.append(buffer.data(), static_cast<std::size_t>(size));
    if (size != static_cast<ssize_t>(wanted)) break;
  }
  return text;
}

std::vector<std::uint32_t> numbered_entries(const std::string& path) {
  std::vector<std::uint32_t> numbers;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return numbers;
  while (const dirent* entry = readdir(directory)) {
    if (const auto value = parse_unsigned(entry->d_name, 10)) {
      numbers.push_back(static_cast<std::uint32_t>(*value));
    }
  }
  closedir(directory);
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::optional<std::uint64_t> status_number(std::string_view status, std::string_view key) {
  const std::size_t field = status.find(key);
  if (field == std::string_view::npos) return std::nullopt;
  status.remove_prefix(field + key.size());
  std::string_view value = trim(take_until(status, '\n'));
  return parse_unsigned(take_until(value, ' '), 10);
}

// /proc adds the work that a kworker happens to be doing to its name.
std::string steady_comm(std::string_view comm) {
  if (comm.starts_with("kworker/") && !comm.starts_with("kworker/R-")) {
    comm = comm.substr(0, comm.find_first_of("-+"));
  }
  return std::string(comm);
}

}  // namespace

std::vector<MapRecord> parse_maps(std::string_view maps) {
  std::vector<MapRecord> found;
  while (!maps.empty()) {
    std::string_view line = take_until(maps, '\n');
    const std::string_view start = take_until(line, '-');
    const std::string_view end = take_until(line, ' ');
    const std::string_view permissions = take_until(line, ' ');
    if (permissions.size() < 3 || permissions[2] != 'x') continue;
    MapRecord map{.start = number(start, 16), .shared = permissions.ends_with('s')};
    map.length = number(end, 16) - map.start;
    map.file_offset = number(take_until(line, ' '), 16);
    map.device_major = static_cast<std::uint32_t>(number(take_until(line, ':'), 16));
    map.device_minor = static_cast<std::uint32_t>(number(take_until(line, ' '), 16));
    map.inode = number(take_until(line, ' '));
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    map.path = line.empty() ? "//anon" : line;
    found.push_back(map);
  }
  return found;
}

std::string parse_cgroup(std::string_view cgroups) {
  static constexpr std::array<std::string_view, 6> kPreferred = {
      "", "name=systemd", "perf_event", "cpu", "pids", "memory"};
  std::string_view best;
  auto best_rank = kPreferred.end();
  while (!cgroups.empty()) {
    std::string_view path = take_until(cgroups, '\n');
    take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    if (best.empty()) best = "/";
    if (path.size() <= 1) continue;
    for (const std::string_view controller : split(controllers, ',')) {
      const auto rank = std::find(kPreferred.begin(), best_rank, controller);
      if (rank == best_rank) continue;
      best_rank = rank;
      best = path;
    }
  }
  return std::string(best);
}

std::string Procfs::thread_path(std::uint32_t pid, std::uint32_t tid, std::string_view name) const {
  // Each directory that is looked up costs the kernel an inode, to be made and later torn down.
  if (pid == tid) return fmt::format("{}/{}/{}", root_, pid, name);
  return fmt::format("{}/{}/task/{}/{}", root_, pid, tid, name);
}

// Not from `stat`, which waits for a process that hangs in exec. A name's newlines are escaped.
std::uint32_t Procfs::parent_of(std::uint32_t pid) const {
  const std::string status = read_start(thread_path(pid, pid, "status"), 512);
  return static_cast<std::uint32_t>(status_number(status, "\nPPid:").value_or(0));
}

std::optional<MemoryStatus> Procfs::memory(std::uint32_t pid) const {
  const auto read = [&](std::uint32_t tid) {
    return read_start(thread_path(pid, tid, "status"), kLongestStatus);
  };
  std::uint32_t tid = pid;
  std::string status = read(tid);
  if (!status_number(status, "\nVmRSS:") && status_number(status, "\nThreads:").value_or(0) > 1) {
    for (const std::uint32_t other : threads(pid)) tid = other != pid ? other : tid;
    status = read(tid);
  }
  if (!status_number(status, "\nVmRSS:")) return std::nullopt;
  const auto bytes = [&](const char* key) { return 1024 * status_number(status, key).value_or(0); };
  return MemoryStatus{tid, bytes("\nVmRSS:"), bytes("\nVmSwap:"), bytes("\nVmHWM:")};
}

std::vector<pid_t> Procfs::processes(const ProcessSet& set) const {
  if (set.roots && !set.with_descendants) return {set.roots->begin(), set.roots->end()};
  std::vector<std::uint32_t> members;
  std::multimap<std::uint32_t, std::uint32_t> children;
  for (const std::uint32_t pid : numbered_entries(root_)) {
    if (!set.roots || std::ranges::count(*set.roots, pid) != 0) {
      members.push_back(pid);
    } else {
      children.emplace(parent_of(pid), pid);
    }
  }
  for (std::size_t next = 0; next < members.size(); ++next) {
    const auto [first, last] = children.equal_range(members[next]);
    for (auto child = first; child != last; ++child) members.push_back(child->second);
  }
  return {members.begin(), members.end()};
}

std::vector<pid_t> Procfs::threads(const ProcessSet& set) const {
  std::vector<pid_t> all;
  for (const std::uint32_t pid : processes(set)) {
    const std::vector<std::uint32_t> own = threads(pid);
    all.insert(all.end(), own.begin(), own.end());
  }
  std::ranges::sort(all);
  return all;
}

std::vector<std::uint32_t> Procfs::threads(std::uint32_t pid) const {
  return numbered_entries(thread_path(pid, pid, "task"));
}

std::optional<ProcessStat> Procfs::status(std::uint32_t pid) const {
  auto stat = parse_process_stat(read_start(thread_path(pid, pid, "stat"), 1024));
  if (stat) stat->comm = steady_comm(stat->comm);
  return stat;
}

std::string Procfs::comm(std::uint32_t pid, std::uint32_t tid) const {
  std::string name = read_start(thread_path(pid, tid, "comm"), 128);
  if (name.ends_with('\n')) name.pop_back();
  return steady_comm(name);
}

bool Procfs::has_memory(std::uint32_t pid, std::uint32_t tid) const {
  const std::string pages = read_start(thread_path(pid, tid, "statm"), 1);
  return !pages.empty() && pages != "0";
}

std::string Procfs::cgroup(std::uint32_t pid, std::uint32_t tid) const {
  return parse_cgroup(read_start(thread_path(pid, tid, "cgroup"), 8192));
}

std::string Procfs::maps(std::uint32_t pid, std::uint32_t tid) const {
  return try_read_file(thread_path(pid, tid, "maps")).value_or("");
}

std::string Procfs::program(std::uint32_t pid, std::uint32_t tid) const {
  return read_link(thread_path(pid, tid, "exe")).value_or("");
}

std::string Procfs::command_line(std::uint32_t pid, std::uint32_t tid) const {
  std::string words = read_start(thread_path(pid, tid, "cmdline"), kLongestCommandLine);
  words.erase(words.find_last_not_of('\0') + 1);
  return words;
}

MachineTimes Procfs::machine_times() const {
  const std::string stat = read_start(root_ + "/stat", 256);
  const std::vector<std::string_view> fields = split_words(stat);
  if (fields.size() < 8) return {};
  const auto time = [&](std::size_t column) { return from_clock_ticks(number(fields[column])); };
  return {.busy = time(1) + time(2) + time(3) + time(6) + time(7), .idle = time(4) + time(5)};
}

bool in_initial_pid_namespace() {
  // The kernel gives the first namespace this fixed number.
  const std::string kInitial = "pid:[4026531836]";
  return read_link("/proc/self/ns/pid").value_or(kInitial) == kInitial;
}

}  // namespace oprof
