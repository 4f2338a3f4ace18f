#include "report/analysis/quality.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <tuple>

#include "libop/base/text.h"
#include "libop/cfi/architecture.h"
#include "report/analysis/functions.h"

namespace oprof {
namespace {

constexpr double kHintPercent = 10;
constexpr double kNotePercent = 1;

struct Finding {
  std::string cause;
  std::string remedy;
};

struct Runtime {
  std::string_view glob;  // Of a program's or a library's file name.
  std::string_view advice;
  std::string_view language = {};  // If its scripts' frames can be recorded.
};

constexpr auto kJitRuntimes = std::to_array<Runtime>({
    {"node*",
     "record Node 18 to 26 as root, with stacks; else, and for regular expressions and "
     "WebAssembly, run node with --perf-basic-prof"},
    {"deno", "run deno with --v8-flags=--perf-basic-prof"},
    {"chrom*", "run it with --no-sandbox --js-flags=--perf-basic-prof"},
    {"java",
     "record HotSpot 11 or later live, on x86-64; else run java with -XX:+PreserveFramePointer, "
     "and use `jcmd PID Compiler.perfmap`"},
    {"dotnet", "set DOTNET_PerfMapEnabled=1"},
    {"mono*", "run mono with --jitmap"},
    {"dart*", "run dart with --generate-perf-events-symbols"},
    {"ruby*", "run ruby with --yjit-perf"},
    {"beam*", "run erl with +JPperf true"},
    {"julia*", "set ENABLE_JITPROFILING=1"},
    {"luajit*", "build LuaJIT with -DLUAJIT_USE_PERFTOOLS"},
    {"php*", "set opcache.jit_debug=0x10"},
    {"wasmtime", "run wasmtime with --profile=perfmap"},
    {"qemu-*", "run qemu with -perfmap"},
    {"postgres", "set jit_profiling_support=on"},
});

constexpr std::string_view kPythonAdvice =
    "; for those, record CPython 3.9 to 3.15 as root, with stacks";
constexpr std::string_view kRubyAdvice = "; for those, record Ruby 3.1 to 4.0 as root, with stacks";
constexpr std::string_view kPerlAdvice =
    "; for those, record Perl 5.36 to 5.44 as root, with stacks";
constexpr std::string_view kPhpAdvice = "; for those, record PHP 8.0 to 8.5 as root, with stacks";

constexpr auto kInterpreters = std::to_array<Runtime>({
    {"python[0-9]*", kPythonAdvice, "python"},
    {"python", kPythonAdvice, "python"},
    {"libpython[0-9]*", kPythonAdvice, "python"},
    {"ruby", kRubyAdvice, "ruby"},
    {"ruby[0-9]*", kRubyAdvice, "ruby"},
    {"libruby*", kRubyAdvice, "ruby"},
    {"perl", kPerlAdvice, "perl"},
    {"perl5*", kPerlAdvice, "perl"},
    {"libperl.so*", kPerlAdvice, "perl"},
    {"php", kPhpAdvice, "php"},
    {"php[0-9]*", kPhpAdvice, "php"},
    {"php-fpm*", kPhpAdvice, "php"},
    {"php-cgi*", kPhpAdvice, "php"},
    {"libphp*", kPhpAdvice, "php"},
    {"lua", ""},
    {"lua5*", ""},
    {"liblua5*", ""},
    {"libtcl[0-9]*", ""},
    {"libR.so", ""},
});

template <typename Runtimes>
const Runtime* find_runtime(const Runtimes& runtimes, const Image& image) {
  const std::string name(image_name(image));
  const auto found = std::ranges::find_if(runtimes, [&](const Runtime& runtime) {
    return glob_matches(std::string(runtime.glob), name);
  });
  return found == runtimes.end() ? nullptr : &*found;
}

bool is_generated(const Image& image) {
  return image.kind == ImageKind::kAnonymous || image.fault == ImageFault::kNoJitMap;
}

Finding why_generated_code_is_unnamed(const Image& application) {
  const Runtime* runtime = find_runtime(kJitRuntimes, application);
  return {fmt::format("code that {} generated, with no JIT map", image_name(application)),
          std::string(runtime != nullptr
                          ? runtime->advice
                          : "have its runtime write /tmp/perf-PID.map or a jitdump file")};
}

Finding why_unread(const Image& image) {
  switch (image.fault) {
    case ImageFault::kGone:
      return {"the file was gone before it could be read",
              "keep the file in place until its process has run for 0.2 s"};
    case ImageFault::kForbidden:
      return {
          "the recorder may not read the file",
          "record as root, or make the file readable; a user's FUSE mount, such as an AppImage, "
          "admits root with the kernel parameter fuse.allow_sys_admin_access=1"};
    case ImageFault::kTooLarge:
      return {"the file is too large to read", "move its debug information to a separate file"};
    case ImageFault::kTimedOut:
      return {"reading the file took too long", "run it from a local file system"};
    case ImageFault::kReaderCrashed:
      return {"the helper that reads files could not start, or died on this one",
              "let the recorder start processes and open /dev/null; if it can, check the file with "
              "`readelf -a`"};
    case ImageFault::kAddressesHidden:
      return {"the kernel hides its addresses",
              "record as root, with kernel.kptr_restrict below 2"};
    case ImageFault::kNoDescriptors:
      return {"the recorder had too many files open", "raise its hard limit, as with `ulimit -Hn`"};
    default:
      if (image.path.ends_with(".dll")) {
        return {"precompiled code, which no JIT map names",
                "for .NET, set DOTNET_ReadyToRun=0 and DOTNET_PerfMapEnabled=1"};
      }
      return {"the file is damaged, or not ELF",
              "check it with `readelf -a`; a runtime's precompiled code needs a JIT map"};
  }
}

Finding why_opaque(const Image& image) {
  if (image.path == kUprobesPage) {
    return {"a probe had moved the instruction, or replaced a return address",
            "profile without probes, also those of other tools such as bpftrace"};
  }
  return {"a virtual machine's code cannot be read from outside", "record inside it"};
}

Finding why_unnamed(const Image& image, const Image& application) {
  if (image.kind == ImageKind::kUnmapped) {
    return {"no mapping was known at these addresses",
            "if records were lost, lower the rate; a few are normal around exec and exit"};
  }
  if (image.kind == ImageKind::kOpaque) return why_opaque(image);
  if (is_generated(image)) return why_generated_code_is_unnamed(application);
  if (image.kind == ImageKind::kJit) {
    return {"the JIT map does not list this code",
            why_generated_code_is_unnamed(application).remedy};
  }
  if (image.fault != ImageFault::kNone) return why_unread(image);
  if (image.in_kernel()) {
    return {"/proc/kallsyms does not list this code", "record as root, or with --vmlinux"};
  }
  if (image.kind == ImageKind::kVdso) {
    return {"the vdso names only its entry points", "install the kernel's debug package"};
  }
  if (image.names >= NameSource::kSymbolTable) {
    return {"no symbol covers these addresses", "give assembly functions a .type and a .size"};
  }
  return {"the file is stripped",
          "install its debug package or set DEBUGINFOD_URLS, then report again"};
}

Finding why_truncated(StackEnd end, EventKind kind, const Image& image, const Image& application) {
  if (image.path == kUprobesPage) return why_opaque(image);
  if (application.machine != 0 && architecture_of(application.machine) == nullptr &&
      (end == StackEnd::kNoUserState || end == StackEnd::kNoRule)) {
    return {"only programs for x86 and aarch64 are unwound", "none is known"};
  }
  if (image.path == "[java]" && end == StackEnd::kImageUnread) {
    return {"the JVM ended, or freed the code, before that could be read", "profile for longer"};
  }
  if (image.path == "[java]" && end == StackEnd::kBadFrame) {
    return {"the JVM was rebuilding a frame, or kept a virtual thread's callers on its heap",
            "none is known"};
  }
  // A file that is not ELF holds a runtime's precompiled code.
  const bool is_a_runtimes =
      is_generated(image) || image.kind == ImageKind::kJit || image.fault == ImageFault::kMalformed;
  if (is_a_runtimes && (end == StackEnd::kNoRule || end == StackEnd::kBadFrame)) {
    return {"generated code whose frame was not found, or that runs on a stack of its own",
            image_name(application) == "java"
                ? "run java with -XX:+PreserveFramePointer"
                : "have its runtime keep frame pointers in all functions, if it can"};
  }
  switch (end) {
    case StackEnd::kNoRule:
      return {"code with no unwind entry and no frame pointer",
              "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"};
    case StackEnd::kCopyEnded:
      return {
          "the stack goes on beyond its copy: it is deep, was switched, or found the ring full",
          is_sampled_by_kernel(kind)
              ? "record as root, on Linux 5.17 or later: that copies up to 2 MiB; or lower the rate"
              : "none is known for this event"};
    case StackEnd::kDepthLimit:
      return {"the stack is deeper than the limit", "raise it with opcontrol --callgraph=DEPTH"};
    case StackEnd::kImageUnread:
      if (image.fault != ImageFault::kNone) return why_unread(image);
      return {"a frame lies in a file that was not read in time", "profile for longer"};
    case StackEnd::kNoUserState:
      return {"the kernel had no user stack to give, as during exec and exit", "none is needed"};
    case StackEnd::kKernelFrames:
      return {"the kernel cut its own frames short", "raise kernel.perf_event_max_stack"};
    case StackEnd::kStackLost:
      return {"only the place is known, mostly as waits were too short and many for a stack each",
              "record fewer threads or files; the totals are exact all the same"};
    default:
      return {"its unwind rules or frame pointers led nowhere",
              "check the .cfi directives of its assembly code"};
  }
}

// Sums what has one image and one cause.
class CulpritList {
 public:
  void add(ImageId image, Tally tally, Finding finding) {
    const auto [at, fresh] = index_.try_emplace({image, finding.cause}, culprits_.size());
    if (fresh)
      culprits_.push_back({image, {}, std::move(finding.cause), std::move(finding.remedy)});
    culprits_[at->second].tally += tally;
  }

