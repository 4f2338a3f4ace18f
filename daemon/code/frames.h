// What the unwinder takes and gives.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "daemon/code/runtime_function.h"
#include "libop/base/byte_reader.h"
#include "libop/model/catalog.h"

namespace oprof {

class CodeImage;
struct Capture;

// The parts of a PERF_RECORD_SAMPLE that say where it was.
struct RawSample {
  Nanoseconds time = 0;
  std::uint32_t pid = 0;
  std::uint64_t ip = 0;
  bool in_kernel = false;
  // PERF_RECORD_MISC_HYPERVISOR or _GUEST_*, if the kernel had handed the CPU to such code.
  std::uint8_t guest_mode = 0;
  bool kernel_thread = false;     // Or idle: it has no user half to miss.
  std::uint32_t stack_depth = 0;  // The most frames to keep; 0 for the leaf alone.
  bool stack_is_lost = false;     // If that is why it is 0.
  // With its PERF_CONTEXT_ markers. The user part is used only if there are no registers.
  std::span<const std::uint64_t> callchain;
  std::uint64_t register_abi = 0;  // PERF_SAMPLE_REGS_ABI_*
  std::uint64_t register_mask = 0;
  std::span<const std::uint64_t> registers;
  Bytes stack;  // The valid part of the copy: dyn_size bytes.
  // OpenSSL's SHA-2 keeps its frame's address there, in the red zone. 0 if it is not known.
  std::uint64_t word_below_stack = 0;
  const Capture* capture = nullptr;
};

struct Frame {
  static constexpr std::uint32_t kByImage = ~std::uint32_t{0};
  static constexpr std::uint32_t kByRuntime = kByImage - 1;  // Until a runtime has named it.

  CodeImage* image = nullptr;      // Null where nothing is known to be mapped.
  std::uint64_t address = 0;       // As in a Location.
  std::uint32_t name = kByImage;   // Or its place in Frames::names.
  std::uint32_t stack_offset = 0;  // Its stack pointer less the sampled one, if both are known.
};

// For a frame whose address does not tell its function, as in generated code.
struct FrameName {
  std::shared_ptr<const RuntimeFunction> function;  // Null if it is not known yet.
  // Without a function: differs for frames at one address that may come to get different ones.
  std::uint64_t version = 0;
  std::uint32_t line = 0;
  // For the outermost of the script frames that took one native frame's place: that frame, which
  // may have a name but no `native` of its own.
  Frame native;

  static FrameName of(NamedCode code) {
    return {std::make_shared<const RuntimeFunction>(RuntimeFunction::generated(std::move(code)))};
  }
};

// A sample's stack, not yet in any catalog. Reuse one, to spare the allocation.
struct Frames {
  std::vector<Frame> frames;  // The leaf, then its callers. Never empty once unwound.
  std::vector<FrameName> names;
  StackEnd end = StackEnd::kNotRecorded;
  CodeImage* application = nullptr;
  Nanoseconds time = 0;

  void name(Frame& frame, FrameName name) {
    frame.name = static_cast<std::uint32_t>(names.size());
    names.push_back(std::move(name));
  }
};

struct InternedSample {
  LocationId leaf = kUnmappedLocation;
  StackId callers = stack_root(StackEnd::kNotRecorded);
  ImageId application = kUnmappedImage;  // For Task::application.
};

}  // namespace oprof
