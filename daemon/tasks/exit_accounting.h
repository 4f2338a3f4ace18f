#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof {

struct ThreadAccount {
  std::uint32_t tid = 0;
  Nanoseconds cpu_time = 0;
};

// The CPU time of every thread that ends, from the kernel's taskstats.
class ExitAccounting {
 public:
  // Null where the kernel lacks it or refuses: it takes CAP_NET_ADMIN, outside any container.
  static std::unique_ptr<ExitAccounting> open();

  // Appends what has arrived. A thread's account is sent just before its exit record.
  void read(std::vector<ThreadAccount>& accounts);

 private:
  UniqueFd socket_;
  std::vector<std::byte> buffer_;
};

// One netlink message; false if it holds no thread's account.
bool parse_thread_account(Bytes message, ThreadAccount& account);

}  // namespace oprof
