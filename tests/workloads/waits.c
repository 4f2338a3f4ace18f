// Threads that wait for known times. Each prints "PLACE NANOSECONDS" by its own clocks.
//
//   waits known    sleeps, blocks on a pipe, waits for a mutex, and spins
//   waits brief    thousands of short sleeps from two places
//   waits counted  many sleeps, and the kernel's count of them
//   waits stuck    one thread blocks for good, and another wakes ten times a second
//   waits mapping  the same, but the other has its mappings locked half of the time
//   waits crowded  three threads spin on one CPU
//   waits lock     two threads read one terminal, so that one waits for the kernel's mutex on it
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

// A function that keeps its own frame and name.
#define PLACE __attribute__((noinline, noipa, optimize("no-optimize-sibling-calls")))

enum { kMillisecond = 1000000 };

struct times {
  long long wall, running, runnable;
};

static long long read_clock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void read_small_file(const char* path, char* text, size_t size) {
  const int fd = open(path, O_RDONLY);
  const ssize_t length = read(fd, text, size - 1);
  text[length > 0 ? length : 0] = 0;
  close(fd);
}

static long long run_delay(void) {
  char text[128];
  long long running = 0, delay = 0;
  read_small_file("/proc/thread-self/schedstat", text, sizeof text);
  sscanf(text, "%lld %lld", &running, &delay);
  return delay;
}

// Read again if the thread lost its CPU in between.
static struct times now(void) {
  struct times times;
  do {
    times.runnable = run_delay();
    times.running = read_clock(CLOCK_THREAD_CPUTIME_ID);
    times.wall = read_clock(CLOCK_MONOTONIC);
  } while (times.runnable != run_delay());
  return times;
}

static void print_blocked(const char* place, struct times before) {
  const struct times after = now();
  printf("%s %lld\n", place,
         (after.wall - before.wall) - (after.running - before.running) -
             (after.runnable - before.runnable));
}

static void sleep_for(long nanoseconds) {
  const struct timespec time = {nanoseconds / 1000000000, nanoseconds % 1000000000};
  nanosleep(&time, NULL);
}

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, argument) != 0) exit(1);
  return thread;
}

static void call_me(const char* name) { pthread_setname_np(pthread_self(), name); }

static int pipe_ends[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t ready;

PLACE void short_nap(void) { sleep_for(400 * kMillisecond); }
PLACE void long_nap(void) { sleep_for(800 * kMillisecond); }
PLACE void wait_for_mutex(void) { pthread_mutex_lock(&mutex); }
PLACE void read_from(int fd) {
  char line[2];
  if (read(fd, line, sizeof line) < 0) exit(1);
}
PLACE void spin(long nanoseconds) {
  const long long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
  while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (volatile int i = 0; i < 20000; ++i) continue;
  }
}

static void* reader(void* unused) {
  call_me("reader");
  pthread_barrier_wait(&ready);
  const struct times before = now();
  read_from(pipe_ends[0]);
  print_blocked("read_from", before);
  return unused;
}

static void* locker(void* unused) {
  call_me("locker");
  pthread_barrier_wait(&ready);
  const struct times before = now();
  wait_for_mutex();
  print_blocked("wait_for_mutex", before);
  return unused;
}

static void known(void) {
  const struct times begin = now();
  pthread_barrier_init(&ready, NULL, 3);
  pthread_mutex_lock(&mutex);
  const pthread_t threads[] = {start(reader, NULL), start(locker, NULL)};
  pthread_barrier_wait(&ready);
  struct times before = now();
  long_nap();
  print_blocked("long_nap", before);
  if (write(pipe_ends[1], "x", 1) != 1) exit(1);
  before = now();
  short_nap();
  print_blocked("short_nap", before);
  pthread_mutex_unlock(&mutex);
  spin(200 * kMillisecond);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  const struct times end = now();
  printf("running %lld\nrunnable %lld\n", end.running, end.runnable);
  printf("wall %lld\n", end.wall - begin.wall + begin.running + begin.runnable);
}

