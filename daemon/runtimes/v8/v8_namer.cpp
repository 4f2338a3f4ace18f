// Puts captured JavaScript frames in the place of the native ones that ran them.
//
// BPF has told each function's name, so a process may end at once. Lines and inlined functions need
// more of its memory: a sample waits until a worker has read that, or has tried to.
#include <algorithm>
#include <mutex>
#include <set>

#include "daemon/code/image_workers.h"
#include "daemon/runtimes/capture/mixed_stack.h"
#include "daemon/runtimes/v8/known_scripts.h"
#include "daemon/runtimes/v8/v8.h"

namespace oprof {
namespace {

constexpr std::uint64_t kV8JobKey = std::uint64_t{1} << 60;  // Apart from device numbers.

// A captured frame, and where it goes.
struct JsFrame {
  KnownScripts::Described* described = nullptr;
  std::size_t place = 0;    // Among the native frames, that of the first which it replaces,
  std::size_t end = 0;      // and of the first that called it.
  SourcePosition position;  // In `code`, if there is any, else in its function.
  JsCode* code = nullptr;
};

// The second is empty if there was no room for it.
std::pair<bpf::script_frame, bpf::script_frame> take_frame(
    std::span<const bpf::script_frame>& captured) {
  const std::pair taken(captured[0], captured.size() > 1 ? captured[1] : bpf::script_frame{});
  captured = captured.subspan(std::min<std::size_t>(captured.size(), 2));
  return taken;
}

// Its address does not tell: V8 may put its code right beside a program that is not relocated.
bool is_generated_code(const Frame& native) { return native.name != Frame::kByImage; }

// A table has the function's entry at -1, but so is an offset that could not be read.
SourcePosition position_of_bytecode(const KnownScripts::Described& function, std::int32_t offset) {
  return offset >= 0 ? position_at(function.positions, offset) : SourcePosition{};
}

class V8Namer final : public ScriptNamer {
 public:
  V8Namer(ImageWorkers& workers, CodeImage& image) : workers_(workers), image_(image) {}

  void add_description(Bytes record, Nanoseconds now) override {
    const std::lock_guard lock(mutex_);
    known_.add_description(record, now);
  }

  void forget_old(Nanoseconds now) override {
    const std::lock_guard lock(mutex_);
    known_.forget_old(now);
  }

  void prepare(const RawSample& sample, std::span<const bpf::script_frame> captured) override {
    const std::lock_guard lock(mutex_);
    sample_ = &sample;
    while (!captured.empty()) {
      const auto [entry, pc] = take_frame(captured);
      KnownScripts::Described* described = known_.described(entry.code);
      if (described == nullptr) continue;
      want_source(described->process, described->function);
      if ((entry.stack_offset & bpf::kV8InHandler) != 0) continue;
      JsFrame frame{described};
      locate(frame, pc.code - ((entry.stack_offset & bpf::kV8IsLeaf) != 0 ? 0 : 1), pc);
    }
  }

  bool name(const RawSample& sample, std::span<const bpf::script_frame> captured, Frames& stack,
            bool may_wait) override {
    const std::lock_guard lock(mutex_);
    sample_ = &sample;
    is_ready_ = true;
    find_frames(captured, stack);
    if (!is_ready_ && may_wait) return false;
    natives_.swap(stack.frames);
    stack.frames.clear();
    std::size_t kept = 0;
    for (const JsFrame& frame : frames_) {
      stack.frames.insert(stack.frames.end(), natives_.data() + kept,
                          natives_.data() + frame.place);
      add_frame(frame, stack);
      kept = frame.end;
    }
    stack.frames.insert(stack.frames.end(), natives_.data() + kept,
                        natives_.data() + natives_.size());
    limit_depth(sample.stack_depth, stack);
    return true;
  }

