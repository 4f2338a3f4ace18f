// Takes the place of loader/ in a build that cannot have it.
#ifdef OPROF_WAITS_LACK

#include "daemon/sources/waits/waits.h"
#include "libop/base/error.h"

namespace oprof {

std::unique_ptr<SampleSource> open_wait_source(const SourceConfig& config) {
  throw Error(
      "cannot record " + config.events.front().name + ": oprof was built without " OPROF_WAITS_LACK,
      "build it for x86-64 or aarch64, with clang and libbpf-dev installed");
}

}  // namespace oprof

#endif
