#pragma once

#include <memory>
#include <vector>

#include "daemon/bpf/bpf_object.h"
#include "libop/base/time.h"

namespace oprof {

struct OomKill {
  std::uint32_t pid = 0;
  WallTime time = 0;
};

// Hears of each process on the machine that the kernel kills for lack of memory.
class OomKills {
 public:
  // Null without BPF or privilege.
  static std::unique_ptr<OomKills> watch();
  OomKills();

  std::vector<OomKill> take();

 private:
  BpfObject object_;
  std::vector<BpfLink> links_;
};

}  // namespace oprof
