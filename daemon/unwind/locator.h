#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "daemon/images/services.h"
#include "daemon/unwind/sampled_registers.h"
#include "daemon/unwind/unwinder.h"

namespace oprof {

// What lies at an address of a process.
struct Site {
  Frame frame;
  const ParsedBinary* rules = nullptr;
  bool generated = false;
};

// A stretch of a process's memory that holds a binary's code, whose rules have been read.
struct KnownText {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t bias = 0;
  CodeImage* image = nullptr;
  const ParsedBinary* rules = nullptr;

  [[nodiscard]] bool holds(std::uint64_t address) const { return address - start < size; }
};

// What the samples of one batch have found out about an address space that they share.
struct KnownSpace {
  const void* identity = nullptr;
  CodeImage* application = nullptr;
  std::array<KnownText, 6> texts;
  std::size_t texts_found = 0;
  bool has_generated_code = false;  // Some frame may need more than its image to be named.
};

// Finds the images of one sample's addresses, and starts reading those that have not been read.
class Locator {
 public:
  Locator(ImageServices& services, const RawSample& sample, const AddressSpace& space,
          KnownSpace& known, bool may_wait)
      : services_(services), sample_(sample), space_(space), known_(known), may_wait_(may_wait) {}

  Site in_process(std::uint64_t address, Loaded needed) {
    if (!text_.holds(address)) return in_other_code(address, needed);
    return {{text_.image, address + text_.bias}, text_.rules};
  }
  [[nodiscard]] const KnownText& latest_text() const { return text_; }
  // What a capture of script frames says is its interpreter's, if anything.
  Site interpreter();
  // These three are for the generated code that in_process() has just found.
  RuntimeWalk walk_generated(const StackCopy& stack, ThreadState& thread, Frames& frames);
  std::optional<Rule> compiled_script_rule(const StackCopy& stack, const FrameState& state);
  Rule generated_rule(std::uint64_t address, bool at_call, const Architecture& cpu);
  // The frame of a call at that address, if it is known at once to have only a frame pointer.
  [[nodiscard]] std::optional<Frame> chained_frame(std::uint64_t address) const {
    if (chained_code_.holds(address)) return generated_frame(address);
    const std::uint64_t in_text = address + text_.bias;
    if (!text_.holds(address) || text_.rules->rules().find(in_text).kind != Rule::Kind::kUnknown)
      return std::nullopt;
    return Frame{text_.image, in_text};
  }
  Frame in_kernel(std::uint64_t address);
  [[nodiscard]] Frame in_guest() const {
    return {&services_.opaque.of_guest_mode(sample_.guest_mode)};
  }
  CodeImage* application();
  // Some answer was only a stand-in, and a later try will do better.
  [[nodiscard]] bool must_wait() const { return unready_ && may_wait_; }

 private:
  [[nodiscard]] Frame generated_frame(std::uint64_t address) const {
    return {&services_.files.unread(), address, Frame::kByRuntime};
  }
  [[nodiscard]] bool has_script() const;
  Site in_other_code(std::uint64_t address, Loaded needed);
  void remember_text(const Mapping& mapping, std::uint64_t address, const Site& site);
  Site in_mapping(const Mapping& mapping, std::uint64_t address, Loaded needed);
  Site in_file(FileImage& image, const Mapping& mapping, std::uint64_t offset, Loaded needed);
  Site in_memory(const Mapping& mapping, std::uint64_t address, Loaded needed);
  bool is_loaded(FileImage& image, const Mapping& mapping, Loaded needed);
  Site not_ready();
  RuntimeProcess& runtime_process();

  KnownText text_;             // That of the last address, and mostly of the next.
  AddressRange chained_code_;  // Generated, by a runtime that keeps frame pointers.
  ImageServices& services_;
  const RawSample& sample_;
  const AddressSpace& space_;
  KnownSpace& known_;
  RuntimeProcess* process_ = nullptr;
  const bool may_wait_;
  bool unready_ = false;
};

}  // namespace oprof
