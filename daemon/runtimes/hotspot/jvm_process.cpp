#include "daemon/runtimes/hotspot/jvm_process.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "daemon/binaries/file_image.h"
#include "daemon/binaries/mapped_code.h"
#include "daemon/code/proc_files.h"
#include "daemon/runtimes/hotspot/blob_reader.h"
#include "daemon/runtimes/hotspot/java_walk.h"
#include "libop/base/error.h"

namespace oprof {
namespace {

constexpr std::uint64_t kJvmKey = std::uint64_t{1} << 61;  // Apart from device numbers.

// Until it is named, an interpreted frame lies in our image. Its address is that of its Method,
// with the index of its bytecode in the bits above.
constexpr unsigned kMethodBits = 48;
constexpr std::uint64_t kMethodMask = (std::uint64_t{1} << kMethodBits) - 1;

// The known code as one sample may use it.
class CodeForSample final : public JavaCode {
 public:
  CodeForSample(const KnownCode& known, Nanoseconds time)
      : known_(known), lock_(known.lock()), time_(time) {}

  const CodeBlob* blob_at(std::uint64_t address) override { return use(known_.find_blob(address)); }
  const JavaMethod* method_at(std::uint64_t address) override {
    return use(known_.find_method(address));
  }
  // Whether all answers since the last call come from readings after the sample.
  bool was_certain() { return std::exchange(certain_, true); }

 private:
  template <typename Code>
  const Code* use(const KnownCode::Entry<Code>* entry) {
    certain_ = certain_ && entry != nullptr && entry->read_at >= time_;
    const bool usable = entry != nullptr && time_ - entry->read_at < KnownCode::kRecent &&
                        time_ >= entry->doubtful_until;
    return usable ? entry->code.get() : nullptr;
  }

  const KnownCode& known_;
  const std::shared_lock<std::shared_mutex> lock_;
  const Nanoseconds time_;
  bool certain_ = true;
};

// Appends named frames to a stack.
class JavaNamer {
 public:
  JavaNamer(CodeImage& image, Frames& stack) : image_(image), stack_(stack) {}

  void add_interpreted(const JavaMethod* method, std::uint32_t bytecode_index) {
    static const SharedFunction kInterpreter = generated_function("Interpreter");
    if (method == nullptr) return add_unreadable();
    add(method->function, method->line_at(bytecode_index), frame_of(kInterpreter));
  }

  void add_generated(const CodeBlob* blob, std::uint64_t address, bool with_inlined) {
    static const SharedFunction kCallStub = generated_function("call_stub");
    if (blob == nullptr) return add_unreadable();
    if (!blob->method)
      return add(address + 1 == blob->call_stub_return ? kCallStub : blob->function);
    const CodeBlob::Place* place =
        address >= blob->code_start ? blob->place_after(address) : nullptr;
    const CodeBlob::Scope* scope = place != nullptr ? &blob->scopes[place->scope] : nullptr;
    for (; scope != nullptr && scope->caller != CodeBlob::kNoScope;
         scope = &blob->scopes[scope->caller]) {
      if (with_inlined) add(scope->method->inlined, scope->line);
    }
    const SharedFunction& function = blob->method->function;
    add(function, scope != nullptr ? scope->line : function->first_line, frame_of(blob->function));
  }

 private:
  Frame frame_of(const SharedFunction& function, std::uint32_t line = 0, Frame native = {}) {
    Frame frame{&image_, function->address_of(line)};
    stack_.name(frame, {.function = function, .line = line, .native = native});
    return frame;
  }
  void add(const SharedFunction& function, std::uint32_t line = 0, Frame native = {}) {
    stack_.frames.push_back(frame_of(function, line, native));
  }
  void add_unreadable() {
    static const SharedFunction kUnreadable = generated_function("[unreadable]");
    add(kUnreadable);
  }

