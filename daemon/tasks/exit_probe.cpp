#include "daemon/tasks/exit_probe.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <unordered_map>

#include "daemon/bpf/bpf_calls.h"
#include "daemon/bpf/bpf_ring.h"
#include "daemon/bpf/kernel_layout.h"
#include "daemon/tasks/procfs.h"

namespace oprof {
namespace {

// Twice what ends before a CPU's ring of task records wakes us.
constexpr std::size_t kExitRingBytesPerCpu = 256 << 10;
constexpr std::size_t kLargestExitRing = 8 << 20;
constexpr std::size_t kMostUnfreedThreads = 50'000;  // Then a full ring has dropped their news.

struct ThreadNews {
  std::uint64_t thread = 0;       // Its address.
  std::uint64_t pid_and_tid = 0;  // 0 when it is freed.
  Nanoseconds cpu_time = 0;
};

UniqueFd load_news_program(const UniqueFd& ring, std::int32_t runtime_offset, bool at_exit) {
  constexpr std::int16_t kRecord = -std::int16_t{sizeof(ThreadNews)};
  BpfCode code;
  code.read(BPF_REG_3, BPF_REG_1, 0);
  code.write(BPF_REG_10, kRecord, BPF_REG_3);
  code.add(BPF_REG_3, runtime_offset);
  code.copy(BPF_REG_1, BPF_REG_10);
  code.add(BPF_REG_1, kRecord + std::int16_t{offsetof(ThreadNews, cpu_time)});
  code.set(BPF_REG_2, sizeof(ThreadNews::cpu_time));
  code.call(BPF_FUNC_probe_read_kernel);
  code.set(BPF_REG_0, 0);
  if (at_exit) code.call(BPF_FUNC_get_current_pid_tgid);
  code.write(BPF_REG_10, kRecord + std::int16_t{offsetof(ThreadNews, pid_and_tid)}, BPF_REG_0);

  code.name_map(BPF_REG_1, ring);
  code.copy(BPF_REG_2, BPF_REG_10);
  code.add(BPF_REG_2, kRecord);
  code.set(BPF_REG_3, sizeof(ThreadNews));
  code.set(BPF_REG_4, BPF_RB_NO_WAKEUP);
  code.call(BPF_FUNC_ringbuf_output);
  code.finish();
  return code.load("oprof_exits", BPF_PROG_TYPE_RAW_TRACEPOINT);
}

// The scheduler brings a thread's time up to date only at a tick or a switch, so at their exit most
// processes of a shell script seem to have used none. Watching for a thread's last switch would
// give the right time sooner, but add 0.1 µs to every switch on the machine.
class ExitProbe final : public ExitAccounting {
 public:
  explicit ExitProbe(std::size_t ring_bytes) : ring_(ring_bytes) {}

  bool attach() {
    constexpr std::array<std::string_view, 2> kRuntime = {"se", "sum_exec_runtime"};
    const auto offset = ring_ ? kernel_member_offset("task_struct", kRuntime) : std::nullopt;
    if (!offset) return false;
    const auto runtime = static_cast<std::int32_t>(*offset);
    frees_ = attach_to_tracepoint(load_news_program(ring_.map(), runtime, /*at_exit=*/false),
                                  "sched_process_free");
    exits_ = attach_to_tracepoint(load_news_program(ring_.map(), runtime, /*at_exit=*/true),
                                  "sched_process_exit");
    return frees_ && exits_;
  }

  void read(std::vector<ThreadAccount>& accounts) override {
    ++reads_;
    if (unfreed_.size() > kMostUnfreedThreads) unfreed_.clear();
    ring_.drain([&](Bytes record) {
      const auto news = ByteReader(record).read<ThreadNews>();
      if (news.pid_and_tid == 0) return on_free(news, accounts);
      const auto tid = static_cast<std::uint32_t>(news.pid_and_tid);
      unfreed_[news.thread] = {tid, news.cpu_time, reads_, accounts.size()};
      accounts.push_back({tid, news.cpu_time, tick_});
    });
  }
  [[nodiscard]] bool makes_corrections() const override { return true; }

 private:
  struct Exited {
    std::uint32_t tid = 0;
    Nanoseconds cpu_time = 0;
    std::uint64_t read = 0;
    std::size_t position = 0;  // Among the accounts of that read().
  };

  void on_free(const ThreadNews& news, std::vector<ThreadAccount>& accounts) {
    const auto known = unfreed_.extract(news.thread);
    if (!known) return;
    const Exited& exited = known.mapped();
    if (exited.read == reads_) {
      accounts[exited.position] = {exited.tid, news.cpu_time, 0, ThreadAccount::Kind::kFinal};
    } else {
      accounts.push_back(
          {exited.tid, news.cpu_time - exited.cpu_time, -tick_, ThreadAccount::Kind::kCorrection});
    }
  }

  BpfRing ring_;
  UniqueFd frees_;
  UniqueFd exits_;
  const Nanoseconds tick_ = kernel_tick();
  std::uint64_t reads_ = 0;
  std::unordered_map<std::uint64_t, Exited> unfreed_;
};

}  // namespace

std::unique_ptr<ExitAccounting> open_exit_probe(std::size_t cpus) {
  if (!in_initial_pid_namespace()) return nullptr;
  auto probe = std::make_unique<ExitProbe>(
      std::min(std::bit_ceil(cpus) * kExitRingBytesPerCpu, kLargestExitRing));
  return probe->attach() ? std::move(probe) : nullptr;
}

}  // namespace oprof
