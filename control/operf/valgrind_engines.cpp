#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "control/operf/engine.h"
#include "control/results/formats.h"
#include "control/results/text_lines.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/model/checked_error.h"
#include "libop/present/phrases.h"
#include "libop/upkeep/log_file.h"

namespace oprof {
namespace {

// Callgrind counts each function apart under each chain of callers, so depth costs time and memory.
constexpr std::uint32_t kUsualValgrindDepth = 32;
constexpr std::uint32_t kDeepestValgrindStack = 500;

class Valgrind : public Engine {
 public:
  Valgrind(const char* option, std::optional<std::uint32_t> stack_depth)
      : depth_(std::clamp(stack_depth.value_or(kUsualValgrindDepth), 2U, kDeepestValgrindStack)) {
    if (find_program("valgrind")) return;
    throw Error(fmt::format("{} needs Valgrind, which is not installed", option),
                "install the package valgrind");
  }

  [[nodiscard]] Launch launch(const std::vector<std::string>& command,
                              const EngineFiles& files) const final {
    std::string directory;
    for (const char c : files.incoming) directory.append(c == '%' ? 2 : 1, c);
    // Names stay mangled, as a recording's are.
    std::vector<std::string> words = {"valgrind", "--trace-children=yes", "--vgdb=no",
                                      "--demangle=no", "--log-file=" + directory + "/log.%p"};
    add_options(directory + "/out.%p", words);
    words.emplace_back("--");
    words.insert(words.end(), command.begin(), command.end());
    return {words};
  }

  Verdict read(const EngineFiles& files, const Process& run, Results& results,
               LogFile& log) const final {
    std::set<std::uint32_t> unfinished;
    std::set<std::uint32_t> finished;
    for (const std::string& name : list_directory(files.kept)) {  // "000007.out.1234-01"
      std::string_view rest = name;
      take_until(rest, '.');
      const std::string_view kind = take_until(rest, '.');
      const auto pid = static_cast<std::uint32_t>(
          parse_unsigned(rest.substr(0, rest.find_first_of(".-")), 10).value_or(0));
      if (rest.find("core") != std::string_view::npos) continue;
      const std::string text = read_file(fmt::format("{}/{}", files.kept, name));
      if (kind == "log") {
        unfinished.insert(pid);
        read_log(text, pid, run, results, log);
        continue;
      }
      try {
        if (!text.empty() && read_output(rest, text, results)) finished.insert(pid);
      } catch (const Error& error) {
        results.notice(fmt::format("Some results of pid {} are missing: {}.", pid, error.what()));
      }
    }
    if (results.counts().empty()) {
      throw Error("Valgrind left no results",
                  "SIGKILL leaves it no time to write them; else see samples/operf.log in the "
                  "session directory");
    }
    std::erase_if(unfinished, [&](std::uint32_t pid) { return finished.contains(pid); });
    if (!unfinished.empty()) {
      results.notice(fmt::format(
          "Results are missing or incomplete for {}, such as pid {}: Valgrind writes them at the "
          "end, and was killed, had failed or was still running.",
          counted(unfinished.size(), "process", "processes"), *unfinished.begin()));
    }
    return judge(results);
  }

 protected:
  virtual void add_options(const std::string& output, std::vector<std::string>& words) const = 0;
  // `suffix` is the file's name from the pid on. Gives whether the process ended with this file.
  virtual bool read_output(std::string_view suffix, std::string_view text,
                           Results& results) const = 0;
  virtual Verdict judge(Results& results) const = 0;

  const std::uint32_t depth_;  // With the leaf.

