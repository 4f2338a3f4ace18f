// One JVM's samples, on their way from a copy of the stack to their names:
//
//   walk()               unwinds by what is known. If that fails, the stack goes to read()
//   is_ready_to_name()   has read() look again at all that the frames lie in
//   name()               gives them their methods and lines, and adds the inlined ones
//
// Only read() touches the JVM's memory, on a worker's thread.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>

#include "daemon/code/code_image.h"
#include "daemon/code/image_workers.h"
#include "daemon/runtimes/hotspot/known_code.h"
#include "daemon/runtimes/runtime.h"

namespace oprof {

// Safe on any thread.
class JvmProcess final : public RuntimeProcess, public std::enable_shared_from_this<JvmProcess> {
 public:
  // `library` maps the code of libjvm.so. Frames are put in `image`.
  JvmProcess(ImageWorkers& workers, CodeImage& image, std::uint32_t pid, Mapping library)
      : workers_(workers), image_(image), pid_(pid), library_(std::move(library)) {}

  RuntimeWalk walk(const RawSample& sample, const StackCopy& stack, ThreadState& thread,
                   Frames& frames) override;
  std::optional<Rule> rule_at(std::uint64_t, Nanoseconds, const Architecture&) override {
    return Rule{};
  }
  bool is_ready_to_name(const RawSample& sample, const Frames& stack) override;
  void name(const RawSample& sample, const AddressSpace& space, Frames& stack) override;

  // Starts on what samples have asked for.
  void dispatch();
  // Lets go of what has not been sampled for long.
  void tidy();
  // Its frames are then left to other runtimes.
  [[nodiscard]] bool is_unreadable() const { return closed_ && !attached_; }

 private:
  struct AskedStack {
    ThreadState thread;
    std::uint64_t address = 0;
    std::string bytes;
  };
  struct Questions {
    bool any = false;
    std::unordered_set<std::uint64_t> blobs;
    std::unordered_set<std::uint64_t> methods;
    std::map<std::pair<Nanoseconds, std::uint64_t>, AskedStack> stacks;  // By time and address.
    std::size_t stack_bytes = 0;
  };

  // True if a sample of that time must wait for the first reading.
  bool awaits_attaching(Nanoseconds time);
  void ask(Nanoseconds time, const StackCopy& stack, const ThreadState& thread);
  [[nodiscard]] bool is_own(const Frame& frame) const;
  void read();
  void attach();
  void answer(Questions& questions);

  ImageWorkers& workers_;
  CodeImage& image_;
  const std::uint32_t pid_;
  const Mapping library_;
  std::optional<KnownCode> code_;  // Once `attached_`.
  std::atomic<bool> attached_ = false;
  std::atomic<bool> closed_ = false;  // Nothing more will be read.
  std::atomic<bool> queued_ = false;
  std::atomic<Nanoseconds> last_read_ = 0;

  std::mutex mutex_;
  Questions questions_;
};

}  // namespace oprof
