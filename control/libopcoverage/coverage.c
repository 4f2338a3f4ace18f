// Preloaded by operf --coverage. A program built with --coverage writes its counts from a
// destructor, so it loses them if a signal or _exit() ends it. This has them written then too.
//
// Each program and library has a hidden __gcov_exit() of its own, which only its symbol table
// tells. Nothing here allocates memory.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// A child of vfork() has its parent's counts, and must leave them alone.
static pid_t owner;

static bool fits(size_t offset, size_t size, size_t whole) {
  return offset <= whole && size <= whole - offset;
}

// 0 if the file has none.
static ElfW(Addr) find_gcov_exit(const char* file, size_t size) {
  static const char name[] = "__gcov_exit";
  const ElfW(Ehdr)* header = (const ElfW(Ehdr)*)file;
  if (size < sizeof *header || !fits(header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)), size))
    return 0;
  const ElfW(Shdr)* sections = (const ElfW(Shdr)*)(file + header->e_shoff);
  for (const ElfW(Shdr)* table = sections; table < sections + header->e_shnum; ++table) {
    if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum ||
        !fits(table->sh_offset, table->sh_size, size)) {
      continue;
    }
    const ElfW(Sym)* symbols = (const ElfW(Sym)*)(file + table->sh_offset);
    for (size_t index = 0; index < table->sh_size / sizeof *symbols; ++index) {
      const size_t at = sections[table->sh_link].sh_offset + symbols[index].st_name;
      if (fits(at, sizeof name, size) && memcmp(file + at, name, sizeof name) == 0)
        return symbols[index].st_value;
    }
  }
  return 0;
}

// Without `is_writing`, it only stops at the first object that has counts.
static int visit_object(struct dl_phdr_info* object, size_t size, void* is_writing) {
  (void)size;
  const int fd =
      open(object->dlpi_name[0] != 0 ? object->dlpi_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  struct stat status;
  char* file = fstat(fd, &status) == 0 ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                                       : MAP_FAILED;
  close(fd);
  if (file == MAP_FAILED) return 0;
  // A library may have been rebuilt since it was loaded.
  const ElfW(Ehdr)* header = (const ElfW(Ehdr)*)file;
  const size_t segments = object->dlpi_phnum * sizeof(ElfW(Phdr));
  const bool is_same = fits(0, sizeof *header, status.st_size) &&
                       fits(header->e_phoff, segments, status.st_size) &&
                       memcmp(file + header->e_phoff, object->dlpi_phdr, segments) == 0;
  const ElfW(Addr) address = is_same ? find_gcov_exit(file, status.st_size) : 0;
  munmap(file, status.st_size);
  if (address == 0) return 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a symbol's address is a number.
  if (is_writing != NULL) ((void (*)(void))(object->dlpi_addr + address))();
  return is_writing == NULL;
}

static void write_counts(void) {
  if (getpid() == owner) dl_iterate_phdr(visit_object, &owner);
}

// It stands for the default action, also when a handler of the program's own passes a signal on.
static void on_fatal_signal(int number) {
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  sigset_t this_one;
  sigemptyset(&this_one);
  sigaddset(&this_one, number);
  pthread_sigmask(SIG_UNBLOCK, &this_one, NULL);
  // gcov allocates, and so hangs if the program crashed in malloc(). It then dies all the same.
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
  const struct itimerspec soon = {.it_value.tv_sec = 5};
  timer_t timer;
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) timer_settime(timer, 0, &soon, NULL);
  write_counts();
  raise(number);
}

static void take_ownership(void) { owner = getpid(); }

__attribute__((constructor)) static void start(void) {
  take_ownership();
  pthread_atfork(NULL, NULL, take_ownership);
  if (dl_iterate_phdr(visit_object, NULL) == 0) return;

  static char spare_stack[1 << 18];  // For when the main thread has overflowed its own.
  stack_t stack;
  if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0)
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE,  SIGILL,  SIGTRAP, SIGSYS,
                              SIGTERM, SIGINT, SIGHUP,  SIGQUIT, SIGPIPE, SIGALRM, SIGXCPU};
  const struct sigaction ours = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK};
  for (size_t index = 0; index < sizeof fatal / sizeof *fatal; ++index) {
    struct sigaction before;
    if (sigaction(fatal[index], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
      sigaction(fatal[index], &ours, NULL);
  }
}

void _exit(int status) {
  write_counts();
  for (;;) syscall(SYS_exit_group, status);
}

void _Exit(int status) { _exit(status); }
