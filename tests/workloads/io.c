// Reads and writes known amounts, in the working directory and over loopback.
// usage: io kinds        prints the ports that it used
//        io small COUNT  so many writes of 3 bytes to one file
//        io names COUNT  looks for so many files, between two writes to one
//        io mixed COUNT  so many turns of three callers, which look for new files or the same one
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

static char buffer[4096];

static long must(long result) {
  if (result < 0) {
    perror("io");
    exit(1);
  }
  return result;
}

__attribute__((noipa)) static void save(int file, size_t size) { must(write(file, buffer, size)); }

__attribute__((noipa)) static void look_for_settings(void) {
  for (int turn = 0; turn < 3; ++turn) {
    if (open("./absent.conf", O_RDONLY) >= 0) exit(1);
  }
}

static void use_files(void) {
  must(mkdir("folder", 0700));
  const int folder = must(open("folder", O_RDONLY));
  const int file = must(openat(folder, "data", O_RDWR | O_CREAT, 0600));
  save(file, 1000);
  const struct iovec parts[] = {{buffer, 20}, {buffer, 3}};
  must(writev(file, parts, 2));
  must(pread(file, buffer, sizeof buffer, 23));
  // The same descriptor, for another file.
  close(folder);
  const int copy = must(creat("copy", 0600));
  off_t from = 0;
  must(sendfile(copy, file, &from, 500));
  if (read(copy, buffer, 1) >= 0) exit(1);
  must(chdir("folder"));
  if (access("../elsewhere", F_OK) == 0) exit(1);
  must(chdir(".."));
  look_for_settings();
}

static int bound(int type, struct sockaddr_in* address, const char* name) {
  const int server = must(socket(AF_INET, type, 0));
  *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof *address;
  must(bind(server, (struct sockaddr*)address, size));
  must(getsockname(server, (struct sockaddr*)address, &size));
  printf("%s %d\n", name, ntohs(address->sin_port));
  return server;
}

static void use_sockets(void) {
  struct sockaddr_in address;
  must(listen(bound(SOCK_STREAM, &address, "tcp"), 1));
  const int stream = must(socket(AF_INET, SOCK_STREAM, 0));
  must(connect(stream, (struct sockaddr*)&address, sizeof address));
  must(send(stream, buffer, 77, 0));

  bound(SOCK_STREAM, &address, "refused");
  if (connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr*)&address, sizeof address) == 0)
    exit(1);

  const int receiver = bound(SOCK_DGRAM, &address, "udp");
  const int sender = must(socket(AF_INET, SOCK_DGRAM, 0));
  must(connect(sender, (struct sockaddr*)&address, sizeof address));
  struct iovec parts[] = {{buffer, 30}, {buffer, 12}};
  struct mmsghdr messages[] = {{{.msg_iov = &parts[0], .msg_iovlen = 1}},
                               {{.msg_iov = &parts[1], .msg_iovlen = 1}}};
  must(sendmmsg(sender, messages, 2, 0));
  must(recvmmsg(receiver, messages, 2, 0, NULL));

  const struct sockaddr_un path = {AF_UNIX, "local.sock"};
  const int server = must(socket(AF_UNIX, SOCK_STREAM, 0));
  must(bind(server, (struct sockaddr*)&path, sizeof path));
  must(listen(server, 1));
  const int client = must(socket(AF_UNIX, SOCK_STREAM, 0));
  must(connect(client, (struct sockaddr*)&path, sizeof path));
  save(client, 9);
}

static void look_for(const char* prefix, long number) {
  snprintf(buffer, sizeof buffer, "%s-%ld", prefix, number);
  if (access(buffer, F_OK) == 0) exit(1);
}

__attribute__((noipa)) static void look_once(long turn) { look_for("once", turn); }

__attribute__((noipa)) static void look_thrice(long turn) {
  for (int each = 0; each < 3; ++each) look_for("thrice", 3 * turn + each);
}

__attribute__((noipa)) static void look_again(void) {
  for (int each = 0; each < 4; ++each) look_for("again", 0);
}

int main(int argc, char** argv) {
  if (argc < 3) {
    use_files();
    use_sockets();
    return 0;
  }
  if (strcmp(argv[1], "mixed") == 0) {
    for (long turn = atol(argv[2]); turn > 0; --turn) {
      look_once(turn);
      look_thrice(turn);
      look_again();
      if (turn % 8 == 0) usleep(100);
    }
    return 0;
  }
  const int file = must(creat("output", 0600));
  const int small = strcmp(argv[1], "small") == 0;
  save(file, 3);
  for (long left = atol(argv[2]) - (small ? 2 : 0); left > 0; --left) {
    if (small) {
      save(file, 3);
    } else {
      snprintf(buffer, sizeof buffer, "absent-%ld", left);
      if (access(buffer, F_OK) == 0) return 1;
    }
  }
  save(file, 3);
  return 0;
}
