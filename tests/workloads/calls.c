// Makes the same system calls on every run, some of which fail: calls [ROUNDS]
// With -DBARE -m32 -nostdlib -static it is an i386 program that needs no C library.
#ifdef BARE

static void call(int number, int argument) {
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(argument) : "memory");
}

void _start(void) {
  enum { kExit = 1, kClose = 6, kGetpid = 20 };
  for (int i = 0; i < 70; ++i) call(kGetpid, 0);
  for (int i = 0; i < 30; ++i) call(kClose, -1);
  call(kExit, 0);
}

#else

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLACE __attribute__((noinline, noipa, optimize("no-optimize-sibling-calls")))

PLACE void look_for_missing_file(void) { close(open("/nonexistent/file", O_RDONLY)); }

PLACE void copy_bytes(long rounds) {
  const int zero = open("/dev/zero", O_RDWR);
  char byte;
  while (rounds-- > 0) {
    if (read(zero, &byte, 1) != 1 || write(zero, &byte, 1) != 1) exit(1);
  }
}

static void ignore(int signal) { (void)signal; }

static void have_getppid_refused(void) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  for (int i = 0; i < 3; ++i) syscall(SYS_getppid);
}

int main(int count, char** words) {
  // Blocked, SIGCHLD cannot interrupt a call in one run and not in another.
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child, NULL);

  for (int i = 0; i < 25; ++i) look_for_missing_file();
  copy_bytes(count > 1 ? atol(words[1]) : 1000);
  signal(SIGUSR1, ignore);
  raise(SIGUSR1);
  if (fork() == 0) {
    execl("/nonexistent/program", "program", NULL);
    execl("/bin/true", "true", NULL);
    _exit(1);
  }
  wait(NULL);
  have_getppid_refused();
  return 0;
}

#endif
