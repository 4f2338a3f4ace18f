#include "daemon/tasks/exit_probe.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>

#include "daemon/bpf/bpf_calls.h"
#include "daemon/bpf/kernel_layout.h"
#include "daemon/tasks/procfs.h"

namespace oprof {
namespace {

// About as many threads as end before a CPU's ring of task records wakes us, and as many again.
constexpr std::size_t kExitRingBytesPerCpu = 128 << 10;
constexpr std::size_t kLargestExitRing = 4 << 20;

struct LastSwitch {
  std::uint64_t pid_and_tid = 0;
  Nanoseconds cpu_time = 0;
};

// The scheduler brings a thread's time up to date only at a tick or a switch. So at any earlier
// point of its exit, most processes of a shell script seem to have used none.
UniqueFd load_exit_program(const UniqueFd& ring, std::int32_t runtime_offset) {
  constexpr std::int16_t kThreadArgument = 8;
  constexpr std::int16_t kStateArgument = 24;
  constexpr std::int32_t kTaskDead = 0x80;
  constexpr std::int16_t kRecord = -std::int16_t{sizeof(LastSwitch)};
  BpfCode code;
  code.set(BPF_REG_0, 0);
  code.read(BPF_REG_2, BPF_REG_1, kStateArgument);
  code.skip_if(BPF_REG_2, BPF_JEQ, kTaskDead, 1);
  code.finish();

  code.read(BPF_REG_3, BPF_REG_1, kThreadArgument);
  code.add(BPF_REG_3, runtime_offset);
  code.copy(BPF_REG_1, BPF_REG_10);
  code.add(BPF_REG_1, kRecord + std::int16_t{offsetof(LastSwitch, cpu_time)});
  code.set(BPF_REG_2, sizeof(LastSwitch::cpu_time));
  code.call(BPF_FUNC_probe_read_kernel);
  code.call(BPF_FUNC_get_current_pid_tgid);
  code.write(BPF_REG_10, kRecord, BPF_REG_0);

  code.name_map(BPF_REG_1, ring);
  code.copy(BPF_REG_2, BPF_REG_10);
  code.add(BPF_REG_2, kRecord);
  code.set(BPF_REG_3, sizeof(LastSwitch));
  code.set(BPF_REG_4, BPF_RB_NO_WAKEUP);
  code.call(BPF_FUNC_ringbuf_output);
  code.finish();
  return code.load("oprof_exits", BPF_PROG_TYPE_RAW_TRACEPOINT);
}

class ExitProbe final : public ExitAccounting {
 public:
  // The ring is a page with our position, a page with the kernel's, and its bytes twice over.
  ExitProbe(const UniqueFd& ring, std::size_t bytes, UniqueFd link)
      : link_(std::move(link)),
        bytes_(bytes),
        ours_(mmap(nullptr, page_, PROT_READ | PROT_WRITE, MAP_SHARED, ring.get(), 0)),
        theirs_(mmap(nullptr, page_ + 2 * bytes, PROT_READ, MAP_SHARED, ring.get(),
                     static_cast<off_t>(page_))) {}
  ~ExitProbe() override {
    if (ours_ != MAP_FAILED) munmap(ours_, page_);
    if (theirs_ != MAP_FAILED) munmap(theirs_, page_ + 2 * bytes_);
  }
  [[nodiscard]] bool works() const { return link_ && ours_ != MAP_FAILED && theirs_ != MAP_FAILED; }

  void read(std::vector<ThreadAccount>& accounts) override {
    // The kernel's positions are of its word size, and start their pages.
    const std::atomic_ref consumed(*static_cast<std::size_t*>(ours_));
    const std::size_t end =
        std::atomic_ref(*static_cast<std::size_t*>(theirs_)).load(std::memory_order_acquire);
    std::size_t position = consumed.load(std::memory_order_relaxed);
    for (; position != end; position += BPF_RINGBUF_HDR_SZ + sizeof(LastSwitch)) {
      std::byte* head = static_cast<std::byte*>(theirs_) + page_ + (position & (bytes_ - 1));
      const std::atomic_ref length(*reinterpret_cast<std::uint32_t*>(head));
      if ((length.load(std::memory_order_acquire) & BPF_RINGBUF_BUSY_BIT) != 0) break;
      const auto last =
          ByteReader({head + BPF_RINGBUF_HDR_SZ, sizeof(LastSwitch)}).read<LastSwitch>();
      accounts.push_back({.tid = static_cast<std::uint32_t>(last.pid_and_tid),
                          .cpu_time = last.cpu_time,
                          .at_last_switch = true});
    }
    consumed.store(position, std::memory_order_release);
  }

 private:
  const std::size_t page_ = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  UniqueFd link_;
  std::size_t bytes_;
  void* ours_;
  void* theirs_;
};

}  // namespace

std::unique_ptr<ExitAccounting> open_exit_probe(std::size_t cpus) {
  if (!in_initial_pid_namespace()) return nullptr;
  const std::size_t bytes = std::min(std::bit_ceil(cpus) * kExitRingBytesPerCpu, kLargestExitRing);
  const UniqueFd ring(call_bpf(BPF_MAP_CREATE, [&](bpf_attr& attr) {
    attr.map_type = BPF_MAP_TYPE_RINGBUF;
    attr.max_entries = bytes;
  }));
  if (!ring) return nullptr;
  constexpr std::array<std::string_view, 2> kRuntime = {"se", "sum_exec_runtime"};
  const std::optional<std::uint32_t> offset = kernel_member_offset("task_struct", kRuntime);
  if (!offset) return nullptr;
  const UniqueFd program = load_exit_program(ring, static_cast<std::int32_t>(*offset));
  // Where the tracepoint has no fourth argument, this is refused.
  auto probe =
      std::make_unique<ExitProbe>(ring, bytes, attach_to_tracepoint(program, "sched_switch"));
  return probe->works() ? std::move(probe) : nullptr;
}

}  // namespace oprof