  std::vector<Quality::Culprit> finish() && {
    std::ranges::stable_sort(culprits_, std::greater{},
                             [](const Quality::Culprit& culprit) { return culprit.tally.weight; });
    return std::move(culprits_);
  }

 private:
  std::map<std::pair<ImageId, std::string>, std::size_t> index_;
  std::vector<Quality::Culprit> culprits_;
};

// By StackId: the outermost node of the stack, which is the stack itself if it is a root.
std::vector<StackId> outermost_nodes(const Profile& profile) {
  std::vector<StackId> outermost(profile.stacks.size());
  for (StackId id = 0; id < outermost.size(); ++id) {
    const StackId parent = profile.stacks[id].parent;
    outermost[id] = id < kStackRoots || parent < kStackRoots ? id : outermost[parent];
  }
  return outermost;
}

// A loss does not tell its event, so these are shares of all that may have been in the same rings.
void assess_losses(const Profile& profile, EventKind kind, Quality& quality) {
  for (const Loss& loss : profile.losses) {
    if (is_sampled_by_kernel(kind) && is_of_other_events(loss.cause)) continue;
    if (loss.cause == LossCause::kThrottled) {
      quality.throttled += loss.count;
    } else if (loss.cause != LossCause::kTaskRecords) {
      quality.lost += loss.count;
    }
  }
  std::uint64_t taken = profile.recorded_samples;
  if (!is_sampled_by_kernel(kind)) {
    for (const Count& count : profile.counts) {
      if (!profile.events[count.event].measure.sampled) taken += count.samples;
    }
  }
  taken = std::max(taken, quality.total.samples);
  const Tally due{.weight = taken + quality.lost + quality.throttled};
  quality.lost_percent = percent_of({.weight = quality.lost}, due);
  quality.throttled_percent = percent_of({.weight = quality.throttled}, due);
}

bool has_frames_of(const Profile& profile, std::string_view language) {
  return !language.empty() && std::ranges::any_of(profile.symbols, [&](const Symbol& symbol) {
    return profile.strings[symbol.definition.language] == language;
  });
}

// Of the images that hold at least `least_percent` of the event.
std::vector<std::string> hints_for(const Profile& profile, EventId event, double least_percent,
                                   bool with_jit) {
  Tally total;
  std::vector<Tally> own(profile.images.size());
  std::vector<Tally> generated(profile.images.size());  // By application.
  for (const Count& count : profile.counts) {
    if (count.event != event) continue;
    total += Tally::of(count);
    const Location& leaf = profile.locations[count.leaf];
    own[leaf.image] += Tally::of(count);
    if (leaf.symbol == kNoSymbol && is_generated(profile.images[leaf.image])) {
      generated[profile.tasks[count.task].application] += Tally::of(count);
    }
  }
  std::vector<std::string> hints;
  for (ImageId id = 0; id < own.size(); ++id) {
    const Image& image = profile.images[id];
    if (const double share = percent_of(generated[id], total); with_jit && share >= least_percent) {
      const Finding finding = why_generated_code_is_unnamed(image);
      add_notice(hints, fmt::format("{:.0f}% is {}: {}", share, finding.cause, finding.remedy));
    }
    if (percent_of(own[id], total) < least_percent) continue;
    const Runtime* interpreter = find_runtime(kInterpreters, image);
    if (interpreter != nullptr && !has_frames_of(profile, interpreter->language)) {
      add_notice(hints, fmt::format("the frames in {} are the interpreter's own, not the functions "
                                    "of the script that it runs{}",
                                    image_name(image), interpreter->advice));
    }
  }
  return hints;
}

}  // namespace

Quality assess_quality(const Profile& profile, EventId event) {
  const std::vector<ImageId> first = first_versions(profile);
  const std::vector<StackId> outermost = outermost_nodes(profile);
  Quality quality{.is_of_code = profile.events[event].kind != EventKind::kIrqTime};
  std::map<std::pair<ImageId, ImageId>, Tally> unnamed;  // By image and application.
  std::map<std::tuple<ImageId, ImageId, StackEnd>, Tally> truncated;
  for (const Count& count : profile.counts) {
    if (count.event != event) continue;
    const Tally tally = Tally::of(count);
    const Location& leaf = profile.locations[count.leaf];
    const ImageId application = profile.tasks[count.task].application;
    quality.total += tally;
    if (!quality.is_of_code) continue;
    if (leaf.image != kUnmappedImage) quality.mapped += tally;
    (profile.symbols[leaf.symbol].name.empty() ? unnamed[{leaf.image, application}]
                                               : quality.named) += tally;

    const StackId top = outermost[count.callers];
    const StackEnd end = profile.end_of(top);
    if (end != StackEnd::kNotRecorded) quality.with_stack += tally;
    if (end == StackEnd::kWhole) quality.whole += tally;
    if (is_truncated(end)) {
      const LocationId last = top < kStackRoots ? count.leaf : profile.stacks[top].location;
      truncated[{profile.locations[last].image, application, end}] += tally;
    }
  }

  CulpritList names;
  for (const auto& [key, tally] : unnamed) {
    names.add(first[key.first], tally,
              why_unnamed(profile.images[key.first], profile.images[key.second]));
  }
  CulpritList stacks;
  for (const auto& [key, tally] : truncated) {
    const auto [image, application, end] = key;
    stacks.add(first[image], tally,
               why_truncated(end, profile.events[event].kind, profile.images[image],
                             profile.images[application]));
  }
  quality.unnamed = std::move(names).finish();
  quality.truncated = std::move(stacks).finish();
  quality.notes = hints_for(profile, event, kNotePercent, false);
  assess_losses(profile, profile.events[event].kind, quality);
  return quality;
}

std::vector<std::string> runtime_hints(const Profile& profile) {
  if (profile.counts.empty()) return {};
  const EventId first = std::ranges::min(profile.counts, {}, &Count::event).event;
  return hints_for(profile, first, kHintPercent, true);
}

}  // namespace oprof
