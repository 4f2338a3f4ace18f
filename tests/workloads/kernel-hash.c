// kernel-hash N: has the kernel compute N Whirlpool hashes, which the module wp512 does.
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char** argv) {
  static char block[1 << 16];
  const struct sockaddr_alg name = {
      .salg_family = AF_ALG, .salg_type = "hash", .salg_name = "wp512"};
  const int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
  if (bind(algorithm, (const struct sockaddr*)&name, sizeof name) != 0) {
    perror("wp512");
    return 1;
  }
  const int hash = accept(algorithm, NULL, NULL);
  for (int left = argc > 1 ? atoi(argv[1]) : 100; left > 0; --left) {
    if (write(hash, block, sizeof block) < 0 || read(hash, block, 64) != 64) return 1;
  }
  return 0;
}