  void dispatch() override {
    const std::lock_guard lock(mutex_);
    std::erase_if(asked_, [this](const std::shared_ptr<JsProcess>& process) {
      if (std::exchange(process->is_being_read, true)) return false;
      const auto give_up = [this, process] {
        workers_.add_notice("A node's memory took too long to read, so its functions lack lines.");
        const std::lock_guard stuck_lock(mutex_);
        process->is_stuck = true;
      };
      workers_.prober.post(
          {kV8JobKey | process->pid, [this, process] { read(*process); }, give_up});
      return true;
    });
  }

 private:
  // A frame is told by its caller's stack pointer. One that the unwinder did not pass is a leftover
  // of some earlier call, unless the native stack was cut short before it.
  void find_frames(std::span<const bpf::script_frame> captured, const Frames& stack) {
    const std::vector<Frame>& native = stack.frames;
    const auto has_offset = [](const Frame& frame) { return frame.stack_offset != 0; };
    const std::size_t leaf = std::ranges::find_if(native, has_offset) - native.begin() - 1;
    frames_.clear();
    std::size_t caller = leaf + 1;
    while (!captured.empty()) {
      const auto [entry, pc] = take_frame(captured);
      const std::uint32_t offset = entry.stack_offset & ~bpf::kV8FrameFlags;
      while (caller < native.size() && native[caller].stack_offset < offset) ++caller;
      JsFrame frame{known_.described(entry.code), caller, caller};
      if (caller < native.size() && native[caller].stack_offset == offset) {
        place_frame(frame, entry, pc, native[caller - 1], leaf);
        ++caller;
      } else if (offset != 0 && (caller < native.size() || stack.end == StackEnd::kWhole)) {
        continue;
      }
      if (frame.described != nullptr)
        want_source(frame.described->process, frame.described->function);
      if (frames_.empty() || frames_.back().end <= frame.place) frames_.push_back(frame);
    }
  }

  // `native` is the frame just below its caller. If that is the leaf, it may be a builtin that has
  // no frame of its own.
  void place_frame(JsFrame& frame, const bpf::script_frame& entry, const bpf::script_frame& pc,
                   const Frame& native, std::size_t leaf) {
    const std::size_t below = frame.end - 1;
    if (is_generated_code(native)) {
      frame.place = below;
      if (frame.described != nullptr) locate(frame, native.address, pc);
      return;
    }
    const bool in_handler = (entry.stack_offset & bpf::kV8InHandler) != 0 && below <= leaf + 1;
    if (below == leaf && !in_handler) return;
    frame.place = in_handler ? leaf : below;
    if (frame.described != nullptr) {
      frame.position = position_of_bytecode(*frame.described, entry.position);
    }
  }

  // `pc` is another if the thread was in a callee that has no frame.
  void locate(JsFrame& frame, std::uint64_t address, const bpf::script_frame& pc) {
    if (pc.code == 0) return;
    const std::shared_ptr<JsProcess>& process = frame.described->process;
    JsCode* code = process->code_at(address);
    const bool has_bytes =
        code != nullptr && (pc.code - address > 1 || code->has(pc.code, pc.position));
    // Before it has made its frame, and after it has left it, a function is in its caller's.
    const bool is_current =
        has_bytes && (code->functions.empty() || code->functions[0].is(frame.described->function) ||
                      (address == pc.code && code->is_outside_frame(address)));
    if (!is_current) {
      const auto sought = process->sought_at.find(address);
      if ((sought == process->sought_at.end() || sought->second < sample_->time) && ask(process)) {
        process->wanted_codes.insert(address);
      }
      return;
    }
    code->used_at = sample_->time;
    frame.code = code;
    frame.position = position_at(code->read.positions, address - code->read.start);
    if (code->functions.empty()) {
      frame.position = position_of_bytecode(*frame.described, frame.position.offset);
    }
    for (const JsFunction& function : code->functions) want_source(process, function);
  }

  void want_source(const std::shared_ptr<JsProcess>& process, const JsFunction& function) {
    const JsScript& script = *function.script();
    if (script.source) return;
    // It may have moved, or have been sought in a process that had ended.
    if (script.read_at < std::min(script.used_at, sample_->time) && ask(process)) {
      process->wanted_scripts.insert(function.script());
    }
  }

