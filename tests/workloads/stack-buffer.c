// A thread waits to read into a buffer on its stack: reader > serve > read_some > read.
// usage: stack-buffer BUFFER_KIB TOUCHED_KIB CALLERS_KIB
#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int ends[2];
static size_t buffer_size, touched_size, callers_size;

__attribute__((noipa)) char* touch(char* memory, size_t size) { return memset(memory, 1, size); }

__attribute__((noipa)) int read_some(char* buffer) {
  return read(ends[0], buffer, buffer_size) == 1;
}

__attribute__((noipa)) int serve(void) {
  return read_some(touch(alloca(buffer_size), touched_size)) + 1;
}

static void* reader(void* unused) {
  touch(alloca(callers_size), callers_size);
  while (serve() == 2) continue;
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  buffer_size = (size_t)atoi(argv[1]) << 10;
  touched_size = (size_t)atoi(argv[2]) << 10;
  callers_size = (size_t)atoi(argv[3]) << 10;
  pthread_t thread;
  if (pipe(ends) != 0 || pthread_create(&thread, NULL, reader, NULL) != 0) return 1;
  for (int turn = 0; turn < 3; turn++) {
    usleep(5000);
    if (write(ends[1], "x", 1) != 1) return 1;
  }
  close(ends[1]);
  return pthread_join(thread, NULL);
}
