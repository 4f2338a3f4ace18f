#include "daemon/unwind/walk.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <bit>

#include "daemon/code/capture.h"
#include "daemon/unwind/step.h"

namespace oprof {
namespace {

using Chain = std::span<const std::uint64_t>;

// The addresses that follow that marker in a call chain.
Chain chain_part(Chain chain, std::uint64_t context) {
  const auto marker = std::ranges::find(chain, context);
  if (marker == chain.end()) return {};
  const auto is_marker = [](std::uint64_t entry) {
    return entry >= static_cast<std::uint64_t>(PERF_CONTEXT_MAX);
  };
  return {marker + 1, std::find_if(marker + 1, chain.end(), is_marker)};
}

}  // namespace

bool Walk::start(std::uint16_t machine, std::size_t longest_kernel_chain) {
  frames_.clear();
  unwinding_.frames.time = sample_.time;
  unwinding_.frames.application = locator_.application();
  if (sample_.stack_depth == 0) {
    add_leaf();
    return finish(sample_.stack_is_lost ? StackEnd::kStackLost : StackEnd::kNotRecorded);
  }
  if (sample_.in_kernel) {
    add_leaf();
    const Chain chain = chain_part(sample_.callchain, PERF_CONTEXT_KERNEL);
    for (std::size_t index = 1; index < chain.size(); ++index) {
      frames_.push_back(locator_.in_kernel(chain[index] - 1));
    }
    kernel_frames_ = frames_.size();
    if (chain.size() >= longest_kernel_chain) return finish(StackEnd::kKernelFrames);
    if (sample_.kernel_thread) return finish(StackEnd::kWhole);
  }
  if (load_sampled_registers(sample_, machine, state_)) return start_in_user_code();
  return finish(follow_user_chain());
}

void Walk::add_leaf() {
  frames_.push_back(sample_.guest_mode != 0 ? locator_.in_guest()
                    : sample_.in_kernel     ? locator_.in_kernel(sample_.ip)
                                        : locator_.in_process(sample_.ip, Loaded::kNames).frame);
}

// The kernel's own walk of frame pointers, which is all that `perf record -g` has.
StackEnd Walk::follow_user_chain() {
  const Chain chain = chain_part(sample_.callchain, PERF_CONTEXT_USER);
  if (!sample_.in_kernel) add_leaf();
  if (chain.empty()) return StackEnd::kNoUserState;
  for (std::size_t index = sample_.in_kernel ? 0 : 1; index < chain.size(); ++index) {
    const Site site = locator_.in_process(chain[index] - (index == 0 ? 0 : 1), Loaded::kRules);
    if (site.frame.image == nullptr) break;
    frames_.push_back(site.frame);
    if (site.rules != nullptr &&
        site.rules->rules().find(site.frame.address).kind == Rule::Kind::kOutermost) {
      return StackEnd::kWhole;
    }
  }
  return StackEnd::kNoRule;
}

bool Walk::start_in_user_code() {
  const Architecture& cpu = *state_.cpu;
  stack_ = {sample_.stack, state_.registers.get(cpu.stack_pointer).value_or(0), cpu.word_size};
  if (sample_.capture != nullptr) use_capture(*sample_.capture);
  if (cpu.has_link_register) {
    address_bits_ >>= std::countl_zero(unwinding_.space->highest_address() | 1);
  }
  plain_.start(stack_, state_);
  site_ = locator_.in_process(state_.pc, Loaded::kRules);
  if (!sample_.in_kernel) {
    // A precise event reports an instruction a little before the one that the registers are at.
    frames_.push_back(locator_.in_process(sample_.ip, Loaded::kRules).frame);
    if (site_.frame.image == nullptr) return finish(StackEnd::kNoRule);
  } else if (site_.frame.image == nullptr) {
    return finish(StackEnd::kNoUserState);  // During exec, the registers are the old program's.
  } else {
    frames_.push_back(site_.frame);
  }
  return may_go_on();
}

void Walk::use_capture(const Capture& capture) {
  state_.goroutine_sp = capture.goroutine_sp;
  state_.goroutine_pc = capture.goroutine_pc;
  captured_.reserve(capture.pieces.size());
  for (const auto& [address, bytes] : capture.pieces) {
    if (address != stack_.address) {
      stack_.next =
          &captured_.emplace_back(StackCopy{bytes, address, stack_.word_size, stack_.next});
    } else if (bytes.size() > stack_.bytes.size()) {
      stack_.bytes = bytes;
    }
  }
}

// Only on demand, since a second copy slows every step.
void Walk::use_word_below_stack() {
  if (sample_.word_below_stack == 0 || !red_zone_.bytes.empty()) return;
  red_zone_ = {std::as_bytes(std::span(&sample_.word_below_stack, 1)),
               stack_.address - sizeof sample_.word_below_stack, stack_.word_size, stack_.next};
  stack_.next = &red_zone_;
}

// Nothing if no runtime knows the frame.
std::optional<bool> Walk::step_by_runtime() {
  ThreadState thread{state_.pc, state_.interrupted, state_.registers};
  const RuntimeWalk walked = locator_.walk_generated(stack_, thread, unwinding_.frames);
  if (walked == RuntimeWalk::kNotOwn) return std::nullopt;
  if (walked != RuntimeWalk::kAtCaller) return finish(unwinding_.frames.end);
  state_ = {
      .cpu = state_.cpu, .pc = thread.pc, .interrupted = false, .registers = thread.registers};
  plain_.start(stack_, state_);
  return enter_caller(state_.pc - 1, StackEnd::kBadFrame);
}

Rule Walk::generated_rule() {
  const std::optional<Rule> rule = locator_.compiled_script_rule(stack_, state_);
  return rule ? *rule : locator_.generated_rule(state_.pc, is_at_call(), *state_.cpu);
}

bool Walk::step_by_any_rule() {
  if (plain_.is_at_root()) return finish(StackEnd::kWhole);
  plain_.update(state_);
  if (const std::optional<bool> more = site_.rules == nullptr ? step_by_runtime() : std::nullopt) {
    return *more;
  }
  const Rule rule =
      site_.rules != nullptr ? site_.rules->rules().find(site_.frame.address) : generated_rule();
  const bool guess = rule.kind == Rule::Kind::kUnknown;
  if (is_at_call()) {
    // These were returned to but made no call, so the byte before them is not theirs.
    if (rule.kind == Rule::Kind::kFiberRoot || rule.kind == Rule::Kind::kSignalContext ||
        rule.kind == Rule::Kind::kInterrupted) {
      ++frames_.back().address;
    }
    // Go keeps a frame pointer in every frame, and zero in a goroutine's first.
    if (guess && site_.rules != nullptr && site_.rules->facts().is_go != 0 &&
        state_.registers.get(state_.cpu->frame_pointer) == 0U) {
      return finish(StackEnd::kWhole);
    }
  }
  if (rule.expression_size != 0) use_word_below_stack();
  const std::optional<StackEnd> end =
      guess ? step_by_frame_pointer(stack_, state_) : step_by_rule(rule, stack_, state_);
  // Whether there is a rule for generated code, or a frame pointer, shows only in the stack.
  if (end) return finish(guess && has_no_copy() ? StackEnd::kCopyEnded : *end);
  if (guess && !state_.cpu->has_link_register) pass_chained_frames();
  state_.pc &= address_bits_;
  plain_.start(stack_, state_);
  return enter_caller(state_.pc - (is_at_call() ? 1 : 0),
                      guess ? StackEnd::kNoRule : StackEnd::kBadFrame);
}

// Such frames come in long runs. This takes 43% off a sample of JavaScript that is 1,000 deep.
void Walk::pass_chained_frames() {
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kBytesAhead = 768;
  std::size_t fetched = 0;
  while (frames_.size() < sample_.stack_depth) {
    std::optional<Frame> frame = locator_.chained_frame(state_.pc - 1);
    if (!frame) return;
    const std::uint64_t sp = state_.registers.get(state_.cpu->stack_pointer).value_or(0);
    // Each frame leads to the next, so nothing else hides the wait for memory.
    const std::size_t offset = std::min<std::uint64_t>(sp - stack_.address, stack_.bytes.size());
    const std::size_t wanted = std::min(offset + kBytesAhead, stack_.bytes.size());
    for (fetched = std::max(fetched, offset); fetched < wanted; fetched += kCacheLine) {
      prefetch(&stack_.bytes[fetched]);
    }
    // A step that fails changes nothing, and is left to the caller to explain.
    if (step_by_frame_pointer(stack_, state_)) return;
    frame->stack_offset = static_cast<std::uint32_t>(sp - stack_.address);
    add_caller(*frame);
  }
}

bool Walk::enter_caller(std::uint64_t address, StackEnd if_unmapped) {
  site_ = locator_.in_process(address, Loaded::kRules);
  if (site_.frame.image == nullptr) return finish(if_unmapped);
  if (plain_.stack_pointer() != 0) site_.frame.stack_offset = stack_offset();
  frames_.push_back(site_.frame);
  return may_go_on();
}

bool Walk::may_go_on() {
  plain_.expect_nothing();
  if (frames_.size() > sample_.stack_depth) return finish(StackEnd::kDepthLimit);
  frames_left_ = sample_.stack_depth - frames_.size();
  return site_.rules != nullptr || site_.generated || finish(StackEnd::kImageUnread);
}

// Whether one of the kernel's outermost frames is in a function whose name starts so.
bool Walk::entered_kernel_for(std::string_view prefix) const {
  constexpr std::size_t kOutermost = 8;
  const auto kernel = std::span(frames_).first(kernel_frames_);
  return std::ranges::any_of(kernel.last(std::min(kernel.size(), kOutermost)), [&](Frame frame) {
    const std::optional<NamedCode> code = frame.image->function_at(frame.address, sample_.time);
    return code && code->name.starts_with(prefix);
  });
}

// No record tells why there is no user stack, but the kernel's frames may.
StackEnd Walk::explain(StackEnd end) const {
  // Before Linux 6.16, an ending thread has registers but no memory.
  if (end == StackEnd::kCopyEnded && has_no_copy() && entered_kernel_for("do_exit")) {
    return StackEnd::kNoUserState;
  }
  // A process can have threads that never leave the kernel, as for io_uring and vhost.
  if (end == StackEnd::kNoUserState && state_.pc == 0 && entered_kernel_for("ret_from_fork")) {
    return StackEnd::kWhole;
  }
  return end;
}

bool Walk::finish(StackEnd end) {
  end = explain(end);
  if (sample_.stack_depth != 0 && frames_.size() > sample_.stack_depth) {
    frames_.resize(sample_.stack_depth);
    end = StackEnd::kDepthLimit;
  }
  unwinding_.frames.end = end;
  unwinding_.ready = !locator_.must_wait();
  return false;
}

}  // namespace oprof
