// Sends datagrams over the loopback to a socket whose long filter drops them. So they cost time in
// an interrupt, and no task wakes for them. Needs a network namespace of its own.
// usage: packets SECONDS
#include <arpa/inet.h>
#include <linux/filter.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>

enum { kFilterLength = 1500 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  static struct sock_filter steps[kFilterLength];
  for (int i = 0; i < kFilterLength; i++) {
    steps[i] = (struct sock_filter)BPF_STMT(BPF_ALU | (i % 2 ? BPF_DIV : BPF_ADD), 7);
  }
  steps[kFilterLength - 1] = (struct sock_filter)BPF_STMT(BPF_RET, 0);
  const struct sock_fprog filter = {kFilterLength, steps};
  const struct sockaddr_in address = {AF_INET, htons(9999), {htonl(INADDR_LOOPBACK)}};
  struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  const int own = socket(AF_INET, SOCK_DGRAM, 0);
  if (argc != 2 || ioctl(own, SIOCSIFFLAGS, &loopback) != 0 ||
      setsockopt(own, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0 ||
      bind(own, (const void*)&address, sizeof address) != 0) {
    return 1;
  }
  for (const double end = now() + atof(argv[1]); now() < end;) {
    sendto(own, "x", 1, 0, (const void*)&address, sizeof address);
    for (const double next = now() + 8e-6; now() < next;) continue;
  }
  return 0;
}
