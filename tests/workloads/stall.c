// A server in small, with an incident. Four workers share a mutex, and four clients each read a
// byte every few milliseconds, among many threads with nothing to do. The main thread then holds
// the mutex and sends nothing. It prints "held 1", and goes on at SIGUSR1.
//
// Each stalled thread prints "waitTID NANOSECONDS" and "endTID SECONDS_SINCE_THE_EPOCH".
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PLACE __attribute__((noinline, noipa, optimize("no-optimize-sibling-calls")))

enum { kStalled = 4, kIdle = 24 };

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static int replies[kStalled][2];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void report_if_long(double began) {
  const double ended = now();
  const long tid = syscall(SYS_gettid);
  if (ended - began > 1)
    printf("wait%ld %.0f\nend%ld %.3f\n", tid, (ended - began) * 1e9, tid, ended);
}

PLACE static void update_row(void) {
  const double began = now();
  pthread_mutex_lock(&table_lock);
  pthread_mutex_unlock(&table_lock);
  report_if_long(began);
}

PLACE static void await_reply(int fd) {
  const double began = now();
  char byte;
  if (read(fd, &byte, 1) == 1) report_if_long(began);
}

PLACE static void* worker(void* unused) {
  pthread_setname_np(pthread_self(), "worker");
  for (;; usleep(10000)) update_row();
  return unused;
}

PLACE static void* client(void* pipe) {
  pthread_setname_np(pthread_self(), "client");
  for (;;) await_reply(*(int*)pipe);
  return pipe;
}

PLACE static void* pool(void* unused) {
  pthread_setname_np(pthread_self(), "pool");
  pthread_mutex_lock(&queue_lock);
  for (;;) pthread_cond_wait(&has_work, &queue_lock);
  return unused;
}

PLACE static void* ticker(void* unused) {
  pthread_setname_np(pthread_self(), "ticker");
  for (;;) poll(NULL, 0, 150);
  return unused;
}

PLACE static void serve(void) {
  for (int round = 0; round < 60; ++round) {
    for (int i = 0; i < kStalled; ++i) {
      if (write(replies[i][1], "", 1) != 1) return;
    }
    usleep(5000);
  }
}

PLACE static void rebuild_index(const sigset_t* signals) {
  pthread_mutex_lock(&table_lock);
  usleep(100000);
  puts("held 1");
  int signal;
  sigwait(signals, &signal);
  pthread_mutex_unlock(&table_lock);
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  pthread_t thread;
  for (int i = 0; i < kIdle; ++i) {
    pthread_create(&thread, NULL, pool, NULL);
    pthread_create(&thread, NULL, ticker, NULL);
  }
  for (int i = 0; i < kStalled; ++i) {
    if (pipe(replies[i]) != 0) return 1;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_create(&thread, NULL, client, replies[i]);
  }
  serve();
  rebuild_index(&signals);
  serve();
  puts("done 1");
  pause();
}
