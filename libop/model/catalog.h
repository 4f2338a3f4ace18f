// The things that counts refer to: events, images, symbols, code locations and stacks.
// The numbers of these enumerations are stored, so new values go at the end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

// Each is a position in the Catalog's vector of that name.
using EventId = std::uint32_t;
using ImageId = std::uint32_t;
using SymbolId = std::uint32_t;
using LocationId = std::uint32_t;
using StackId = std::uint32_t;
using StringId = std::uint32_t;
using LabelId = std::uint32_t;

enum class EventKind : std::uint8_t {
  kTimer,
  kHardware,
  kSoftware,
  kProbe,  // A tracepoint, uprobe, kprobe or watchpoint.
  kOffCpu,
  kSyscallTime,
  kLockWait,
  // A timer without stacks that runs beside events which are no clock, only to tell CPU time.
  kCpuClock,
};

struct Event {
  std::string name;  // What really ran: "TIMER" for a hardware event that fell back.
  std::string description;
  std::string requested;  // What was asked for, if it was something else.
  EventKind kind = EventKind::kTimer;
  std::uint64_t count = 0;         // Weight per sample as configured; 0 if only a rate was.
  std::uint32_t frequency_hz = 0;  // Samples a second, if that is how it was configured.
  std::uint64_t unit_mask = 0;
  std::string unit_mask_name;
  bool kernel = true;
  bool user = true;
  std::uint32_t stack_depth = 0;  // 0 without stacks.

  // Time spent waiting is reported as time. Everything else is reported as samples.
  [[nodiscard]] bool measures_waiting() const {
    return kind == EventKind::kOffCpu || kind == EventKind::kSyscallTime ||
           kind == EventKind::kLockWait;
  }
  [[nodiscard]] bool measures_cpu_time() const {
    return kind == EventKind::kTimer || kind == EventKind::kCpuClock;
  }
  [[nodiscard]] bool weighs_time() const { return measures_cpu_time() || measures_waiting(); }
  [[nodiscard]] std::string_view unit() const { return weighs_time() ? "nanoseconds" : "events"; }
  bool operator==(const Event&) const = default;
};

enum class ImageKind : std::uint8_t {
  kUnmapped,   // Samples at an address where we know of no mapping.
  kFile,       // A program or library, also a deleted one or a memfd.
  kVdso,       // Path "[vdso]".
  kAnonymous,  // Executable memory with no file and no JIT map.
  kJit,        // Path "PID.jo".
  kKernel,     // Path: the vmlinux given, else "kallsyms", or "no-vmlinux" without names.
  kModule,     // Path: the module's file if known, else its name.
  kBpf,
};

// The best source that an image's names came from, worst first.
enum class NameSource : std::uint8_t {
  kNone,
  kUnwindEntries,  // Bounds only.
  kDynamicSymbols,
  kMiniDebugInfo,
  kSymbolTable,
  kDebugFile,
  kKallsyms,
  kJitMap,
};

// Why an image could not be read.
enum class ImageFault : std::uint8_t {
  kNone,
  kGone,  // Gone or replaced before it could be read.
  kForbidden,
  kMalformed,
  kTooLarge,
  kTimedOut,
  kReaderCrashed,
  kNoJitMap,
  kAddressesHidden,  // kernel.kptr_restrict
  kNoDescriptors,    // The recorder had reached its limit on open files.
};

inline constexpr std::uint32_t kUnknownOwner = ~std::uint32_t{0};

// One version of one binary. A rebuild at the same path is another Image.
struct Image {
  ImageKind kind = ImageKind::kUnmapped;
  std::string path;        // As the process saw it.
  std::string content_id;  // Hash of the file, and the name of its copy under images/.
  std::string build_id;    // Hexadecimal.
  std::string debuglink;
  std::uint32_t debuglink_crc = 0;
  std::uint64_t file_size = 0;
  WallTime modified = 0;
  std::uint16_t machine = 0;  // ELF's e_machine.
  // For the kernel, where _text was; for a module, where its code was. Their locations are
  // run-time addresses, which this relates to a vmlinux or .ko file.
  std::uint64_t text_start = 0;
  NameSource names = NameSource::kNone;
  ImageFault fault = ImageFault::kNone;
  bool in_container = false;  // `path` may mean another file on the host.
  // Who owned the file when it ran, and so chose the source files that it names.
  std::uint32_t owner_uid = kUnknownOwner;

