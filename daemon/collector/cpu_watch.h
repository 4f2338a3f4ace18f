#pragma once

#include <string>
#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof {

// Hears of CPUs that go offline or come online. Silent in a container, where polling has to do.
class CpuWatch {
 public:
  CpuWatch();

  [[nodiscard]] int fd() const { return socket_.get(); }
  std::vector<int> take_changed_cpus();
  // Whether the list of online CPUs differs from that of the last call.
  bool list_has_changed();

 private:
  UniqueFd list_;
  std::string last_list_;
  UniqueFd socket_;
};

}  // namespace oprof
