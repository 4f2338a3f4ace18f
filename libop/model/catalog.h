// The things that counts refer to: events, images, symbols, code locations and stacks.
// The numbers of these enumerations are stored, so new values go at the end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/time.h"
#include "libop/model/event.h"
#include "libop/model/label.h"

namespace oprof {

// Each, like StackId, is a position in the Catalog's vector of that name.
using EventId = std::uint32_t;
using ImageId = std::uint32_t;
using SymbolId = std::uint32_t;
using LocationId = std::uint32_t;
using StringId = std::uint32_t;
using LabelId = std::uint32_t;

enum class ImageKind : std::uint8_t {
  kUnmapped,   // Samples at an address where we know of no mapping.
  kFile,       // A program or library, also a deleted one or a memfd.
  kVdso,       // Path "[vdso]".
  kAnonymous,  // Executable memory with no file and no JIT map.
  kJit,        // Path "PID.jo".
  kKernel,     // Path: the vmlinux given, else "kallsyms", or "no-vmlinux" without names.
  kModule,     // Path: the module's file if known, else its name.
  kBpf,
  kOpaque,  // Code that is known only by whose it is, such as a virtual machine's.
};

// The paths of opaque images.
inline constexpr std::string_view kGuestKernel = "[guest kernel]";
inline constexpr std::string_view kGuestUser = "[guest user]";
inline constexpr std::string_view kHypervisor = "[hypervisor]";
// The page on which the kernel runs probed instructions, and to which a return probe returns.
inline constexpr std::string_view kUprobesPage = "[uprobes]";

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

// Where a function was written, for code that has no debug information to say so.
struct Definition {
  StringId language = 0;  // Such as "python", for a script's function. Empty for native code.
  StringId file = 0;
  std::uint32_t first_line = 0;
  StringId code = 0;     // Its instructions, where a compiler at run time has told them.
  bool inlined = false;  // This symbol stands for it where it was compiled into its caller.

  bool operator==(const Definition&) const = default;
};

struct Symbol {
  ImageId image = 0;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string name;  // Mangled. Empty for a function known only by its bounds.
  Definition definition;

  bool operator==(const Symbol&) const = default;
};

// An instruction. The address is the link-time one in a file that could be read, the file
// offset in one that could not, and the run-time one in the kernel, JIT code and other memory.
// A caller's location is its return address less one: inside the call, and so on its line.
struct Location {
  ImageId image = 0;
  SymbolId symbol = 0;  // kNoSymbol where no function is known to hold the address.
  std::uint64_t address = 0;
  // In the file of its symbol's Definition, or of a frame that a report has expanded. 0 if unknown.
  std::uint32_t line = 0;
  // The interpreter's own frame, for the outermost script frame that stands in its place. Its id
  // is less than this location's.
  LocationId native = 0;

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
  kStackLost,     // A wait that has only its place, though stacks were asked for.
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
  std::vector<Labels> labels = std::vector<Labels>(1);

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
