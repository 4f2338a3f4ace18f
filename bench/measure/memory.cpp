#include "bench/measure/memory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <map>
#include <set>
#include <string>

#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// A program that runs from a memfd holds that memory itself, whoever else has the file open.
std::set<ino_t> running_memfds() {
  std::set<ino_t> inodes;
  for (const std::string& pid : list_directory("/proc")) {
    const std::string program = fmt::format("/proc/{}/exe", pid);
    struct stat status {};
    if (read_link(program).value_or("").starts_with("/memfd:") &&
        stat(program.c_str(), &status) == 0) {
      inodes.insert(status.st_ino);
    }
  }
  return inodes;
}

struct MemoryTally {
  std::set<ino_t> programs = running_memfds();
  std::uint64_t mapped_kib = 0;
  std::map<std::string, std::uint64_t> object_bytes;  // Several descriptors may lead to one.

  void add_memfd(const std::string& link) {
    // By now the link may lead to another file.
    const UniqueFd file(open(link.c_str(), O_PATH | O_CLOEXEC));
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || programs.contains(status.st_ino) ||
        !read_link(handle_path(file.get())).value_or("").starts_with("/memfd:")) {
      return;
    }
    object_bytes[fmt::format("memfd {}", status.st_ino)] = status.st_blocks * std::uint64_t{512};
  }

  void add_bpf(const std::string& info) {
    std::string id;
    std::uint64_t bytes = 0;
    for (const std::string_view line : split(info, '\n')) {
      const std::vector<std::string_view> words = split_words(line);
      if (words.size() != 2) continue;
      if (words[0] == "map_id:" || words[0] == "prog_id:") id = line;
      if (words[0] == "memlock:") bytes = parse_unsigned(words[1]).value_or(0);
    }
    if (bytes != 0) object_bytes[id] = bytes;
  }

  void add_descriptors(const std::string& process) {
    for (const std::string& fd : list_directory(process + "/fd")) {
      const std::string link = fmt::format("{}/fd/{}", process, fd);
      const std::string target = read_link(link).value_or("");
      if (target.starts_with("/memfd:")) add_memfd(link);
      if (target.starts_with("anon_inode:bpf-")) {
        add_bpf(try_read_file(fmt::format("{}/fdinfo/{}", process, fd)).value_or(""));
      }
    }
  }

  // A helper's shared pages are its parent's too, and count once.
  void add_mappings(const std::string& process, bool is_helper) {
    const std::string maps = try_read_file(process + "/smaps").value_or("");
    std::string_view counted;  // The start of the fields that count for this mapping.
    for (const std::string_view line : split(maps, '\n')) {
      const std::vector<std::string_view> words = split_words(line);
      if (words.size() < 2) continue;
      if (words[0].ends_with(':')) {
        if (counted.empty() || !words[0].starts_with(counted)) continue;
        mapped_kib += parse_unsigned(words[1]).value_or(0);
      } else if (line.find(" /memfd:") != std::string_view::npos) {
        add_memfd(fmt::format("{}/map_files/{}", process, words[0]));
        counted = "";
      } else if (line.ends_with("bpf-map")) {
        counted = "";
      } else {
        counted = line.ends_with("[perf_event]") ? "Size:" : is_helper ? "Private_" : "Rss:";
      }
    }
  }

  void add_process(std::string_view pid, bool is_helper) {
    const std::string process = fmt::format("/proc/{}", pid);
    add_mappings(process, is_helper);
    add_descriptors(process);
    for (const std::string& thread : list_directory(process + "/task")) {
      const std::string children =
          try_read_file(fmt::format("{}/task/{}/children", process, thread)).value_or("");
      for (const std::string_view child : split_words(children)) add_process(child, true);
    }
  }
};

}  // namespace

std::uint64_t memory_kib(pid_t pid) {
  MemoryTally tally;
  tally.add_process(std::to_string(pid), false);
  std::uint64_t total = tally.mapped_kib;
  for (const auto& [id, bytes] : tally.object_bytes) total += bytes / 1024;
  return total;
}

}  // namespace oprof
