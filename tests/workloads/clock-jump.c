// For LD_PRELOAD: the wall clock is 400 days ahead while the file $CLOCK_JUMP_FILE exists.
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
  const long result = syscall(SYS_clock_gettime, clock, now);
  const char* file = getenv("CLOCK_JUMP_FILE");
  if (clock == CLOCK_REALTIME && file != NULL && access(file, F_OK) == 0) {
    now->tv_sec += 400L * 24 * 3600;
  }
  return (int)result;
}
