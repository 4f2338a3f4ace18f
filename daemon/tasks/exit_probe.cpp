#include "daemon/tasks/exit_probe.h"

#include <algorithm>
#include <cstddef>
#include <unordered_map>

#include "daemon/bpf/kernel_offsets.h"
#include "daemon/bpf/programs.h"
#include "daemon/rings/ring_plan.h"
#include "daemon/tasks/procfs.h"

namespace oprof {
namespace {

constexpr std::size_t kMostUnfreedThreads = 50'000;  // Then a full ring has dropped their news.

bpf::thread_offsets find_thread_offsets() {
  const auto cpu_time = kernel_offsets().task_cpu_time;
  const auto exit_code = kernel_offsets().task_exit_code;
  if (!cpu_time || !exit_code) {
    throw Error("this kernel does not say where it keeps a thread's CPU time and exit code");
  }
  return {*cpu_time, *exit_code};
}

// The scheduler brings a thread's time up to date only at a tick or a switch, so at their exit most
// processes of a shell script seem to have used none. Watching for a thread's last switch would
// give the right time sooner, but add 0.1 µs to every switch on the machine.
class ExitProbe final : public ExitAccounting {
 public:
  explicit ExitProbe(std::size_t ring_bytes) : object_("CPU times", exit_times_code()) {
    const bpf::thread_offsets offsets = find_thread_offsets();
    object_.set_constants(std::as_bytes(std::span(&offsets, 1)));
    object_.resize_map("ring", ring_bytes);
    object_.load();
    links_ = object_.attach_all("oprof_");
  }

  void read(std::vector<ThreadAccount>& accounts) override {
    if (unfreed_.size() > kMostUnfreedThreads) unfreed_.clear();
    object_.read_ring([&](Bytes record) {
      const auto news = ByteReader(record).read<bpf::thread_news>();
      if (news.pid_and_tid == 0) return on_free(news, accounts);
      const auto tid = static_cast<std::uint32_t>(news.pid_and_tid);
      unfreed_[news.thread] = {tid, news.cpu_time};
      accounts.push_back({tid, news.cpu_time, tick_, /*corrects=*/false, news.exit_code});
    });
  }

 private:
  struct Exited {
    std::uint32_t tid = 0;
    Nanoseconds cpu_time = 0;
  };

  void on_free(const bpf::thread_news& news, std::vector<ThreadAccount>& accounts) {
    const auto known = unfreed_.extract(news.thread);
    if (!known) return;
    const Exited& exited = known.mapped();
    accounts.push_back({exited.tid, news.cpu_time - exited.cpu_time, -tick_, /*corrects=*/true});
  }

  BpfObject object_;
  std::vector<BpfLink> links_;
  const Nanoseconds tick_ = kernel_tick();
  std::unordered_map<std::uint64_t, Exited> unfreed_;
};

}  // namespace

std::unique_ptr<ExitAccounting> open_exit_probe(std::size_t cpus) {
  if (!in_initial_pid_namespace()) return nullptr;
  return make_if_bpf_allows<ExitProbe>(exit_ring_bytes(cpus));
}

}  // namespace oprof
