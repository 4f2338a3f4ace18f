// The functions that libopheap.so puts in front of the allocator's. Each passes the call on to the
// next definition, and mostly does no more than count down its thread's bytes to the next sample.
#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "libopheap/channel.h"
#include "libopheap/sampled_blocks.h"
#include "libopheap/system.h"

// They have names of their own here, since C libraries differ in how they declare them.
#define HOOK(Result, name, ...)                                                         \
  extern "C" [[gnu::visibility("default")]] Result hook_##name(__VA_ARGS__) asm(#name); \
  Result hook_##name(__VA_ARGS__)

namespace oprof::opheap {
namespace {

using std::size_t;
using std::uintptr_t;

// The look-ups themselves may allocate, and cope if that fails.
struct Next {
  void* (*malloc)(size_t) = [](size_t) -> void* { return nullptr; };
  void* (*calloc)(size_t, size_t) = [](size_t, size_t) -> void* { return nullptr; };
  void (*free)(void*) = nullptr;
  void* (*realloc)(void*, size_t) = nullptr;
  int (*posix_memalign)(void**, size_t, size_t) = nullptr;
  void* (*aligned_alloc)(size_t, size_t) = nullptr;
  void* (*memalign)(size_t, size_t) = nullptr;
  void* (*valloc)(size_t) = nullptr;
  void* (*pvalloc)(size_t) = nullptr;
  void* (*mmap)(void*, size_t, int, int, int, off_t) = nullptr;
  int (*munmap)(void*, size_t) = nullptr;
  void* (*mremap)(void*, size_t, size_t, int, ...) = nullptr;
};

struct Sampler {
  std::uint64_t bytes_left;  // Until the next sample. While it is 0, every call takes the slow way.
  std::uint64_t random;
  bool is_looking_up;  // What the C library allocates for us is not the program's.
};

struct Code {
  uintptr_t start = 0;
  uintptr_t size = 0;

  [[nodiscard]] bool holds(const void* at) const {
    return reinterpret_cast<uintptr_t>(at) - start < size;
  }
};

constinit Next next;
Code allocator_code;
bool is_resolved;
bool has_started;
std::uint64_t interval;  // 0 while nothing can be recorded.
thread_local Sampler sampler;

class LookingUp {
 public:
  LookingUp() { sampler.is_looking_up = true; }
  LookingUp(const LookingUp&) = delete;
  LookingUp& operator=(const LookingUp&) = delete;
  ~LookingUp() { sampler.is_looking_up = was_; }

