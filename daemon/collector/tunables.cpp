#include "daemon/collector/tunables.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <utility>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

struct TunableSource {
  const char* path;
  const char* prefix;
  const char* files = "*";
  bool has_choices = false;
};

constexpr TunableSource kTunableSources[] = {
    {"/proc/sys", ""},
    {"/sys/devices/system/cpu/cpufreq", "cpufreq.",
     "boost,scaling_governor,scaling_m[ai][xn]_freq,energy_performance_preference"},
    {"/sys/devices/system/cpu/cpuidle", "cpuidle.", "current_governor"},
    {"/sys/devices/system/cpu/intel_pstate", "intel_pstate.", "no_turbo,status"},
    {"/sys/devices/system/cpu/smt", "smt.", "control"},
    {"/sys/devices/system/cpu/vulnerabilities", "vulnerabilities."},
    {"/sys/kernel/mm/hugepages", "hugepages.", "nr_hugepages,nr_overcommit_hugepages"},
    {"/sys/kernel/mm/transparent_hugepage", "transparent_hugepage.",
     "*enabled,defrag,use_zero_page,max_ptes_*,*_millisecs,pages_to_scan", true}};

// Names of files and folders that are no settings.
constexpr const char* kNoTunables[] = {
    // Counters and states.
    "fs.aio-nr", "fs.binfmt_misc", "fs.dentry-*", "fs.file-nr", "fs.inode-*", "fs.quota",
    "fs.nfs.nsm_local_state", "dev.cdrom.info", "kernel.hung_task_detect_count",
    "kernel.hung_task_warnings", "kernel.ns_last_pid", "kernel.pty.nr", "kernel.sched_domain",
    "kernel.spl", "kernel.random.boot_id", "kernel.random.entropy_avail", "kernel.random.uuid",
    "net.netfilter.nf_conntrack_count", "sunrpc.transports", "transparent_hugepage.*.stats",
    // Secrets.
    "net.*_key", "*secret*",
    // The kernel logs a complaint when they are read. Their twins end in _ms.
    "net.*.base_reachable_time", "net.*.retrans_time"};

constexpr std::size_t kMostInterfaces = 16;
constexpr std::size_t kLongestTunable = 4096;

bool is_left_out(const std::string& name) {
  return std::ranges::any_of(kNoTunables, [&](const char* glob) {
    // Most differ in their first letter, which saves a third of a reading's time.
    return (glob[0] == '*' || glob[0] == name[0]) && glob_matches(glob, name);
  });
}

// As sysctl does: the dot of an interface such as eth0.1 would read as a level.
std::string tunable_name(const std::string& prefix, std::string file) {
  std::ranges::replace(file, '.', '/');
  return prefix + file;
}

std::optional<std::string> read_tunable(int folder, const char* file) {
  const UniqueFd fd(openat(folder, file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  struct stat about = {};
  if (!fd || fstat(fd.get(), &about) != 0 || (about.st_mode & S_IROTH) == 0) return std::nullopt;
  std::array<char, kLongestTunable> text;
  const ssize_t size = read(fd.get(), text.data(), text.size());
  if (size < 0) return std::nullopt;
  return fmt::to_string(fmt::join(split_words({text.data(), static_cast<std::size_t>(size)}), " "));
}

std::string chosen_word(const std::string& choices) {
  const std::size_t open = choices.find('[');
  if (open == std::string::npos) return choices;
  return choices.substr(open + 1, choices.find(']') - open - 1);
}

std::string without_secrets(std::string_view command_line) {
  std::vector<std::string> words;
  bool in_secret = false;
  for (const std::string_view word : split_words(command_line)) {
    const bool toggles_quotes = std::ranges::count(word, '"') % 2 != 0;
    if (in_secret) {
      in_secret = !toggles_quotes;
      continue;
    }
    const std::string_view key = word.substr(0, word.find('='));
    const auto names = [&](const char* part) { return to_lower(key).find(part) != key.npos; };
    const bool is_secret =
        key != word &&
        std::ranges::any_of(std::array{"passw", "passphrase", "secret", "token", "credential"},
                            names);
    words.push_back(is_secret ? fmt::format("{}=...", key) : std::string(word));
    in_secret = is_secret && toggles_quotes;
  }
  return join(words, " ");
}

}  // namespace

TunableReader::TunableReader(std::string root)
    : root_(std::move(root)), writes_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}

