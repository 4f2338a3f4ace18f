// Compiled code has frames of a fixed size, and uses rbp as any other register. The interpreter and
// most stubs keep a frame pointer. All that holds at calls. A thread that was stopped elsewhere may
// have half a frame, so there we look at its instructions.
#include "daemon/runtimes/hotspot/java_walk.h"

#include <algorithm>
#include <string_view>

#include "libop/cfi/frame_edge.h"
#include "libop/cfi/instruction.h"

namespace oprof {
namespace {

using namespace std::string_view_literals;

enum X86Register : std::uint8_t { kRax = 0, kRbx = 3, kRdi = 5, kRbp, kRsp, kR11 = 11, kR13 = 13 };

// How far below its frame pointer an interpreted frame keeps each.
constexpr std::uint64_t kCallersSpSlot = 8;
constexpr std::uint64_t kMethodSlot = 24;
constexpr std::uint64_t kBytecodeSlot = 64;

// A frame of which `size` bytes are on the stack, the return address among them.
struct PartialFrame {
  std::uint64_t size = 8;
  bool holds_rbp = false;
};

std::optional<ScannedInstruction> instruction_at(const CodeBlob& blob, std::uint64_t address) {
  const std::uint64_t offset = address - blob.code_start;
  if (offset >= blob.code.size()) return std::nullopt;
  return decode_x86(bytes_of(blob.code).subspan(offset), /*is_64_bit=*/true);
}

// Nothing if the frame is complete before `pc`.
std::optional<PartialFrame> in_prologue(const CodeBlob& blob, std::uint64_t at, std::uint64_t pc) {
  constexpr std::uint64_t kLongestPrologue = 256;
  if (pc - at > kLongestPrologue) return std::nullopt;
  PartialFrame frame;
  while (frame.size < blob.frame_size || !frame.holds_rbp) {
    if (at >= pc) return frame;
    const std::optional<ScannedInstruction> next = instruction_at(blob, at);
    if (!next) break;
    frame.size -= next->stack_pointer.amount;
    frame.holds_rbp = frame.holds_rbp || next->saves_frame_pointer;
    at += next->length;
  }
  return std::nullopt;
}

// Nothing unless the code runs straight on to its return, or leaves by a jump after popping rbp.
std::optional<PartialFrame> in_epilogue(const CodeBlob& blob, std::uint64_t pc) {
  using Flow = ScannedInstruction::Flow;
  using Write = ScannedInstruction::Write;
  constexpr int kLongestEpilogue = 6;
  PartialFrame frame;
  for (int count = 0; count < kLongestEpilogue; ++count) {
    const std::optional<ScannedInstruction> next = instruction_at(blob, pc);
    if (!next) break;
    if (next->flow == Flow::kReturn || frame.holds_rbp) return frame;
    if (!next->runs_on() || next->flow == Flow::kCall ||
        next->stack_pointer.write > Write::kFromItself) {
      break;
    }
    frame.size += next->stack_pointer.amount;
    frame.holds_rbp = next->restores_frame_pointer && next->stack_pointer.amount == 8;
    pc += next->length;
  }
  return std::nullopt;
}

// What the code has pushed on top of its frame for a moment, as to check a type. It shows in what
// is popped before the next call or the epilogue.
std::uint64_t bytes_above_frame(const CodeBlob& blob, std::uint64_t pc) {
  using Flow = ScannedInstruction::Flow;
  using Write = ScannedInstruction::Write;
  constexpr int kMostInstructions = 48;
  std::int64_t popped = 0;
  std::int64_t most = 0;
  for (int count = 0; count < kMostInstructions; ++count) {
    const std::optional<ScannedInstruction> next = instruction_at(blob, pc);
    if (!next || next->flow == Flow::kCall || (!next->runs_on() && !next->target)) break;
    if (next->stack_pointer.write > Write::kFromItself || next->restores_frame_pointer) break;
    if (next->stack_pointer.write == Write::kFromItself) {
      if (in_epilogue(blob, pc).value_or(PartialFrame{}).size == blob.frame_size) break;
      popped += next->stack_pointer.amount;
      most = std::max(most, popped);
    }
    pc += next->flow == Flow::kJump ? next->target.value_or(0) : next->length;
  }
  return most;
}

// An address just before the place that the code will reach next. That mostly follows it in memory,
// but not at the end of a loop.
std::uint64_t before_next_place(const CodeBlob& blob, std::uint64_t pc) {
  using Flow = ScannedInstruction::Flow;
  constexpr int kMostInstructions = 256;
  const CodeBlob::Place* place = blob.place_after(pc);
  std::uint64_t at = pc;
  for (int count = 0; count < kMostInstructions && (!place || at < place->address); ++count) {
    const std::optional<ScannedInstruction> next = instruction_at(blob, at);
    if (!next || next->flow == Flow::kCall) break;
    const std::uint64_t target = at + next->target.value_or(0);
    if (next->target && (next->flow == Flow::kJump || target <= pc)) {
      const CodeBlob::Place* there = blob.place_after(target - 1);
      if (there != nullptr && (target > pc || there->address <= at)) return there->address - 1;
    }
    if (!next->runs_on()) break;
    at += next->length;
  }
  return pc;
}

std::optional<PartialFrame> partial_frame(const CodeBlob& blob, std::uint64_t pc) {
  if (pc < blob.entry || blob.frame_size == 0) return PartialFrame{};
  // These lead from one of its own calls to the interpreter.
  if (blob.stubs_start != 0 && pc >= blob.stubs_start) return PartialFrame{};
  if (const auto frame = in_prologue(blob, blob.loop_entry, pc)) return frame;
  if (const auto frame = in_prologue(blob, blob.entry, pc)) return frame;
  return in_epilogue(blob, pc);
}

// What a compiled method's instructions say of one place in it.
struct CompiledSite {
  std::uint64_t blob_serial = 0;
  std::uint64_t pc = 0;
  bool stopped = false;
  PartialFrame frame;
  std::uint64_t named_by = 0;  // The address whose scope it has, if a thread was stopped there.
};

// Samples come back to the same places, and decoding them each time took a quarter of our time.
const CompiledSite& compiled_site(const CodeBlob& blob, std::uint64_t pc, bool stopped) {
  constexpr std::size_t kRemembered = 4093;
  thread_local std::vector<CompiledSite> sites(kRemembered);
  CompiledSite& site = sites[pc % kRemembered];
  if (site.blob_serial == blob.serial && site.pc == pc && site.stopped == stopped) return site;
  site = {blob.serial, pc, stopped, {}, blob.block.start};
  if (const auto frame = stopped ? partial_frame(blob, pc) : std::nullopt) {
    site.frame = *frame;
  } else {
    site.frame = {blob.frame_size + bytes_above_frame(blob, pc), true};
    if (stopped) site.named_by = before_next_place(blob, pc);
  }
  return site;
}

bool follows_call(const CodeBlob& blob, std::uint64_t address) {
  const std::uint64_t offset = address - blob.code_start;
  if (offset < 5 || offset > blob.code.size()) return false;
  const auto before = [&](unsigned bytes) {
    return static_cast<std::uint8_t>(blob.code[offset - bytes]);
  };
  return before(5) == 0xe8 || (before(2) == 0xff && (before(1) & 0xf8) == 0xd0);
}

class JavaWalk {
 public:
  JavaWalk(const JvmLayout& layout, JavaCode& code, const StackCopy& stack, ThreadState& thread,
           std::vector<JavaFrame>& frames)
      : layout_(layout), code_(code), stack_(stack), thread_(thread), frames_(frames) {}

