// Allocates in many ways, and keeps its own count for each caller.
// usage: heap MODE [ARGUMENT...]. It prints "CALLER ALLOCATED LIVE PEAK" for each.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#define CALLER extern "C" __attribute__((noinline))

template <typename T>
static T* used(T* block) {
  asm volatile("" : "+r"(block) : : "memory");
  return block;
}

#ifdef PLUGIN
CALLER void* in_plugin(size_t size) { return used(new char[size]); }
#else

namespace {

struct Tally {
  const char* caller;
  long allocated, live, peak;
};
Tally tallies[32];
long all_live, all_peak;
const long page = sysconf(_SC_PAGESIZE);

// Bytes allocated, or else freed. One thread at a time.
void count(const char* caller, long bytes) {
  Tally* tally = tallies;
  while (tally->caller != nullptr && std::strcmp(tally->caller, caller) != 0) ++tally;
  tally->caller = caller;
  tally->allocated += bytes > 0 ? bytes : 0;
  tally->live += bytes;
  if ((all_live += bytes) <= all_peak) return;
  all_peak = all_live;
  for (Tally& each : tallies) each.peak = each.live;
}

void print_tallies() {
  for (const Tally* tally = tallies; tally->caller != nullptr; ++tally) {
    std::printf("%s %ld %ld %ld\n", tally->caller, tally->allocated, tally->live, tally->peak);
  }
  std::fflush(stdout);
}

void require(bool promise) {
  if (!promise) std::abort();
}

char* map(size_t size, int protection = PROT_READ | PROT_WRITE) __attribute__((always_inline));
inline char* map(size_t size, int protection) {
  return used(
      static_cast<char*>(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
}

struct alignas(128) Wide {
  char bytes[256];
};
volatile size_t too_much = size_t{1} << 62;
void* handed_over[1000];

}  // namespace

CALLER void by_malloc() {
  for (long size = 0; size < 3000; ++size) {
    void* block = used(malloc(size));
    count(__func__, size);
    if (size % 7 == 0) continue;
    free(block);
    count(__func__, -size);
  }
  require(used(malloc(too_much)) == nullptr && errno == ENOMEM);
}

CALLER void by_others() {
  void* aligned = nullptr;
  require(posix_memalign(&aligned, 64, 1000) == 0);
  // Only a new C library declares these.
  const auto free_sized =
      reinterpret_cast<void (*)(void*, size_t)>(dlsym(RTLD_DEFAULT, "free_sized"));
  const auto free_aligned_sized =
      reinterpret_cast<void (*)(void*, size_t, size_t)>(dlsym(RTLD_DEFAULT, "free_aligned_sized"));
  if (free_sized != nullptr) free_sized(used(calloc(10, 30)), 300);
  if (free_aligned_sized != nullptr) free_aligned_sized(used(memalign(256, 5000)), 256, 5000);
  free(used(valloc(7)));
  used(aligned_alloc(32, 64));
  count(__func__, 6371);
  count(__func__, -5307);
}

CALLER void by_realloc() {
  void* block = nullptr;
  for (long size = 16, before = 0; size < 1 << 20; before = size, size *= 3) {
    block = used(realloc(block, size));
    count(__func__, -before);
    count(__func__, size);
  }
  require(used(realloc(block, too_much)) == nullptr);  // The block stays.
}

CALLER void by_new() {
  delete used(new long);
  delete[] used(new char[100]);
  delete used(new Wide);
  used(new (std::nothrow) char[33]);
  require(reinterpret_cast<size_t>(used(new Wide[2])) % alignof(Wide) == 0);
  count(__func__, 909);
  count(__func__, -364);
  require(used(new (std::nothrow) char[too_much]) == nullptr);
  try {
    used(new char[too_much]);
    std::abort();
  } catch (const std::bad_alloc&) {
    return;
  }
}

CALLER void by_mmap() {
  char* pages = map(10 * page);
  munmap(pages + 2 * page, 3 * page);
  map(1 << 30, PROT_NONE);
  munmap(map(100), 100);
  used(mremap(map(page), page, 20 * page, MREMAP_MAYMOVE));
  count(__func__, 31 * page + 100);
  count(__func__, -4 * page - 100);
}

CALLER void* on_thread(void*) {
  for (void*& block : handed_over) block = used(malloc(48));
  count(__func__, 48'000);
  return nullptr;
}

CALLER void on_coroutine() {
  used(malloc(4321));
  count(__func__, 4321);
}

CALLER void at_peak() {
  void* block = used(malloc(50 << 20));
  count(__func__, 50 << 20);
  free(block);
  count(__func__, -(50 << 20));
}

CALLER void in_child() {
  used(malloc(777));
  free(handed_over[999]);
}

CALLER void before_exec() { used(malloc(123'456)); }

CALLER void churn(long blocks, size_t size) {
  for (long block = 0; block < blocks; ++block) free(used(malloc(size)));
}

CALLER void hoard(long blocks, size_t size) {
  for (long block = 0; block < blocks; ++block) used(malloc(size));
}

CALLER void in_handler(int) {
  munmap(map(page), page);
  __atomic_add_fetch(&tallies[0].allocated, page, __ATOMIC_RELAXED);
}

namespace {

void use_every_kind(const char* plugin) {
  by_malloc();
  by_others();
  by_realloc();
  by_new();
  by_mmap();
  pthread_t thread;
  pthread_create(&thread, nullptr, on_thread, nullptr);
  pthread_join(thread, nullptr);

  static ucontext_t here, there;
  static char stack[256 << 10];
  getcontext(&there);
  there.uc_stack = {stack, 0, sizeof stack};
  there.uc_link = &here;
  makecontext(&there, on_coroutine, 0);
  swapcontext(&here, &there);

  void* library = dlopen(plugin, RTLD_NOW);
  reinterpret_cast<void* (*)(size_t)>(dlsym(library, "in_plugin"))(999);
  count("in_plugin", 999);
  dlclose(library);

  at_peak();
  for (int block = 0; block < 900; ++block) free(handed_over[block]);
  count("on_thread", -900L * 48);
  if (fork() == 0) {
    in_child();
    _exit(0);
  }
  wait(nullptr);
  print_tallies();
  std::printf("in_child 777 777 777\n");
  std::fflush(stdout);
  raise(SIGKILL);
}

void* fork_and_churn(void*) {
  for (int round = 0; round < 10; ++round) {
    churn(2000, 100);
    const pid_t child = fork();
    if (child == 0) {
      churn(100, 100);
      _exit(7);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
  }
  return nullptr;
}

void storm() {
  tallies[0].caller = "in_handler";
  std::signal(SIGALRM, in_handler);
  itimerval often{{0, 500}, {0, 500}};
  setitimer(ITIMER_REAL, &often, nullptr);
  pthread_t threads[3];
  for (pthread_t& thread : threads) pthread_create(&thread, nullptr, fork_and_churn, nullptr);
  churn(20'000, 100);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  std::signal(SIGALRM, SIG_IGN);
  print_tallies();
  std::printf("churn %d\n", (20'000 + 3 * 10 * 2100) * 100);
}

// The recorder is its parent.
void free_after_signalling_parent(int signal) {
  static void* blocks[100'000];
  const pid_t parent = getppid();
  for (void*& block : blocks) block = used(malloc(64));
  kill(parent, signal);
  churn(100'000, 1 << 20);
  for (void* block : blocks) free(block);
  std::puts("done");
  if (signal == SIGSTOP) kill(parent, SIGCONT);
}

}  // namespace

int main(int argc, char** argv) {
  const auto is = [&](const char* mode) { return argc > 1 && std::strcmp(argv[1], mode) == 0; };
  const auto number = [&](int index) { return std::atol(argv[index]); };
  if (is("kinds")) use_every_kind(argv[2]);
  if (is("storm")) storm();
  if (is("signal-parent")) free_after_signalling_parent(static_cast<int>(number(2)));
  if (is("churn")) churn(number(2), number(3));
  if (is("hoard")) hoard(number(2), number(3));
  if (is("exec")) {
    before_exec();
    execv(argv[2], argv + 2);
  }
  if (is("hold")) {
    hoard(20, 1 << 20);
    pause();
  }
  // Leaks a little every 10 ms, until the file exists.
  while (is("serve") && access(argv[2], F_OK) != 0) {
    hoard(1, 1 << 20);
    usleep(10'000);
  }
}
#endif