std::vector<Tunable> TunableReader::read_all() {
  for (const TunableSource& source : kTunableSources) {
    read_tree({root_ + source.path, source.prefix, source.files, source.has_choices});
  }
  if (const auto words = try_read_file(root_ + "/proc/cmdline")) {
    note("boot.cmdline", without_secrets(*words));
  }
  return std::exchange(changes_, {});
}

void TunableReader::read_tree(const Folder& top) {
  UniqueFd fd(open(top.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return;
  const int watch = inotify_add_watch(writes_.get(), top.path.c_str(), IN_MODIFY);
  std::vector<std::string> folders = read_folder(top, fd.get());
  if (watch >= 0)
    watched_[watch] = {top.path, top.prefix, top.files, top.has_choices, std::move(fd)};
  // Each container brings an interface, and 150 settings with it.
  if (top.prefix.starts_with("net.") && top.prefix != "net.") {
    std::erase_if(folders, [many = folders.size() > kMostInterfaces](const std::string& name) {
      return name.starts_with("veth") || (many && name != "all" && name != "default");
    });
  }
  for (const std::string& name : folders) {
    read_tree({fmt::format("{}/{}", top.path, name), tunable_name(top.prefix, name) + ".",
               top.files, top.has_choices});
  }
}

std::vector<std::string> TunableReader::read_folder(const Folder& folder, int fd) {
  std::vector<std::string> folders;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.path.c_str()), closedir);
  const std::vector<std::string> globs = split_list(folder.files);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    const std::string file = entry->d_name;
    std::string name = tunable_name(folder.prefix, file);
    if (file.starts_with('.') || is_left_out(name)) continue;
    if (entry->d_type == DT_DIR) {
      folders.push_back(file);
    } else if (std::ranges::any_of(globs, [&](auto& glob) { return glob_matches(glob, file); })) {
      if (const auto value = read_tunable(fd, file.c_str())) {
        note(std::move(name), folder.has_choices ? chosen_word(*value) : *value);
      }
    }
  }
  return folders;
}

// The whole folder, since one setting may clear another, as vm.dirty_bytes does vm.dirty_ratio.
std::vector<Tunable> TunableReader::read_written() {
  std::set<int> written;
  std::array<std::byte, 4096> buffer;
  for (ssize_t size = 0; (size = read(writes_.get(), buffer.data(), buffer.size())) > 0;) {
    for (ByteReader events({buffer.data(), static_cast<std::size_t>(size)}); !events.at_end();) {
      const auto watch = events.read<int>();
      events.take(offsetof(inotify_event, len) - sizeof watch);
      events.take(events.read<std::uint32_t>());
      written.insert(watch);
    }
  }
  for (const int watch : written) {
    const auto folder = watched_.find(watch);
    if (folder != watched_.end()) read_folder(folder->second, folder->second.held.get());
  }
  return std::exchange(changes_, {});
}

void TunableReader::note(std::string name, std::string value) {
  const auto [known, is_new] = values_.try_emplace(name);
  if (!is_new && known->second.second == value) return;
  known->second = {wall_now(), value};
  changes_.push_back({0, known->second.first, std::move(name), std::move(value)});
}

std::vector<Tunable> TunableReader::latest() const {
  std::vector<Tunable> all;
  all.reserve(values_.size());
  for (const auto& [name, known] : values_) all.push_back({0, known.first, name, known.second});
  return all;
}

}  // namespace oprof