 private:
  // Only the log tells how a process ended that is no child of ours.
  static void read_log(std::string_view text, std::uint32_t pid, const Process& run,
                       Results& results, LogFile& log) {
    constexpr std::string_view kKilled = "Process terminating with default action of signal ";
    std::string_view program;
    TextLines lines(text);
    for (std::string_view line; !(line = lines.next()).empty();) {
      log.write_plain(line);
      take_word(line);
      line = trim(line);
      if (line.starts_with("Command: ")) {
        take_word(line);
        program = take_word(line);
      } else if (line.starts_with("valgrind: Unrecognised instruction")) {
        results.notice(
            "Valgrind does not know one of the program's instructions, such as those of "
            "AVX-512, and gave it SIGILL: build it without -march=native.");
      } else if (line.starts_with("Valgrind: ")) {  // It gives up.
        note(line);
      } else if (line.starts_with(kKilled) && pid != run.pid) {
        line.remove_prefix(kKilled.size());
        const auto signal = static_cast<int>(parse_unsigned(take_word(line)).value_or(0));
        results.add_process({.pid = pid,
                             .start = run.start,
                             .end = run.end,
                             .name = std::string(base_name(program)),
                             .wait_status = signal});
      }
    }
  }
};

struct CacheModel {
  const char* name;
  const char* option;
  std::uint64_t size;
  std::uint64_t ways;
  std::uint64_t line = 64;
};

// "48K", "48K:12" or "48K:12:64".
void set_cache(CacheModel& cache, const std::vector<std::string_view>& fields) {
  const auto refuse = [&](std::string_view cause, const char* fix) {
    return Error(fmt::format("--simulate: {}: {}", cache.name, cause), fix);
  };
  const auto number = [&](std::size_t at, std::uint64_t usual) {
    const std::optional<std::uint64_t> value =
        at < fields.size() ? parse_size(trim(fields[at])) : usual;
    if (value && *value != 0 && *value <= (1U << 30)) return *value;
    throw refuse(fmt::format("\"{}\" is not from 1 to 1G", fields[at]),
                 "write it as L1D:32K, or with ways and bytes in a line as L1D:32K:4:64");
  };
  cache.size = number(1, cache.size);
  cache.line = number(3, cache.line);
  if (!std::has_single_bit(cache.line) || cache.line < 32 || cache.size % cache.line != 0 ||
      cache.size == cache.line) {
    throw refuse(fmt::format("{} bytes cannot be in lines of {}", cache.size, cache.line),
                 "give a size such as 32K, and a line that is a power of two from 32 on");
  }
  // Valgrind needs a power of two of sets, so 48K gets 12 ways in place of 8.
  constexpr std::uint64_t kMostWays = 256;
  const std::uint64_t lines = cache.size / cache.line;
  std::uint64_t ways = lines >> std::countr_zero(lines);
  while (ways < cache.ways && ways < lines) ways *= 2;
  cache.ways = number(2, ways);
  if (cache.ways > kMostWays || lines % cache.ways != 0 ||
      !std::has_single_bit(lines / cache.ways)) {
    throw refuse(fmt::format("Valgrind cannot model {} bytes in {} ways", cache.size, cache.ways),
                 "the size must be a power of two times the line and the ways, 256 at most");
  }
}

std::vector<std::string> cache_options(const std::string& list) {
  // Not this machine's, so that all machines give the same counts.
  std::vector<CacheModel> caches = {
      {"L1D", "--D1", 32 << 10, 8}, {"L1I", "--I1", 32 << 10, 8}, {"LL", "--LL", 8 << 20, 16}};
  std::set<const char*> given;
  for (const std::string& item : split_list(list)) {
    const std::vector<std::string_view> fields = split(item, ':');
    const auto cache = std::ranges::find_if(caches, [&](const CacheModel& one) {
      return equals_ignoring_case(trim(fields[0]), one.name);
    });
    if (cache == caches.end() || fields.size() < 2 || fields.size() > 4) {
      throw Error(fmt::format("--simulate: \"{}\" is not a cache and its size", item),
                  "name L1D, L1I or LL, as in --simulate=L1D:16K,LL:512K");
    }
    if (!given.insert(cache->name).second)
      throw Error(fmt::format("--simulate names {} twice", cache->name), "give it one size");
    set_cache(*cache, fields);
  }
  std::vector<std::string> options;
  options.reserve(caches.size());
  for (const CacheModel& cache : caches)
    options.push_back(fmt::format("{}={},{},{}", cache.option, cache.size, cache.ways, cache.line));
  return options;
}

class Simulator : public Valgrind {
 public:
  Simulator(std::vector<std::string> caches, std::optional<std::uint32_t> stack_depth,
            bool by_thread)
      : Valgrind("--simulate", stack_depth), caches_(std::move(caches)), by_thread_(by_thread) {}

