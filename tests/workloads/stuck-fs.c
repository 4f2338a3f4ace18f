// Runs COMMAND while a FUSE file system, in which every name is FILE, answers that command alone.
// Anybody else hangs, as on a dead server. Needs root and a mount namespace of its own.
// usage: stuck-fs MOUNT_POINT FILE COMMAND
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static int device, backing;

static void reply(const struct fuse_in_header* request, int error, void* body, size_t size) {
  struct fuse_out_header header = {sizeof header + size, -error, request->unique};
  if (writev(device, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2) < 0) exit(1);
}

static struct fuse_attr attributes(uint64_t node) {
  return (struct fuse_attr){.ino = node,
                            .size = lseek(backing, 0, SEEK_END),
                            .mode = node == FUSE_ROOT_ID ? 040755 : 0100755,
                            .nlink = 1};
}

static void answer(const struct fuse_in_header* request) {
  static char data[1 << 20];
  if (request->opcode == FUSE_INIT) {
    struct fuse_init_out out = {.major = 7, .minor = 31, .max_write = 4096};
    reply(request, 0, &out, sizeof out);
  } else if (request->opcode == FUSE_LOOKUP) {
    struct fuse_entry_out out = {.nodeid = 2, .attr = attributes(2)};
    reply(request, 0, &out, sizeof out);
  } else if (request->opcode == FUSE_GETATTR) {
    struct fuse_attr_out out = {.attr = attributes(request->nodeid)};
    reply(request, 0, &out, sizeof out);
  } else if (request->opcode == FUSE_OPEN) {
    reply(request, 0, &(struct fuse_open_out){0}, sizeof(struct fuse_open_out));
  } else if (request->opcode == FUSE_READ) {
    const struct fuse_read_in* in = (const void*)(request + 1);
    reply(request, 0, data, pread(backing, data, in->size, (off_t)in->offset));
  } else if (request->opcode != FUSE_FORGET && request->opcode != FUSE_BATCH_FORGET) {
    reply(request, ENOSYS, NULL, 0);
  }
}

static void serve(void) {
  static _Alignas(8) char buffer[1 << 17];
  const struct fuse_in_header* request = (const void*)buffer;
  while (read(device, buffer, sizeof buffer) > 0) {
    if (request->opcode == FUSE_INTERRUPT) continue;
    if (request->pid == 0 || getsid((pid_t)request->pid) == getsid(0)) {
      answer(request);
    } else {
      dprintf(STDOUT_FILENO, "left hanging\n");
    }
  }
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  if (fork() != 0) {  // Only a process that leads no group can start a session.
    int status = 0;
    wait(&status);
    return WEXITSTATUS(status);
  }
  setsid();
  device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
  backing = open(argv[2], O_RDONLY);
  char options[100];
  snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
  if (mount("stuck", argv[1], "fuse", 0, options) != 0) return perror("mount"), 1;
  const pid_t server = fork();
  if (server == 0) {
    alarm(200);
    serve();
    return 0;
  }
  close(device);
  const int status = system(argv[3]);
  kill(server, SIGKILL);
  return status != 0;
}