  [[nodiscard]] bool in_kernel() const {
    return kind == ImageKind::kKernel || kind == ImageKind::kModule || kind == ImageKind::kBpf;
  }
  bool operator==(const Image&) const = default;
};

struct Symbol {
  ImageId image = 0;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string name;  // Mangled. Empty for a function known only by its bounds.

  bool operator==(const Symbol&) const = default;
};

// An instruction. The address is the link-time one in a file that could be read, the file
// offset in one that could not, and the run-time one in the kernel, JIT code and other memory.
// A caller's location is its return address less one: inside the call, and so on its line.
struct Location {
  ImageId image = 0;
  SymbolId symbol = 0;  // kNoSymbol where no function is known to hold the address.
  std::uint64_t address = 0;

  bool operator==(const Location&) const = default;
};

// Why a stack has no more callers. These are the first StackIds: the roots of the stack tree.
enum class StackEnd : std::uint8_t {
  kNotRecorded,
  kWhole,
  kNoRule,        // Code with no unwind entry and no usable frame pointer.
  kCopyEnded,     // Deeper than the copy of the stack.
  kDepthLimit,    // Deeper than --callgraph.
  kImageUnread,   // A frame lies in an image that could not be read.
  kBadFrame,      // The rules led to an unmapped address, or a stack that did not move up.
  kNoUserState,   // The kernel gave no user registers, as during exec and exit.
  kKernelFrames,  // The kernel cut its own part short.
};
inline constexpr StackId kStackRoots = 16;  // Leaves room for more causes.

constexpr StackId stack_root(StackEnd end) { return static_cast<StackId>(end); }
constexpr bool is_truncated(StackEnd end) { return end > StackEnd::kWhole; }

// A call site, below its own callers. A parent's id is always less than its children's.
struct StackNode {
  StackId parent = 0;
  LocationId location = 0;

  bool operator==(const StackNode&) const = default;
};

// What a wait was for. OFF_CPU: `subject` is one of the k...Subject words below and `peer` is the
// waker. SYSCALL_TIME: the call's name, and whether it `failed`. LOCK_WAIT: the lock.
struct Label {
  StringId subject = 0;
  StringId peer = 0;
  bool failed = false;

  bool operator==(const Label&) const = default;
};
inline constexpr std::string_view kBlockedSubject = "blocked";
inline constexpr std::string_view kRunnableSubject = "runnable";
inline constexpr std::string_view kParkedSubject = "parked";

// Row 0 of each table, which every Catalog starts with.
inline constexpr ImageId kUnmappedImage = 0;
inline constexpr SymbolId kNoSymbol = 0;
inline constexpr LocationId kUnmappedLocation = 0;
inline constexpr StringId kEmptyString = 0;
inline constexpr LabelId kNoLabel = 0;

struct Catalog {
  std::vector<Event> events;
  std::vector<Image> images = {Image{.path = "[unknown]"}};
  std::vector<Symbol> symbols = std::vector<Symbol>(1);
  std::vector<Location> locations = std::vector<Location>(1);
  std::vector<StackNode> stacks = std::vector<StackNode>(kStackRoots);
  std::vector<std::string> strings = std::vector<std::string>(1);
  std::vector<Label> labels = std::vector<Label>(1);

  // Calls visit(LocationId) for each caller, innermost first, and says how the stack ended.
  template <typename Visit>
  StackEnd walk(StackId stack, Visit visit) const {
    for (; stack >= kStackRoots; stack = stacks[stack].parent) visit(stacks[stack].location);
    return static_cast<StackEnd>(stack);
  }
  [[nodiscard]] StackEnd end_of(StackId stack) const {
    return walk(stack, [](LocationId) {});
  }
  [[nodiscard]] const Image& image_at(LocationId location) const {
    return images[locations[location].image];
  }
};

}  // namespace oprof
