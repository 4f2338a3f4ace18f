// Functions that end in every way. For each it prints "NAME CALLS LEAST MOST": the least time that
// its calls can have taken, by the sleeps in them, and the most, by a clock around them.
#define _SDT_HAS_SEMAPHORES 1
#include <fcntl.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#define JOB extern "C" __attribute__((noipa))

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;
static std::jmp_buf landing;
volatile int sink;
long price = -7;

JOB void job_inner(int microseconds) {
  usleep(microseconds);
  ++sink;
}
JOB void job_outer() {
  job_inner(3000);
  usleep(2000);
  job_inner(3000);
  ++sink;
}
JOB void job_recursive(int depth) {
  depth == 0 ? void(usleep(5000)) : job_recursive(depth - 1);
  ++sink;
}
JOB void helper(int microseconds) {
  usleep(microseconds);
  ++sink;
}
JOB void job_jumps_within(int microseconds) { helper(microseconds); }
JOB void job_jumps_to_libc(int microseconds) { usleep(microseconds); }
JOB void job_throws() {
  usleep(2000);
  throw std::runtime_error("as planned");
}
JOB void job_cleans_up() { ++sink; }
JOB void job_thrown_through() {
  struct Guard {
    ~Guard() { job_cleans_up(); }
  } guard;
  job_throws();
}
JOB void job_longjmps() {
  usleep(2000);
  std::longjmp(landing, 1);
}
JOB void job_exits() { _exit(0); }
JOB int job_brief(int number) { return number + 1; }
JOB int lookup(int key, const char* table) {
  ++sink;
  return key % 2 == 0 && table != nullptr ? key : -1;
}
JOB void sell(int item, const char* buyer) {
  if (shop_sale_semaphore != 0) STAP_PROBE4(shop, sale, item, buyer, price, 42);
}

template <typename Call>
void measure(const char* name, int calls, int least_microseconds, Call call) {
  std::chrono::nanoseconds most{};
  for (int i = 0; i < calls; ++i) {
    const auto begin = std::chrono::steady_clock::now();
    call();
    most += std::chrono::steady_clock::now() - begin;
    usleep(3000);
  }
  std::printf("%s %d %ld %ld\n", name, calls, 1000L * calls * least_microseconds,
              static_cast<long>(most.count()));
}

JOB void run_jobs() {
  measure("job_outer", 3, 8000, [] { job_outer(); });
  measure("job_recursive", 2, 5000, [] { job_recursive(99); });
  measure("job_jumps_within", 2, 4000, [] { job_jumps_within(4000); });
  measure("job_jumps_to_libc", 2, 4000, [] { job_jumps_to_libc(4000); });
  measure("job_thrown_through", 3, 2000, [] {
    try {
      job_thrown_through();
    } catch (const std::runtime_error&) {
    }
  });
  measure("job_longjmps", 3, 2000, [] {
    if (setjmp(landing) == 0) job_longjmps();
  });
  std::fflush(stdout);
  std::thread([] {
    for (int i = 0; i < 100; ++i) sink = job_brief(i);
  }).join();
  if (fork() == 0) job_exits();
  wait(nullptr);
}

JOB void use_values() {
  const int null = open("/dev/null", O_WRONLY);
  for (int i = 0; i < 10; ++i) {
    sink = lookup(i, i < 3 ? "users" : "orders");
    sell(i % 2, i < 4 ? "ann" : "bob");
    sink = write(null, "0123456789", i < 6 ? 1 : 10);
    sink = getenv("TIMED_CALLS") != nullptr;
  }
}

int main(int argc, char**) {
  argc > 1 ? use_values() : run_jobs();
  return sink == -2;
}
