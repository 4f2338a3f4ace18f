// Runs a command, and writes what it cost as JSON: wall time, the CPU time of it and all its
// descendants, and its peak memory with its helpers and its rings. SIGINT is passed on.
// With $BENCH_MEMORY_ONLY, memory is read often enough to catch a brief peak.
// usage: bench_measure OUTPUT COMMAND...

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "bench/measure/memory.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

double in_seconds(timeval time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

int measure(const std::string& output, char** command) {
  sigset_t awaited;
  sigset_t original;
  ::sigemptyset(&awaited);
  ::sigaddset(&awaited, SIGINT);
  ::sigaddset(&awaited, SIGCHLD);
  ::signal(SIGINT, SIG_DFL);  // A shell starts background jobs with it ignored.
  ::sigprocmask(SIG_BLOCK, &awaited, &original);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);

  const Nanoseconds start = monotonic_now();
  const pid_t child = ::fork();
  if (child < 0) throw os_error("cannot fork");
  if (child == 0) {
    ::sigprocmask(SIG_SETMASK, &original, nullptr);
    ::execvp(command[0], command);
    ::_exit(127);
  }
  int status = 0;
  std::uint64_t peak_kib = 0;
  // A reading takes some milliseconds, which would show in a measurement of time.
  const timespec interval{0,
                          (std::getenv("BENCH_MEMORY_ONLY") != nullptr ? 10 : 200) * kMillisecond};
  while (::waitpid(child, &status, WNOHANG) != child) {
    const int signal = ::sigtimedwait(&awaited, nullptr, &interval);
    if (signal != SIGCHLD) peak_kib = std::max(peak_kib, memory_kib(child));
    if (signal == SIGINT) ::kill(child, SIGINT);
  }
  const Nanoseconds wall = monotonic_now() - start;
  while (::wait(nullptr) > 0) {
  }
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  peak_kib = std::max<std::uint64_t>(peak_kib, usage.ru_maxrss);
  write_file(output, fmt::format("{{\"wall\":{},\"cpu\":{},\"peak_mib\":{}}}\n",
                                 static_cast<double>(wall) / kSecond,
                                 in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime),
                                 static_cast<double>(peak_kib) / 1024));
  if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGINT ? 0 : 128 + WTERMSIG(status);
  return WEXITSTATUS(status);
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("bench_measure", [&] {
    if (argc < 3) throw oprof::Error("no command", "usage: bench_measure OUTPUT COMMAND...");
    return oprof::measure(argv[1], argv + 2);
  });
}