  bool ask(const std::shared_ptr<JsProcess>& process) {
    if (process->is_stuck || sample_->time > monotonic_now()) return false;
    process->pid = sample_->pid;
    asked_.insert(process);
    is_ready_ = false;
    return true;
  }

  void add_function(JsFunction& function, SourcePosition position, Frames& stack) {
    const std::uint32_t line = function.line_at(position);
    const std::shared_ptr<const RuntimeFunction>& named = function.named();
    stack.name(stack.frames.emplace_back(Frame{&image_, named->address_of(line)}),
               {.function = named, .line = line});
  }

  void add_frame(const JsFrame& frame, Frames& stack) {
    SourcePosition position = frame.position;
    if (frame.code != nullptr && !frame.code->functions.empty()) {
      const std::vector<HeapCode::Inlining>& inlinings = frame.code->read.inlinings;
      // A caller has a lower number, unless the table is false.
      for (std::size_t above = inlinings.size();
           static_cast<std::size_t>(position.inlining) < above;) {
        above = position.inlining;
        add_function(frame.code->functions[inlinings[above].function], position, stack);
        position = inlinings[above].call;
      }
      if (JsFunction& own = frame.code->functions[0]; !own.is(frame.described->function)) {
        add_function(own, position, stack);
        position = {};
      }
    }
    if (frame.described != nullptr) {
      add_function(frame.described->function, position, stack);
    } else {
      stack.name(stack.frames.emplace_back(Frame{&image_, unreadable_->address_of(0)}),
                 {unreadable_});
    }
    if (frame.place == frame.end) return;
    const Frame replaced =
        link_frames(std::span(natives_).subspan(frame.place, frame.end - frame.place), stack);
    stack.names[stack.frames.back().name].native = replaced;
  }

  void read(JsProcess& process) {
    const Nanoseconds now = monotonic_now();
    std::unique_lock lock(mutex_);
    const std::set<std::uint64_t> addresses = std::exchange(process.wanted_codes, {});
    const std::set<std::shared_ptr<JsScript>> scripts = std::exchange(process.wanted_scripts, {});
    const std::uint32_t pid = process.pid;
    lock.unlock();
    HeapReader heap(pid, process.description);
    std::uint64_t read_until = 0;
    for (const std::uint64_t address : addresses) {
      std::optional<HeapCode> code = address < read_until ? std::nullopt : heap.code_at(address);
      if (code) read_until = code->start + code->instructions.size();
      const std::lock_guard code_lock(mutex_);
      if (code) known_.add_code(process, std::move(*code), now);
      process.sought_at[address] = now;
    }
    for (const std::shared_ptr<JsScript>& script : scripts) {
      lock.lock();
      const HeapScript sought = script->found;
      lock.unlock();
      std::optional<JsSource> source = heap.source_of(sought);
      const std::lock_guard source_lock(mutex_);
      if (source && !script->source) known_.add_source(*script, std::move(*source));
      script->read_at = now;
    }
    lock.lock();
    process.is_being_read = false;
  }

  ImageWorkers& workers_;
  CodeImage& image_;
  const std::shared_ptr<const RuntimeFunction> unreadable_ = std::make_shared<RuntimeFunction>(
      RuntimeFunction::of_script(kJavaScript.name, "[unreadable]", "", 0));

  std::mutex mutex_;
  KnownScripts known_;
  std::set<std::shared_ptr<JsProcess>> asked_;
  // For the sample that is being named.
  const RawSample* sample_ = nullptr;
  bool is_ready_ = true;
  std::vector<JsFrame> frames_;
  std::vector<Frame> natives_;
};

}  // namespace

std::unique_ptr<ScriptNamer> make_v8_namer(ImageWorkers& workers, CodeImage& image) {
  return std::make_unique<V8Namer>(workers, image);
}

}  // namespace oprof
