#include "daemon/sources/waits/wait_sample.h"

#include <algorithm>
#include <memory>
#include <vector>

namespace oprof {
namespace {

std::vector<Capture::StackPiece> pieces_between_gaps(const WaitSample& wait) {
  const bpf::stack_gaps& gaps = wait.stack_gaps;
  std::vector<Capture::StackPiece> pieces;
  std::uint64_t address = stack_pointer(wait.user_registers);
  Bytes rest = wait.user_stack;
  for (std::uint32_t step = 0; step < 8 * sizeof gaps.missing && !rest.empty(); ++step) {
    const std::size_t size = bpf::kStackPage - address % bpf::kStackPage;
    if ((gaps.missing >> step & 1) == 0) {
      pieces.push_back({address, rest.first(std::min(size, rest.size()))});
      rest = rest.subspan(pieces.back().bytes.size());
    }
    address += size;
    if (step == gaps.long_step) address += std::uint64_t{gaps.long_pages} * bpf::kStackPage;
  }
  return pieces;
}

Capture capture_of(const WaitSample& wait) {
  Capture capture;
  if (wait.stack_gaps.missing != 0) capture.pieces = pieces_between_gaps(wait);
  ByteReader reader(wait.script);
  const auto go = reader.read<bpf::stacks_capture>();
  if (go.kind != bpf::kStacksCapture) {
    capture.script.assign(wait.script.begin(), wait.script.end());
    return capture;
  }
  capture.goroutine_sp = go.goroutine_sp;
  capture.goroutine_pc = go.goroutine_pc;
  capture.pieces.push_back({go.goroutine_sp, reader.take(reader.remaining())});
  return capture;
}

}  // namespace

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
  const bool has_stack = !wait.lacks_callers && (has_registers || !callchain.empty());
  Sample sample{.raw = {.time = wait.time,
                        .pid = wait.pid,
                        .ip = in_kernel ? wait.kernel_frames[0] : wait.user_ip,
                        .in_kernel = in_kernel,
                        .stack_depth = has_stack ? stack_depth : 0,
                        .stack_is_lost = !has_stack && stack_depth != 0,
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
  sample.wait = std::make_unique<WaitDetail>(
      WaitDetail{wait.samples, wait.longest, wait.span, wait.span_after, wait.labels,
                 sample.raw.ip != 0, wait.futex, wait.stack_label, wait.is_for_label});
  if (!wait.script.empty() || wait.stack_gaps.missing != 0) {
    sample.capture = std::make_unique<Capture>(capture_of(wait));
    sample.raw.capture = sample.capture.get();
  }
  if (wait.stack_gaps.missing != 0) sample.raw.stack = {};
  sample.detach(/*keep_stack=*/sample.raw.stack_depth != 0);
  return sample;
}

}  // namespace oprof