PLACE void brief_nap(void) { sleep_for(50000); }
PLACE void less_brief_nap(void) { sleep_for(300000); }

// Being woken takes as long as such a sleep, so these are the times from call to return.
static void brief(void) {
  long long totals[2] = {0, 0};
  for (int i = 0; i < 3000; ++i) {
    const long long began = read_clock(CLOCK_MONOTONIC);
    i % 2 ? less_brief_nap() : brief_nap();
    totals[i % 2] += read_clock(CLOCK_MONOTONIC) - began;
  }
  printf("brief_nap %lld\nless_brief_nap %lld\n", totals[0], totals[1]);
}

static void counted(void) {
  struct rusage before, after;
  sleep_for(0);  // Its code may have to be read from the disk.
  getrusage(RUSAGE_SELF, &before);
  for (int i = 0; i < 1500; ++i) sleep_for(kMillisecond);
  getrusage(RUSAGE_SELF, &after);
  printf("sleeps %ld\n", after.ru_nvcsw - before.ru_nvcsw);
}

static void wait_until_asleep(const volatile pid_t* tid) {
  char path[64], text[256] = "";
  while (!strstr(text, ") S ")) {
    sleep_for(kMillisecond);
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", *tid);
    if (*tid != 0) read_small_file(path, text, sizeof text);
  }
}

struct blocked_reader {
  int fd;
  volatile pid_t tid;
  long long waited;
};

static void* blocked_reader(void* argument) {
  struct blocked_reader* self = argument;
  call_me("stuck");
  const long long began = read_clock(CLOCK_MONOTONIC);
  self->tid = gettid();
  read_from(self->fd);
  self->waited = read_clock(CLOCK_MONOTONIC) - began;
  return NULL;
}

static void start_stuck_thread(void) {
  static struct blocked_reader forever;
  forever.fd = pipe_ends[0];
  start(blocked_reader, &forever);
  wait_until_asleep(&forever.tid);
  printf("tid %d\n", forever.tid);
  fflush(stdout);
}

static void stuck(void) {
  start_stuck_thread();
  for (;;) sleep_for(100 * kMillisecond);
}

static void mapping(void) {
  enum { kBytes = 16 << 20 };
  char* memory = mmap(NULL, kBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kBytes, MADV_NOHUGEPAGE);
  memset(memory, 1, kBytes);
  start_stuck_thread();
  for (int turn = 0;; ++turn) {
    const long long began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    mprotect(memory, kBytes, turn % 2 ? PROT_WRITE : PROT_READ);
    const long long took = read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < began + 2 * took) continue;
  }
}

static void* spinner(void* name) {
  call_me(name);
  spin(150 * kMillisecond);
  printf("%s %lld\n", (char*)name, run_delay());
  return NULL;
}

static void crowded(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  const pthread_t threads[] = {start(spinner, "first"), start(spinner, "second"),
                               start(spinner, "third")};
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}

static void lock(void) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0 || unlockpt(terminal) != 0) exit(1);
  const int fd = open(ptsname(terminal), O_RDONLY | O_NOCTTY);
  struct blocked_reader readers[2] = {{.fd = fd}, {.fd = fd}};
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) {
    threads[i] = start(blocked_reader, &readers[i]);
    wait_until_asleep(&readers[i].tid);
  }
  const long long began = read_clock(CLOCK_MONOTONIC);
  sleep_for(300 * kMillisecond);
  const long long held = read_clock(CLOCK_MONOTONIC) - began;
  if (write(terminal, "a\nb\n", 4) != 4) exit(1);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  printf("at_least %lld\nat_most %lld\n", held, readers[1].waited);
}

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*run)(void);
  } modes[] = {{"known", known},     {"brief", brief},     {"counted", counted}, {"stuck", stuck},
               {"mapping", mapping}, {"crowded", crowded}, {"lock", lock}};
  if (count != 2 || pipe(pipe_ends) != 0) return 2;
  for (size_t i = 0; i < sizeof modes / sizeof *modes; ++i) {
    if (strcmp(words[1], modes[i].name) != 0) continue;
    modes[i].run();
    return 0;
  }
  return 2;
}
