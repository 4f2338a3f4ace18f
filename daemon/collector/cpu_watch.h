#pragma once

#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof {

// Hears of CPUs that go offline or come online. Silent in a container, where polling has to do.
class CpuWatch {
 public:
  CpuWatch();

  [[nodiscard]] int fd() const { return socket_.get(); }
  void add_changed_cpus(std::vector<int>& cpus);

 private:
  UniqueFd socket_;
};

}  // namespace oprof