  std::optional<StackEnd> run() {
    pc_ = thread_.pc;
    sp_ = reg(kRsp);
    fp_ = reg(kRbp);
    stopped_ = thread_.interrupted;
    blob_ = code_.blob_at(site());
    do {
      frames_.push_back({site()});
      if (blob_ == nullptr) return StackEnd::kImageUnread;
      if (!step()) return copy_ended_ ? StackEnd::kCopyEnded : StackEnd::kBadFrame;
    } while (layout_.heap_at(pc_) != nullptr);
    thread_.pc = pc_;
    thread_.interrupted = false;
    thread_.registers.forget_all();
    thread_.registers.set(kRsp, sp_);
    thread_.registers.set(kRbp, fp_);
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::uint64_t site() const { return stopped_ ? pc_ : pc_ - 1; }
  [[nodiscard]] std::uint64_t reg(X86Register number) const {
    return thread_.registers.get(number).value_or(0);
  }
  std::uint64_t word(std::uint64_t address) {
    constexpr std::uint64_t kLargestFrame = 1 << 20;
    const std::optional<std::uint64_t> value = stack_.word_at(address);
    copy_ended_ = copy_ended_ || (!value && address - sp_ < kLargestFrame);
    return value.value_or(0);
  }

  // Moves to the caller, unless those cannot be its registers.
  bool enter(std::uint64_t pc, std::uint64_t sp, std::uint64_t fp) {
    if (pc == 0 || sp < sp_ + (stopped_ ? 0 : 8) || sp % 8 != 0) return false;
    const CodeBlob* caller = nullptr;
    if (layout_.heap_at(pc) == nullptr) {
      if (blob_->kind != CodeBlob::Kind::kStub) return false;  // Only those return to native code.
    } else if ((caller = code_.blob_at(pc - 1)) != nullptr) {
      if (pc == caller->deopt_handler || pc == caller->deopt_mh_handler) {
        pc = word(sp + caller->original_pc_offset);
      }
      if (!is_return_address(*caller, pc)) return false;
    } else {
      return false;
    }
    called_java_ = blob_->kind != CodeBlob::Kind::kStub;
    blob_ = caller;
    pc_ = pc;
    sp_ = sp;
    fp_ = fp;
    stopped_ = false;
    return true;
  }

  static bool is_return_address(const CodeBlob& blob, std::uint64_t pc) {
    // The interpreter pushes its return addresses, and a safepoint makes no call either.
    if (blob.kind == CodeBlob::Kind::kInterpreter || follows_call(blob, pc)) return true;
    const CodeBlob::Place* place = blob.place_after(pc - 1);
    return place != nullptr && place->address == pc;
  }

  bool leave(PartialFrame frame) {
    const std::uint64_t top = sp_ + frame.size;
    return enter(word(top - 8), top, frame.holds_rbp ? word(top - 16) : fp_);
  }
  bool leave_whole_frame() { return blob_->frame_size != 0 && leave({blob_->frame_size, true}); }
  bool leave_by_frame_pointer(std::uint64_t callers_sp) {
    return fp_ >= sp_ && enter(word(fp_ + 8), callers_sp, word(fp_));
  }

  bool step() {
    switch (blob_->kind) {
      case CodeBlob::Kind::kCompiled:
        return step_compiled();
      case CodeBlob::Kind::kInterpreter:
        return step_interpreted();
      case CodeBlob::Kind::kAdapter:
        return stopped_ && step_adapter();
      case CodeBlob::Kind::kDispatch:
        return stopped_ && leave({});
      default:
        return step_stub();
    }
  }

  bool step_compiled() {
    if (called_java_) return leave_whole_frame();
    const CompiledSite& site = compiled_site(*blob_, pc_, stopped_);
    if (stopped_) frames_.back().address = site.named_by;
    return leave(site.frame);
  }

  bool leave_stub_frame() {
    // The stub of a method's entry barrier has a cookie between the two words of its frame's
    // record.
    constexpr std::uint64_t kCookie = ~std::uint64_t{0};
    if (fp_ >= sp_ && word(fp_ + 8) == kCookie) return enter(word(fp_ + 16), fp_ + 24, word(fp_));
    return leave_by_frame_pointer(fp_ + 16);
  }

  bool step_stub() {
    if (!stopped_) return leave_whole_frame() || leave_stub_frame();
    const Bytes code = bytes_of(blob_->code);
    const Rule edge = rule_at_frame_edge(
        code.subspan(std::min<std::uint64_t>(pc_ - blob_->code_start, code.size())), kX86_64);
    if (edge.kind == Rule::Kind::kInferred) {
      return leave({static_cast<std::uint64_t>(edge.cfa_offset)});
    }
    if (blob_->frame_size != 0) {
      if (const auto frame = in_prologue(*blob_, blob_->code_start, pc_)) return leave(*frame);
      if (leave_whole_frame()) return true;
    }
    // One that is far off is some caller's.
    constexpr std::uint64_t kLargestStubFrame = 4096;
    return fp_ - sp_ < kLargestStubFrame && leave_stub_frame();
  }

  // It moves the return address by way of rax. A compiled caller's stack pointer goes to r13, which
  // until then holds anything.
  bool step_adapter() {
    constexpr std::uint64_t kLongestAdapter = 512;
    const std::string_view before =
        code_between(std::max(pc_ - kLongestAdapter, blob_->code_start), pc_);
    const auto has = [&](std::string_view bytes) {
      return before.find(bytes) != std::string_view::npos;
    };
    // pop rax; mov r13, rsp. Later versions have lea r13, [rsp + 8].
    if (!has("\x58\x4c\x8b\xec") && !has("\x4c\x8d\x6c\x24\x08")) {
      return leave({}) || enter(reg(kRax), sp_, fp_);
    }
    return enter(word(sp_), reg(kR13), fp_) || enter(reg(kRax), reg(kR13), fp_);
  }

  [[nodiscard]] std::string_view code_between(std::uint64_t from, std::uint64_t to) const {
    const std::string_view code = blob_->code;
    return from - blob_->code_start < code.size() ? code.substr(from - blob_->code_start, to - from)
                                                  : "";
  }

  bool note_method(std::uint64_t address, std::uint64_t bytecode) {
    const JavaMethod* method = code_.method_at(address);
    if (method == nullptr) return false;
    // A frame has its place in the bytecode only as of its last call.
    if (stopped_ && method->bytecode.holds(reg(kR13))) bytecode = reg(kR13);
    const std::uint64_t index = bytecode != 0 ? bytecode - method->bytecode.start : 0;
    if (index > method->bytecode.end - method->bytecode.start) return false;
    frames_.back().method = address;
    frames_.back().bytecode_index = static_cast<std::uint16_t>(index);
    return true;
  }

  // A method is entered with itself in rbx, and its caller's stack pointer in r13. The return
  // address is in rax while room is made for the locals.
  std::optional<bool> step_before_frame() {
    const auto entry = std::ranges::find_if(
        blob_->method_entries, [&](const AddressRange& range) { return range.holds(pc_); });
    if (entry == blob_->method_entries.end()) return std::nullopt;
    const std::string_view code = code_between(entry->start, entry->end);
    const std::size_t at = pc_ - entry->start;
    // push rax; push rbp; mov rbp, rsp
    const std::size_t push = code.find("\x50\x55\x48\x8b\xec"sv);
    if (push != std::string_view::npos && at > push + 2) return std::nullopt;
    const std::size_t pop = code.rfind("\x58\x4c\x8d\x74"sv, push);  // pop rax; lea r14, ...
    note_method(reg(kRbx), 0);
    const bool has_pushed_rbp = push != std::string_view::npos && at == push + 2;
    return enter(at > pop && at <= push ? reg(kRax) : word(sp_ + (has_pushed_rbp ? 8 : 0)),
                 reg(kR13), fp_);
  }

  // It returns by: leave; pop A; mov rsp, B; jmp A
  std::optional<bool> step_after_frame() {
    struct Exit {
      std::string_view leave_and_pop, jump;
      X86Register return_address, callers_sp;
    };
    constexpr std::uint64_t kLongestExit = 48;
    for (const Exit& exit : {Exit{"\xc9\x41\x5d", "\x41\xff\xe5", kR13, kRbx},
                             Exit{"\xc9\x5f", "\xff\xe7", kRdi, kR11}}) {
      const std::string_view code = code_between(pc_ - kLongestExit, pc_ + kLongestExit);
      const std::size_t left = code.rfind(exit.leave_and_pop, kLongestExit - 1);
      const std::size_t jump = code.find(exit.jump, left);
      if (jump == std::string_view::npos || jump < kLongestExit) continue;
      return enter(left == kLongestExit - 1 ? word(sp_) : reg(exit.return_address),
                   reg(exit.callers_sp), fp_);
    }
    return std::nullopt;
  }

  bool step_interpreted() {
    if (stopped_) {
      if (const std::optional<bool> stepped = step_before_frame()) return *stepped;
      if (const std::optional<bool> stepped = step_after_frame()) return *stepped;
    }
    if (fp_ < sp_) return false;
    const auto pushed = [&](std::uint64_t slot, std::uint64_t until_then) {
      return fp_ - sp_ >= slot ? word(fp_ - slot) : stopped_ ? until_then : 0;
    };
    return note_method(pushed(kMethodSlot, reg(kRbx)), pushed(kBytecodeSlot, 0)) &&
           leave_by_frame_pointer(pushed(kCallersSpSlot, reg(kR13)));
  }

  const JvmLayout& layout_;
  JavaCode& code_;
  const StackCopy& stack_;
  ThreadState& thread_;
  std::vector<JavaFrame>& frames_;
  const CodeBlob* blob_ = nullptr;
  std::uint64_t pc_ = 0;
  std::uint64_t sp_ = 0;
  std::uint64_t fp_ = 0;
  bool stopped_ = false;      // At `pc_`, with all its registers known. Else it made a call.
  bool called_java_ = false;  // Else it may have pushed arguments, or saved registers.
  bool copy_ended_ = false;
};

}  // namespace

std::optional<StackEnd> walk_java_frames(const JvmLayout& layout, JavaCode& code,
                                         const StackCopy& stack, ThreadState& thread,
                                         std::vector<JavaFrame>& frames) {
  return JavaWalk(layout, code, stack, thread, frames).run();
}

}  // namespace oprof
