#include "daemon/sources/waits/wait_sample.h"

#include <memory>
#include <vector>

namespace oprof {

Sample to_sample(const WaitSample& wait, std::uint32_t number, std::uint32_t stack_depth) {
  std::vector<std::uint64_t> callchain;
  const auto add_frames = [&](std::uint64_t context, std::span<const std::uint64_t> frames) {
    if (!frames.empty()) callchain.push_back(context);
    callchain.insert(callchain.end(), frames.begin(), frames.end());
  };
  add_frames(PERF_CONTEXT_KERNEL, wait.kernel_frames);
  add_frames(PERF_CONTEXT_USER, wait.user_frames);
  const bool in_kernel = !wait.kernel_frames.empty();
  const bool has_registers = !wait.user_registers.empty();
  Sample sample{.raw = {.time = wait.time,
                        .pid = wait.pid,
                        .ip = in_kernel ? wait.kernel_frames[0] : wait.user_ip,
                        .in_kernel = in_kernel,
                        .stack_depth = has_registers || !callchain.empty() ? stack_depth : 0,
                        .callchain = callchain,
                        .register_mask = user_register_mask(),
                        .registers = wait.user_registers,
                        .stack = wait.user_stack},
                .event = number,
                .tid = wait.tid,
                .cpu = wait.cpu,
                .weight = wait.weight};
  if (has_registers) {
    sample.raw.register_abi =
        wait.user_is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    if (!in_kernel) sample.raw.ip = program_counter(wait.user_registers);
  }
  sample.wait = std::make_unique<WaitDetail>(WaitDetail{wait.samples, wait.longest, wait.span,
                                                        wait.labels, sample.raw.ip != 0, wait.futex,
                                                        wait.waker, wait.is_waker});
  if (!wait.script.empty()) {
    sample.capture = std::make_unique<Capture>(Capture{{wait.script.begin(), wait.script.end()}});
    sample.raw.capture = sample.capture.get();
  }
  sample.detach(/*keep_stack=*/sample.raw.stack_depth != 0);
  return sample;
}

}  // namespace oprof