 private:
  KeptErrno errno_;
  bool was_ = sampler.is_looking_up;
};

// The segment that a function lies in.
Code code_around(const void* function) {
  Code code{reinterpret_cast<uintptr_t>(function)};
  const auto search = [](dl_phdr_info* object, size_t, void* data) {
    Code& found = *static_cast<Code*>(data);
    for (unsigned index = 0; index < object->dlpi_phnum; ++index) {
      const auto& segment = object->dlpi_phdr[index];
      const Code its{object->dlpi_addr + segment.p_vaddr, segment.p_memsz};
      if (segment.p_type != PT_LOAD || found.start - its.start >= its.size) continue;
      found = its;
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(search, &code);
  return code;
}

void resolve() {
  if (load(is_resolved) || sampler.is_looking_up) return;
  const LookingUp looking;
  const auto find = []<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  };
  find(next.mmap, "mmap");
  find(next.munmap, "munmap");
  find(next.mremap, "mremap");
  find(next.free, "free");
  find(next.malloc, "malloc");
  find(next.calloc, "calloc");
  find(next.realloc, "realloc");
  find(next.posix_memalign, "posix_memalign");
  find(next.aligned_alloc, "aligned_alloc");
  find(next.memalign, "memalign");
  find(next.valloc, "valloc");
  find(next.pvalloc, "pvalloc");
  allocator_code = code_around(reinterpret_cast<void*>(next.malloc));
  store(is_resolved, true);
}

// Other libraries allocate before our constructor runs. False if this call is not to be recorded.
bool start() {
  if (load(interval) != 0) return !sampler.is_looking_up;
  resolve();
  if (sampler.is_looking_up || environ == nullptr || !replace(has_started, false, true)) {
    return false;
  }
  const LookingUp looking;
  const std::uint64_t bytes = open_channel();
  if (bytes == 1) suspect_every_block();
  store(interval, bytes);
  return bytes != 0;
}

// Exponentially distributed, so that every byte has the same chance whatever came before it.
std::uint64_t draw_distance() {
  // The clock keeps a fork's child from repeating its parent.
  std::uint64_t bits = sampler.random += 0x9e3779b97f4a7c15 + now();
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  bits = (bits ^ bits >> 31) | 1;
  // -ln(bits / 2^64), without libm: whole powers of 2, and a series for the rest.
  const int zeros = __builtin_clzll(bits);
  const double rest = static_cast<double>(bits << zeros) * 0x1p-64;
  const double x = (1 - rest) / (1 + rest);
  const double square = x * x;
  const double logarithm =
      zeros * 0.6931471805599453 + 2 * x * (1 + square * (1. / 3 + square * (1. / 5 + square / 7)));
  return static_cast<std::uint64_t>(logarithm * static_cast<double>(interval)) + 1;
}

[[gnu::always_inline]] inline bool passes_unsampled(size_t size) {
  if (__builtin_expect(size >= sampler.bytes_left, 0)) return false;
  sampler.bytes_left -= size;
  return true;
}

// For a block that did not pass.
[[gnu::noinline]] bool is_sample(size_t size) {
  if (!start()) return false;
  if (interval == 1) return true;
  if (sampler.bytes_left == 0) sampler.bytes_left = draw_distance();
  if (passes_unsampled(size)) return false;
  sampler.bytes_left = draw_distance();
  return true;
}

// Where every allocation is taken, so is every free, and only mappings need the set.
[[gnu::noinline]] void record(HeapRecordKind kind, void* block, size_t size, const HeapCall& call) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (!send_block(kind, address, size, call)) return;
  const bool is_mapping = kind == HeapRecordKind::kMap;
  const KeptErrno kept;
  if ((interval == 1 && !is_mapping) || add_sampled(address | is_mapping) || is_mapping) return;
  PendingRelease(address).finish(true);
  count_lost_allocation();
}

// It must be inlined into the hook, so that the stack has exactly one frame of ours.
[[gnu::always_inline]] inline void record_here(HeapRecordKind kind, void* block, size_t size) {
  HeapCall call;
  call.return_address = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
#if defined(__aarch64__)
  asm volatile(
      "stp x19, x20, [%0]; stp x21, x22, [%0, 16]; stp x23, x24, [%0, 32]\n"
      "stp x25, x26, [%0, 48]; stp x27, x28, [%0, 64]; stp x29, x30, [%0, 80]\n"
      "mov x16, sp; adr x17, .; stp x16, x17, [%0, 96]"
      :
      : "r"(call.registers)
      : "x16", "x17", "memory");
#else
  asm volatile(
      "mov %%rbx, (%0); mov %%rbp, 8(%0); mov %%rsp, 16(%0); lea (%%rip), %%rax\n"
      "mov %%rax, 24(%0); mov %%r12, 32(%0); mov %%r13, 40(%0); mov %%r14, 48(%0)\n"
      "mov %%r15, 56(%0)"
      :
      : "r"(call.registers)
      : "rax", "memory");
#endif
  record(kind, block, size, call);
}

template <typename Allocate>
[[gnu::always_inline]] inline void* allocate(size_t size, Allocate pass_on) {
  if (passes_unsampled(size)) return pass_on();
  const bool is_sampled = is_sample(size);
  void* block = pass_on();
  if (is_sampled && block != nullptr) record_here(HeapRecordKind::kAllocate, block, size);
  return block;
}

// Its address if the recorder must be told of its free, else 0.
uintptr_t untrack(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  return address != 0 && (interval == 1 || remove_sampled(address)) ? address : 0;
}

[[gnu::noinline]] void release_slowly(void* block) {
  resolve();
  PendingRelease(untrack(block)).finish(true);
  if (next.free != nullptr) next.free(block);
}

[[gnu::always_inline]] inline void release(void* block) {
  if (__builtin_expect(may_be_sampled(block) || next.free == nullptr, 0)) {
    return release_slowly(block);
  }
  next.free(block);
}

[[gnu::always_inline]] inline void* reallocate(void* old, size_t size) {
  const bool passes = passes_unsampled(size);
  if (passes && !may_be_sampled(old)) return next.realloc(old, size);
  const bool is_sampled = !passes && is_sample(size);
  const uintptr_t tracked = untrack(old);
  const PendingRelease pending(tracked);
  void* block = next.realloc(old, size);
  const bool old_is_freed = block != nullptr || size == 0;
  pending.finish(old_is_freed);
  if (!old_is_freed && tracked != 0 && interval != 1) add_sampled(tracked);
  if (is_sampled && block != nullptr) record_here(HeapRecordKind::kAllocate, block, size);
  return block;
}

// What the allocator maps for itself is counted as it is handed out.
[[gnu::always_inline]] inline bool is_programs_mapping() {
  resolve();
  return !allocator_code.holds(__builtin_return_address(0)) && start();
}

PendingRelease unmapping(void* start, size_t size) {
  const size_t page = getpagesize();
  return PendingRelease(size != 0 ? reinterpret_cast<uintptr_t>(start) : 0,
                        (size + page - 1) & -page);
}

bool untrack_mapping(void* start) { return remove_sampled(reinterpret_cast<uintptr_t>(start) | 1); }

// A mapping costs more than its sample, and can be unmapped in part, so every one is taken.
[[gnu::always_inline]] inline void* map(void* at, size_t size, int protection, int flags, int fd,
                                        off_t offset) {
  if (!is_programs_mapping()) return next.mmap(at, size, protection, flags, fd, offset);
  const PendingRelease replaced = unmapping(at, (flags & MAP_FIXED) != 0 ? size : 0);
  void* start = next.mmap(at, size, protection, flags, fd, offset);
  replaced.finish(start != MAP_FAILED);
  if (start == MAP_FAILED) return start;
  untrack_mapping(start);
  if ((flags & MAP_ANONYMOUS) != 0 && protection != PROT_NONE) {
    record_here(HeapRecordKind::kMap, start, size);
  }
  return start;
}

// C++'s operators. jemalloc's and tcmalloc's do not call malloc, and the standard library's would
// be the caller of every block. So where those are in use, ours call the allocator themselves.
// If the program has replaced any, ours only pass calls on, and malloc sees what reaches it.
// clang-format off
#define NEW_OPERATORS(Plain, Aligned)                                                     \
  Plain(_Znwm) Plain(_Znam) Plain(_ZnwmRKSt9nothrow_t) Plain(_ZnamRKSt9nothrow_t)         \
  Aligned(_ZnwmSt11align_val_t) Aligned(_ZnamSt11align_val_t)                             \
  Aligned(_ZnwmSt11align_val_tRKSt9nothrow_t) Aligned(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETE_OPERATORS(Each)                                                            \
  Each(_ZdlPv) Each(_ZdaPv) Each(_ZdlPvm) Each(_ZdaPvm)                                   \
  Each(_ZdlPvRKSt9nothrow_t) Each(_ZdaPvRKSt9nothrow_t)                                   \
  Each(_ZdlPvSt11align_val_t) Each(_ZdaPvSt11align_val_t)                                 \
  Each(_ZdlPvmSt11align_val_t) Each(_ZdaPvmSt11align_val_t)                               \
  Each(_ZdlPvSt11align_val_tRKSt9nothrow_t) Each(_ZdaPvSt11align_val_tRKSt9nothrow_t)
// clang-format on
#define ENUMERATOR(name) k##name,
#define NAME(name) #name,

enum Operator : std::uint8_t { NEW_OPERATORS(ENUMERATOR, ENUMERATOR) DELETE_OPERATORS(ENUMERATOR) };
constexpr const char* kOperatorNames[] = {NEW_OPERATORS(NAME, NAME) DELETE_OPERATORS(NAME)};

// No operator has more than three arguments, and each takes a register.
using OperatorFunction = void* (*)(uintptr_t, uintptr_t, uintptr_t);

enum Operators : std::uint8_t { kUnknown, kServed, kPassedOn };
Operators operators;
void* next_operators[std::extent_v<decltype(kOperatorNames)>];

// A failure must not show in the program's next dlerror().
void* look_up(void* handle, const char* name) {
  const LookingUp looking;
  void* found = dlsym(handle, name);
  while (found == nullptr && dlerror() != nullptr) continue;
  return found;
}

[[gnu::noinline]] Operators survey_operators() {
  resolve();
  const Code ours = code_around(reinterpret_cast<void*>(survey_operators));
  const Code standard = code_around(look_up(RTLD_NEXT, "_ZSt15get_new_handlerv"));
  bool serves = ours.holds(look_up(RTLD_DEFAULT, "malloc"));
  for (unsigned index = 0; const char* name : kOperatorNames) {
    void* its_next = standard.size != 0 || index == 0 ? look_up(RTLD_NEXT, name) : nullptr;
    next_operators[index++] = its_next;
    serves = serves && ours.holds(look_up(RTLD_DEFAULT, name)) &&
             (its_next == nullptr || standard.holds(its_next) || allocator_code.holds(its_next));
  }
  store(operators, serves ? kServed : kPassedOn);
  return operators;
}

[[gnu::always_inline]] inline bool serves_operators() {
  const Operators known = load(operators);
  return (known != kUnknown ? known : survey_operators()) == kServed;
}

// A C program may have loaded its C++ library later, where RTLD_NEXT does not look.
[[gnu::noinline]] void* find_operator(Operator which, const void* caller) {
  const LookingUp looking;
  void* found = look_up(RTLD_NEXT, kOperatorNames[which]);
  Dl_info callers{};
  dladdr(caller, &callers);
  for (const char* file : {"libstdc++.so.6", "libc++.so.1", callers.dli_fname}) {
    void* library = found == nullptr ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library != nullptr) found = look_up(library, kOperatorNames[which]);
  }
  store(next_operators[which], found);
  return found;
}

[[gnu::always_inline]] inline OperatorFunction next_operator(Operator which) {
  void* function = load(next_operators[which]);
  if (function == nullptr) function = find_operator(which, __builtin_return_address(0));
  return reinterpret_cast<OperatorFunction>(function);
}

// If there is no memory, the next operator calls the handler, and throws.
[[gnu::always_inline]] inline void* new_block(Operator which, size_t size, size_t alignment,
                                              uintptr_t second, uintptr_t third) {
  const auto pass_on = [&] {
    void* block = nullptr;
    if (alignment <= sizeof(void*)) return next.malloc(size != 0 ? size : 1);
    return next.posix_memalign(&block, alignment, size != 0 ? size : 1) == 0 ? block : nullptr;
  };
  void* block = serves_operators() ? allocate(size, pass_on) : nullptr;
  return block != nullptr ? block : next_operator(which)(size, second, third);
}

[[gnu::always_inline]] inline void delete_block(Operator which, void* block, uintptr_t second,
                                                uintptr_t third) {
  if (serves_operators()) return release(block);
  const OperatorFunction function = next_operator(which);
  if (allocator_code.holds(reinterpret_cast<void*>(function))) {
    PendingRelease(untrack(block)).finish(true);
  }
  function(reinterpret_cast<uintptr_t>(block), second, third);
}

[[gnu::constructor]] void start_with_the_program() {
  start();
  serves_operators();
  for (const char* name :
       {"Py_IsInitialized", "ruby_init", "perl_run", "zend_execute", "v8dbg_TaggedSize"}) {
    if (look_up(RTLD_DEFAULT, name) != nullptr) expect_scripts();
  }
}

}  // namespace

HOOK(void*, malloc, size_t size) {
  return allocate(size, [=] { return next.malloc(size); });
}
// Where the product overflows, the call fails.
HOOK(void*, calloc, size_t count, size_t size) {
  return allocate(count * size, [=] { return next.calloc(count, size); });
}
HOOK(void*, aligned_alloc, size_t alignment, size_t size) {
  return allocate(size, [=] { return next.aligned_alloc(alignment, size); });
}
HOOK(void*, memalign, size_t alignment, size_t size) {
  return allocate(size, [=] { return next.memalign(alignment, size); });
}
HOOK(void*, valloc, size_t size) {
  return allocate(size, [=] { return next.valloc(size); });
}
HOOK(void*, pvalloc, size_t size) {
  return allocate(size, [=] { return next.pvalloc(size); });
}
HOOK(int, posix_memalign, void** block, size_t alignment, size_t size) {
  int error = 0;
  allocate(size, [&] {
    error = next.posix_memalign(block, alignment, size);
    return error == 0 ? *block : nullptr;
  });
  return error;
}
HOOK(void*, realloc, void* block, size_t size) { return reallocate(block, size); }
HOOK(void, free, void* block) { release(block); }
// C23's. An allocator that has its own would not call free().
HOOK(void, free_sized, void* block, size_t) { release(block); }
HOOK(void, free_aligned_sized, void* block, size_t, size_t) { release(block); }

HOOK(void*, mmap, void* at, size_t size, int protection, int flags, int fd, off_t offset) {
  return map(at, size, protection, flags, fd, offset);
}
HOOK(void*, mmap64, void* at, size_t size, int protection, int flags, int fd, off_t offset) {
  return map(at, size, protection, flags, fd, offset);
}
HOOK(int, munmap, void* start, size_t size) {
  if (!is_programs_mapping()) return next.munmap(start, size);
  untrack_mapping(start);
  const PendingRelease pending = unmapping(start, size);
  const int result = next.munmap(start, size);
  pending.finish(result == 0);
  return result;
}
HOOK(void*, mremap, void* old, size_t old_size, size_t size, int flags, void* at) {
  if (!is_programs_mapping()) return next.mremap(old, old_size, size, flags, at);
  constexpr int kDontUnmap = 4;
  const bool was_tracked = untrack_mapping(old);
  const PendingRelease pending = unmapping(old, (flags & kDontUnmap) != 0 ? 0 : old_size);
  void* start = next.mremap(old, old_size, size, flags, at);
  pending.finish(start != MAP_FAILED);
  if (start == MAP_FAILED) {
    if (was_tracked) add_sampled(reinterpret_cast<uintptr_t>(old) | 1);
  } else if (was_tracked) {
    record_here(HeapRecordKind::kMap, start, size);
  }
  return start;
}

#define PLAIN_NEW(name)                                               \
  HOOK(void*, name, size_t size, uintptr_t second, uintptr_t third) { \
    return new_block(k##name, size, 0, second, third);                \
  }
#define ALIGNED_NEW(name)                                                \
  HOOK(void*, name, size_t size, uintptr_t alignment, uintptr_t third) { \
    return new_block(k##name, size, alignment, alignment, third);        \
  }
#define DELETE(name)                                                 \
  HOOK(void, name, void* block, uintptr_t second, uintptr_t third) { \
    delete_block(k##name, block, second, third);                     \
  }
NEW_OPERATORS(PLAIN_NEW, ALIGNED_NEW)
DELETE_OPERATORS(DELETE)

// AddressSanitizer else refuses to run behind a preloaded library.
HOOK(const char*, __asan_default_options) { return "verify_asan_link_order=0"; }

}  // namespace oprof::opheap