 private:
  void add_options(const std::string& output, std::vector<std::string>& words) const override {
    words.insert(words.end(),
                 {"--tool=callgrind", "--callgrind-out-file=" + output, "--cache-sim=yes",
                  "--branch-sim=yes", "--dump-instr=yes", "--dump-line=no", "--combine-dumps=no",
                  "--separate-recs=1", fmt::format("--separate-callers={}", depth_ - 1)});
    words.emplace_back(by_thread_ ? "--separate-threads=yes" : "--separate-threads=no");
    words.insert(words.end(), caches_.begin(), caches_.end());
    // A child would count again all that its parent had not dumped, and exec would drop it.
    for (const char* function : {"fork", "_Fork", "vfork", "posix_spawn", "posix_spawn@*",
                                 "posix_spawnp", "posix_spawnp@*", "execve", "execveat", "fexecve"})
      words.push_back(fmt::format("--dump-before={}", function));
  }

  bool read_output(std::string_view suffix, std::string_view text,
                   Results& results) const override {
    read_callgrind(text, results, depth_ - 1);
    const bool is_last = suffix.find('.') == std::string_view::npos;  // The others are numbered.
    // That is why threads are not apart by default: callgrind then dumps only the one that calls.
    if (by_thread_ && !is_last) {
      results.notice(
          "With --separate-thread, what other threads did before a fork counts again in the child, "
          "and before an exec it is lost.");
    }
    return is_last;
  }

  Verdict judge(Results& results) const override {
    return {fmt::format("Simulated {} instructions, with {} misses of the L1 data cache.",
                        results.total("SIM_INSTRUCTIONS"), results.total("SIM_L1D_MISSES"))};
  }

  std::vector<std::string> caches_;
  bool by_thread_;
};

class Checker : public Valgrind {
 public:
  Checker(std::string tool, std::optional<std::uint32_t> stack_depth)
      : Valgrind("--check", stack_depth), tool_(std::move(tool)) {}

 private:
  void add_options(const std::string& output, std::vector<std::string>& words) const override {
    words.insert(words.end(), {"--tool=" + tool_, "--xml=yes", "--xml-file=" + output,
                               "--error-limit=no", fmt::format("--num-callers={}", depth_)});
    if (tool_ == "memcheck") words.emplace_back("--leak-check=full");
  }

  bool read_output(std::string_view, std::string_view text, Results& results) const override {
    return read_valgrind_errors(text, results, depth_);
  }

  Verdict judge(Results& results) const override {
    const std::uint64_t errors = results.total(kErrorsEvent);
    if (errors == 0) return {tool_ + " found no errors."};
    const std::uint64_t leaked = results.total(kLeakedBytesEvent);
    return {
        fmt::format("{} found {}{}.", tool_, counted(errors, "error", "errors"),
                    leaked == 0 ? "" : fmt::format(" or leaked blocks; {} bytes leaked", leaked)),
        /*found_errors=*/true};
  }

  std::string tool_;
};

}  // namespace

std::unique_ptr<Engine> make_simulator(const std::string& caches,
                                       std::optional<std::uint32_t> stack_depth, bool by_thread) {
  return std::make_unique<Simulator>(cache_options(caches), stack_depth, by_thread);
}

std::unique_ptr<Engine> make_checker(const std::string& kind,
                                     std::optional<std::uint32_t> stack_depth) {
  const std::string word = to_lower(trim(kind));
  const std::string tool = word == "memory" ? "memcheck" : word == "threads" ? "helgrind" : word;
  if (tool != "memcheck" && tool != "helgrind" && tool != "drd") {
    throw Error(fmt::format("--check does not take \"{}\"", kind),
                "choose one of memory, threads, and drd for another checker of threads");
  }
  return std::make_unique<Checker>(tool, stack_depth);
}

}  // namespace oprof
