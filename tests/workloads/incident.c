// A server of four workers and eight idle threads, for 6 s. It prints when its incident was.
// incident steady | periodic | burst | lock
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

static double seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void spin(double cpu_seconds) {
  const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (volatile int i = 0; i < 20000; ++i) {
    }
  }
}

__attribute__((noinline)) static void lock_table(void) {
  pthread_mutex_lock(&table);
  pthread_mutex_unlock(&table);
}

__attribute__((noinline)) static void compact(void) { spin(0.6); }

__attribute__((noinline)) static void flush_log(double until) {
  while (seconds(CLOCK_REALTIME) < until) spin(0.001);
}

static void* worker(void* unused) {
  for (;;) {
    lock_table();
    spin(0.0002);
    usleep(10000);
  }
  return unused;
}

static void* idler(void* unused) {
  for (;;) usleep(200000);
  return unused;
}

static void sleep_until(double time) {
  while (seconds(CLOCK_REALTIME) < time) usleep(5000);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "steady";
  const double start = seconds(CLOCK_REALTIME);
  pthread_t thread;
  for (int i = 0; i < 12; ++i) pthread_create(&thread, NULL, i < 4 ? worker : idler, NULL);
  for (int beat = 0; beat < 6 && strcmp(mode, "periodic") == 0; ++beat) {
    sleep_until(start + 0.3 + beat);
    flush_log(start + 0.7 + beat);
  }
  sleep_until(start + 2.5);
  const double begin = seconds(CLOCK_REALTIME);
  if (strcmp(mode, "burst") == 0) compact();
  if (strcmp(mode, "lock") == 0) {
    pthread_mutex_lock(&table);
    sleep_until(begin + 1.5);
    pthread_mutex_unlock(&table);
  }
  const double end = seconds(CLOCK_REALTIME);
  printf("begin %.3f\nend %.3f\n", begin, end);
  sleep_until(end + (end - begin));  // A busy machine stretches the burst.
  sleep_until(start + 6);
  return 0;
}
