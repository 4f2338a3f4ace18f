#include "daemon/sources/probes/call_pairer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "daemon/bpf/saved_registers.h"
#include "daemon/sources/waits/wait_sample.h"
#include "libop/image/demangle.h"
#include "libop/model/call_labels.h"
#include "libop/model/trace.h"

namespace oprof {
namespace {

constexpr std::uint32_t kCallerOnly = 2;
// For calls that go on. Past the first they lose their stacks, and past the second themselves.
constexpr std::size_t kBytesForOpenStacks = 64 << 20;
constexpr std::size_t kBytesForOpenCalls = 128 << 20;

}  // namespace

Sample CallPairer::sample_of(const bpf::probe_head& head, Bytes record, std::uint64_t caller,
                             Batch& batch) {
  const PairedFunction& function = functions_[head.site.function];
  const bool is_call = (head.site.flags & bpf::kSiteEnters) != 0;
  WaitSample hit{.time = static_cast<Nanoseconds>(head.time),
                 .pid = head.place.pid,
                 .tid = head.tid,
                 .cpu = head.cpu,
                 .weight = 1,
                 .user_ip = function.in_kernel ? 0 : head.ip};
  values_[head.site.reader]->add_labels(read_, hit.labels);

  ByteReader in(record);
  in.seek(offsetof(bpf::probe_record, kernel_frames));
  std::vector<std::uint64_t> frames(head.kernel_frame_count);
  for (std::uint64_t& frame : frames) frame = in.read<std::uint64_t>();
  // At a function's start, a walk by frame pointers misses its caller.
  if (is_call && frames.size() > 1 && frames[1] != caller)
    frames.insert(frames.begin() + 1, caller);
  hit.kernel_frames = frames;

  const bool has_stack =
      record.size() > sizeof(bpf::probe_record) && held_bytes_ < kBytesForOpenStacks;
  std::vector<std::uint64_t> registers;
  if (has_stack && head.stack_pages != 0) {
    SavedRegisters saved;
    std::memcpy(saved, &record[offsetof(bpf::probe_record, registers)], sizeof saved);
    sample_registers(saved, user_register_mask(), registers);
    hit.user_registers = registers;
    hit.user_is_32_bit = runs_32_bit_code(saved);
    in.seek(offsetof(bpf::probe_record, gaps));
    hit.stack_gaps = in.read<bpf::stack_gaps>();
    in.seek(sizeof(bpf::probe_record) + saved[kSavedStackPointer] % bpf::kStackPage);
    hit.user_stack = in.take(std::uint64_t{head.stack_pages} * bpf::kStackPage -
                             saved[kSavedStackPointer] % bpf::kStackPage);
  }
  if (!has_stack && depths_.of_all != 0) {
    add_notice(batch.notices,
               "Some hits of probes came too fast for whole stacks, which then end early; counts "
               "and times remain true.");
  }
  // The third frame is only there to be cut off, so that the stack is marked as cut by its depth.
  const std::uint64_t caller_alone[] = {head.ip, caller, caller};
  if (is_call && !function.in_kernel && registers.empty()) hit.user_frames = caller_alone;
  const std::uint32_t depth =
      std::max(depths_.of_all, is_call ? std::max(depths_.of_long_calls, kCallerOnly) : 0);
  return to_sample(hit, function.event, has_stack ? depth : std::min(depth, kCallerOnly));
}

Nanoseconds CallPairer::add(Bytes record, Batch& batch) {
  ByteReader in(record);
  const auto head = in.read<bpf::probe_head>();
  if (!in.at_end()) read_ = in.read<bpf::probe_values>();
  const auto time = static_cast<Nanoseconds>(head.time);
  const int flags = head.site.flags;
  if ((flags & bpf::kSiteHit) != 0) {
    batch.samples.push_back(sample_of(head, record, 0, batch));
    return time;
  }
  if (flags >= bpf::kThreadEnds) {
    end_task(head, batch);
    return time;
  }

  const auto found =
      stacks_.try_emplace({head.place.pid, head.place.owner, head.place.stack}).first;
  OpenStack& stack = found->second;
  std::vector<OpenCall>& calls = stack.calls;
  const auto lies_below = [&](std::int64_t position) {
    return !calls.empty() && calls.back().start.place.position < position;
  };
  const std::int64_t here = head.place.position;
  if ((flags & bpf::kSiteUnwinds) != 0) {
    while (lies_below(here + 1)) end_call(stack, time, nullptr, batch);
  }
  while (lies_below(here)) end_call(stack, 0, nullptr, batch);
  if ((flags & bpf::kSiteEnters) != 0) start_call(stack, head, record, batch);
  if ((flags & bpf::kSiteReturns) != 0) {
    while (lies_below(here + 1)) {
      // Else it is a later call's return, from code that a timed function may also jump to.
      const bool is_own = calls.back().start.return_address == head.return_address ||
                          functions_[calls.back().start.site.function].in_kernel;
      is_own ? end_call(stack, time, &head, batch) : end_call(stack, 0, nullptr, batch);
    }
  }
  // All the calls that have jumped here from one to the next.
  for (auto call = calls.rbegin(); (flags & bpf::kSiteJumps) != 0 && call != calls.rend(); ++call) {
    if (call->start.place.position != here) break;
    const std::vector<std::uint16_t>& watched =
        functions_[call->start.site.function].watched_returns;
    if (std::ranges::count(watched, call->start.return_address % bpf::kStackPage) == 0) {
      call->jumped = time;
    }
  }
  if (calls.empty()) {
    stacks_.erase(found);
  } else {
    calls.back().last_seen = time;
  }
  return time;
}

void CallPairer::start_call(OpenStack& stack, const bpf::probe_head& head, Bytes record,
                            Batch& batch) {
  std::vector<OpenCall>& calls = stack.calls;
  const PairedFunction& function = functions_[head.site.function];
  // A call at the same place has jumped here, unless it has ended unseen. If its function comes
  // again, it is taken to be over, or functions that jump to each other would pile up.
  std::size_t staying = calls.size();
  for (std::size_t at = staying; at > 0; --at) {
    const OpenCall& other = calls[at - 1];
    if (other.start.place.position != head.place.position) break;
    const bool is_same = other.start.site.function == head.site.function;
    const bool goes_on = other.start.return_address == head.return_address && other.jumped == 0;
    if (is_same && goes_on && function.function->loops_to_entry) return;
    if (is_same || !goes_on) staying = at - 1;
  }
  while (calls.size() > staying) end_call(stack, 0, nullptr, batch);

  const auto time = static_cast<Nanoseconds>(head.time);
  if (held_bytes_ > kBytesForOpenCalls) {
    batch.losses.push_back({{LossCause::kExactEvents, 1}, {time, time}});
    return;
  }
  const bool is_tail_call = !calls.empty() &&
                            calls.back().start.place.position == head.place.position &&
                            functions_[calls.back().start.site.function].function->names.back() !=
                                function.function->names.back();
  const std::uint64_t caller = is_tail_call ? calls.back().start.ip + 1 : head.return_address;
  const bool is_recursive = std::ranges::count(stack.functions, head.site.function) != 0;
  if (!is_recursive) stack.functions.push_back(head.site.function);
  calls.push_back({sample_of(head, record, caller, batch), head, time, 0, 0, is_recursive});
  held_bytes_ += sizeof(OpenCall) + calls.back().sample.held_bytes();
}

void CallPairer::end_call(OpenStack& stack, Nanoseconds end, const bpf::probe_head* result,
                          Batch& batch) {
  OpenCall call = std::move(stack.calls.back());
  stack.calls.pop_back();
  if (!call.is_recursive) stack.functions.pop_back();
  Sample& sample = call.sample;
  held_bytes_ -= sizeof(OpenCall) + sample.held_bytes();
  const PairedFunction& function = functions_[call.start.site.function];
  if (result == nullptr && call.jumped != 0) {
    end = call.jumped;
    add_notice(batch.notices,
               fmt::format("Some calls of {} are timed only up to its last jump, into code without "
                           "probes: time that code, or a caller.",
                           demangle(function.function->names.front())));
  } else if (end == 0) {
    end = call.last_seen;
    if (function.in_kernel) {
      add_notice(batch.notices,
                 "The kernel missed some returns, as it follows only a few calls of one function "
                 "at once: those calls are unfinished, and their times too short.");
    }
  }
  // One probe serves both ends of a function of a few instructions.
  const Nanoseconds duration = std::max<Nanoseconds>(end - sample.raw.time, 1);
  WaitDetail& detail = *sample.wait;
  const bool is_wanted = values_[call.start.site.reader]->add_result(
      result != nullptr ? std::optional<std::uint64_t>(result->result) : std::nullopt,
      read_.texts[0], call.start.failed, detail.labels);
  if (!stack.calls.empty()) {
    OpenCall& caller = stack.calls.back();
    caller.in_callees += std::max(is_wanted ? duration : 0, call.in_callees);
    caller.last_seen = std::max({caller.last_seen, end, call.last_seen});
  }
  if (!is_wanted) return;

  if (depths_.of_all == 0 && duration < kLongEvent) sample.raw.stack_depth = kCallerOnly;
  sample.raw.time += duration;
  sample.weight = std::max<Nanoseconds>(duration - call.in_callees, 0);
  detail.longest = detail.span = duration;
  detail.labels.emplace_back(kCallTimeKey, std::to_string(call_time_bucket(duration)));
  if (call.is_recursive) detail.labels.emplace_back(kRecursiveKey);
  if (result == nullptr) detail.labels.emplace_back(kUnfinishedKey);
  batch.samples.push_back(std::move(sample));
}

// An exec also ends the process's other threads, and leaves the kernel's own calls alone.
void CallPairer::end_task(const bpf::probe_head& head, Batch& batch) {
  const std::uint32_t pid = head.place.pid;
  const bool is_exec = head.site.flags != bpf::kThreadEnds;
  auto entry = stacks_.lower_bound({pid, is_exec || head.tid == pid ? 0 : head.tid, 0});
  while (entry != stacks_.end() && std::get<0>(entry->first) == pid) {
    const std::uint32_t owner = std::get<1>(entry->first);
    OpenStack& stack = entry->second;
    if (is_exec ? functions_[stack.calls.back().start.site.function].in_kernel
                : owner != head.tid && owner != 0) {
      if (!is_exec && head.tid != pid) break;
      ++entry;
      continue;
    }
    // The addresses would be looked up in the new program.
    for (OpenCall& call : stack.calls)
      call.sample.wait->has_place = head.site.flags != bpf::kProgramEnded;
    while (!stack.calls.empty())
      end_call(stack, static_cast<Nanoseconds>(head.time), nullptr, batch);
    entry = stacks_.erase(entry);
  }
}

void CallPairer::end_all(Nanoseconds time, Batch& batch) {
  for (auto& [key, stack] : stacks_) {
    while (!stack.calls.empty()) end_call(stack, time, nullptr, batch);
  }
  stacks_.clear();
}

}  // namespace oprof
