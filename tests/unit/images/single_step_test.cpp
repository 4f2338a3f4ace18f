// Steps a real program through every instruction, keeps its true call stack by watching its calls
// and returns, and unwinds at each step. No prologue, epilogue or stub escapes by being brief.
#if defined(__x86_64__)

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "daemon/code/proc_files.h"
#include "libop/cfi/machine_state.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/images/observer.h"

namespace oprof::test {
namespace {

class Tracee {
 public:
  explicit Tracee(const std::string& program) : pid_(fork()) {
    if (pid_ == 0) {
      if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) {
        execl(program.c_str(), program.c_str(), "step", nullptr);
      }
      _exit(1);
    }
    // It stops at its exec, and then stops itself.
    if (wait_for_stop()) resume(PTRACE_CONT);
  }
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  ~Tracee() {
    if (stopped_ && kill(pid_, SIGKILL) == 0) wait_for_stop();
  }

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool stopped() const { return stopped_; }
  void resume(__ptrace_request how) {
    ptrace(how, pid_, nullptr, nullptr);
    wait_for_stop();
  }
  [[nodiscard]] user_regs_struct registers() const {
    user_regs_struct all{};
    ptrace(PTRACE_GETREGS, pid_, nullptr, &all);
    return all;
  }

 private:
  bool wait_for_stop() {
    int status = 0;
    stopped_ = waitpid(pid_, &status, 0) == pid_ && WIFSTOPPED(status);
    return stopped_;
  }

  pid_t pid_;
  bool stopped_ = false;
};

// The calls made since tracing began that have not returned.
class TrueStack {
 public:
  struct Call {
    std::uint64_t return_address = 0;
    std::uint64_t slot = 0;
  };

  void update(const user_regs_struct& now, const StackCopy& stack) {
    std::erase_if(calls, [&](const Call& call) { return call.slot < now.rsp; });
    const std::uint64_t top = stack.word_at(now.rsp).value_or(0);
    if (now.rsp == before_.rsp - stack.word_size && top - before_.rip - 1 < 15 && now.rip != top) {
      calls.push_back({top, now.rsp});
    }
    before_ = now;
  }

  std::vector<Call> calls;

 private:
  user_regs_struct before_{};
};

Frames unwind_tracee(Observer& observer, const user_regs_struct& r, const StackCopy& stack) {
  const std::array<std::uint64_t, 17> sampled = {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi,
                                                 r.rbp, r.rsp, r.rip, r.r8,  r.r9,  r.r10,
                                                 r.r11, r.r12, r.r13, r.r14, r.r15};
  return observer.resolve(
      {.ip = r.rip,
       .stack_depth = 100,
       .register_abi = stack.word_size == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32,
       .register_mask = user_register_mask(),
       .registers = sampled,
       .stack = stack.bytes});
}

bool starts_with_calls(const Frames& found, const TrueStack& truth, Observer& observer) {
  for (std::size_t depth = 1; depth <= truth.calls.size() && depth < found.frames.size(); ++depth) {
    const std::uint64_t call = truth.calls[truth.calls.size() - depth].return_address - 1;
    const Frame expected = observer.resolve({.ip = call}).frames.front();
    const Frame& frame = found.frames[depth];
    if (frame.image != expected.image || frame.address != expected.address) return false;
  }
  return found.end != StackEnd::kWhole || found.frames.size() > truth.calls.size();
}

// `truncated_percent` allows for code that nothing describes. No frame may ever be wrong.
void check_every_step(const std::string& program, int truncated_percent) {
  Tracee tracee(program);
  SKIP_UNLESS(tracee.stopped(), "ptrace is not allowed");
  Observer observer;
  observer.map_as_in_proc(tracee.pid());

  TrueStack truth;
  int steps = 0;
  int truncated = 0;
  std::string wrong;
  std::string cut_short;
  for (; tracee.stopped(); tracee.resume(PTRACE_SINGLESTEP), ++steps) {
    const user_regs_struct registers = tracee.registers();
    const std::string bytes = read_process_memory(tracee.pid(), registers.rsp, 32 << 10);
    const std::uint8_t word_size = registers.rsp >> 32 != 0 ? 8 : 4;
    const StackCopy stack{bytes_of(bytes), registers.rsp, word_size};
    truth.update(registers, stack);
    const Frames found = unwind_tracee(observer, registers, stack);
    const bool right = starts_with_calls(found, truth, observer);
    if (right && found.end == StackEnd::kWhole) continue;
    truncated += right ? 1 : 0;
    const Location at = observer.locate(registers.rip);
    std::string& list = right ? cut_short : wrong;
    if (list.size() < 1000) {
      list += fmt::format("{} {} {:#x}: {} frames\n", observer.image_of(at).path,
                          observer.name_of(at), at.address, found.frames.size());
    }
  }
  INFO("wrong:\n" << wrong << "truncated:\n" << cut_short);
  CHECK(steps > 500);
  CHECK(wrong.empty());
  CHECK(truncated * 100 <= steps * truncated_percent);
}

void check_awkward_steps(const std::string& flags, int truncated_percent = 0) {
  const TempDir directory;
  SKIP_UNLESS(
      run("echo 'int main(){}' | cc -xc - -o probe " + flags + " && ./probe", directory.path())
              .status == 0,
      "cannot build and run with " + flags);
  check_every_step(build_workload(directory, "awkward-stacks.c", flags), truncated_percent);
}

const std::string kNoEntries = "-O2 -fno-asynchronous-unwind-tables";

TEST_CASE("every instruction unwinds with .eh_frame") { check_awkward_steps("-O2 -Wl,-z,lazy"); }

TEST_CASE("every instruction unwinds with .debug_frame") {
  check_awkward_steps(kNoEntries + " -g -gz");
}

TEST_CASE("every instruction unwinds with frame pointers alone") {
  check_awkward_steps(kNoEntries + " -fno-omit-frame-pointer", 10);
}

TEST_CASE("every instruction unwinds with frame pointers and no symbols") {
  check_awkward_steps(kNoEntries + " -fno-omit-frame-pointer -s", 10);
}

TEST_CASE("code with neither entries nor frame pointers gets no wrong frame") {
  check_awkward_steps(kNoEntries + " -fomit-frame-pointer", 10);
}

TEST_CASE("every instruction unwinds in a static program") { check_awkward_steps("-O2 -static"); }

TEST_CASE("every instruction unwinds through lld's stubs") {
  check_awkward_steps("-O2 -fuse-ld=lld -Wl,-z,lazy");
}

TEST_CASE("every instruction unwinds through mold's stubs") {
  check_awkward_steps("-O2 -fuse-ld=mold -Wl,-z,lazy");
}

TEST_CASE("every instruction unwinds in a 32-bit program") { check_awkward_steps("-O2 -m32", 1); }

TEST_CASE("every instruction unwinds in assembly, stripped or with labels as symbols") {
  const TempDir directory;
  const std::string flags = GENERATE(" -O2", " -O2 -s");
  const std::string routines = quote(source_path("tests/workloads/assembly.S"));
  check_every_step(build_workload(directory, "assembly.c", routines + flags), 0);
}

}  // namespace
}  // namespace oprof::test

#endif