  CodeImage& image_;
  Frames& stack_;
};

}  // namespace

bool JvmProcess::awaits_attaching(Nanoseconds time) {
  if (attached_ || closed_ || last_read_ >= time) return false;
  const std::lock_guard lock(mutex_);
  questions_.any = true;
  return true;
}

void JvmProcess::ask(Nanoseconds time, const StackCopy& stack, const ThreadState& thread) {
  constexpr std::size_t kMostStackBytes = 8 << 20;  // The others ask again.
  const std::uint64_t sp = thread.registers.get(kX86_64.stack_pointer).value_or(0);
  const std::lock_guard lock(mutex_);
  questions_.any = true;
  if (questions_.stack_bytes > kMostStackBytes || questions_.stacks.contains({time, sp})) return;
  AskedStack& asked = questions_.stacks[{time, sp}] = {thread, sp};
  // All of the pieces up to a gap, or each would take a reading of its own.
  while (const StackCopy* piece = stack.holder_of(sp + asked.bytes.size())) {
    asked.bytes += text_of(piece->bytes.subspan(sp + asked.bytes.size() - piece->address));
  }
  questions_.stack_bytes += sizeof(AskedStack) + asked.bytes.size();
}

RuntimeWalk JvmProcess::walk(const RawSample& sample, const StackCopy& stack, ThreadState& thread,
                             Frames& frames) {
  if (awaits_attaching(sample.time)) {
    ask(sample.time, stack, thread);
    frames.end = StackEnd::kImageUnread;
    return RuntimeWalk::kMustWait;
  }
  if (!attached_ || code_->layout().heap_at(thread.pc) == nullptr) return RuntimeWalk::kNotOwn;
  thread_local std::vector<JavaFrame> found;
  found.clear();
  CodeForSample code(*code_, sample.time);
  const std::optional<StackEnd> end = walk_java_frames(code_->layout(), code, stack, thread, found);
  const Frame first = frames.frames.back();
  frames.frames.pop_back();
  for (const JavaFrame& frame : found) {
    const std::uint64_t method = frame.method | std::uint64_t{frame.bytecode_index} << kMethodBits;
    frames.frames.push_back(frame.method != 0
                                ? Frame{&image_, method, Frame::kByRuntime}
                                : Frame{first.image, frame.address, Frame::kByRuntime});
  }
  if (!end) return RuntimeWalk::kAtCaller;
  const bool certain = code.was_certain();
  frames.end = certain || end == StackEnd::kCopyEnded ? *end : StackEnd::kImageUnread;
  if (frames.end != StackEnd::kImageUnread || certain || closed_) return RuntimeWalk::kEnded;
  ask(sample.time, stack, thread);
  return RuntimeWalk::kMustWait;
}

bool JvmProcess::is_own(const Frame& frame) const {
  return frame.name == Frame::kByRuntime &&
         (frame.image == &image_ || code_->layout().heap_at(frame.address) != nullptr);
}

bool JvmProcess::is_ready_to_name(const RawSample& sample, const Frames& stack) {
  if (awaits_attaching(sample.time)) return false;
  if (!attached_ || closed_) return true;
  CodeForSample code(*code_, sample.time);
  std::unique_lock lock(mutex_, std::defer_lock);
  for (const Frame& frame : stack.frames) {
    if (!is_own(frame)) continue;
    const bool interpreted = frame.image == &image_;
    const std::uint64_t address = interpreted ? frame.address & kMethodMask : frame.address;
    if (interpreted) {
      code.method_at(address);
    } else {
      code.blob_at(address);
    }
    if (code.was_certain()) continue;
    if (!lock) lock.lock();
    questions_.any = true;
    (interpreted ? questions_.methods : questions_.blobs).insert(address);
  }
  return !lock;
}

void JvmProcess::name(const RawSample& sample, const AddressSpace&, Frames& stack) {
  if (!attached_) return;
  thread_local std::vector<Frame> unnamed;
  unnamed.swap(stack.frames);
  stack.frames.clear();
  CodeForSample code(*code_, sample.time);
  JavaNamer namer(image_, stack);
  for (const Frame& frame : unnamed) {
    if (!is_own(frame)) {
      stack.frames.push_back(frame);
    } else if (frame.image == &image_) {
      namer.add_interpreted(code.method_at(frame.address & kMethodMask),
                            frame.address >> kMethodBits);
    } else {
      namer.add_generated(code.blob_at(frame.address), frame.address, sample.stack_depth != 0);
    }
  }
}

void JvmProcess::tidy() {
  if (!attached_ || monotonic_now() - last_read_ < kMinute) return;
  const std::lock_guard lock(mutex_);
  questions_.any = true;
}

void JvmProcess::dispatch() {
  if (const std::lock_guard lock(mutex_); !questions_.any) return;
  if (closed_ || library_.code->findings() == nullptr || queued_.exchange(true)) return;
  const auto self = shared_from_this();
  const auto give_up = [self] {
    self->closed_ = true;
    self->workers_.add_notice("A JVM's memory took too long to read, so its methods lack names.");
  };
  workers_.prober.post({kJvmKey | pid_, [self] { self->read(); }, give_up});
}

void JvmProcess::read() {
  const auto close = [this](const std::string& cause) {
    closed_ = true;
    if (!attached_) workers_.add_notice("A JVM shows only its native frames: " + cause);
  };
  queued_ = false;
  if (closed_) return;
  try {
    const Nanoseconds now = monotonic_now();
    if (!attached_) attach();
    std::unique_lock lock(mutex_);
    Questions questions = std::exchange(questions_, {});
    lock.unlock();
    if (attached_) answer(questions);
    last_read_ = now;
  } catch (const JvmGone&) {
    close("it ended before its memory could be read");
  } catch (const TornRead&) {
    close("the tables that it exports are not HotSpot's");
  } catch (const Error& error) {
    close(error.describe());
  }
}

void JvmProcess::attach() {
  UniqueFd file = open_process_memory(pid_);
  if (!file && (errno == ENOENT || errno == ESRCH)) throw JvmGone();
  if (!file) {
    throw Error("its memory cannot be read: " + std::generic_category().message(errno),
                "record as root, or with CAP_SYS_PTRACE");
  }
  FileImage& image = *library_.code->findings()->image;
  const std::unique_ptr<ParsedBinary> read =
      image.parsed() == nullptr ? image.read_runtime_symbols() : nullptr;
  const ParsedBinary* binary = read ? read.get() : image.parsed();
  if (binary == nullptr) throw Error("its libjvm.so cannot be read");
  Image description;
  binary->describe(description);
  if (description.machine != kX86_64.machine) {
    throw Error("Java's frames can be read only on x86-64",
                "run java with -XX:+PreserveFramePointer, and use `jcmd PID Compiler.perfmap`");
  }
  const std::uint64_t bias =
      library_.start - library_.file_offset + binary->text_offset() - binary->text_address();
  const JvmMemory memory = JvmMemory(file.get()).snapshot();
  std::optional<JvmLayout> layout = JvmLayout::read(memory, [&](std::string_view name) {
    const RuntimeSymbol* symbol = binary->runtime_symbol(name);
    if (symbol == nullptr) throw Error(fmt::format("it is not HotSpot, since it has no {}", name));
    return bias + symbol->address;
  });
  if (!layout) return;
  code_.emplace(std::move(file), std::move(*layout));
  attached_ = true;
}

void JvmProcess::answer(Questions& questions) {
  code_->begin_reading(monotonic_now());
  for (const std::uint64_t address : questions.blobs) code_->blob_at(address);
  for (const std::uint64_t address : questions.methods) code_->method_at(address);
  std::vector<JavaFrame> frames;
  for (auto& [key, asked] : questions.stacks) {
    frames.clear();
    walk_java_frames(code_->layout(), *code_, {bytes_of(asked.bytes), asked.address}, asked.thread,
                     frames);
  }
  code_->end_reading();
}

}  // namespace oprof
