// Takes the place of loader/ in a build that cannot have it.
#ifdef OPROF_WAITS_LACK

#include "daemon/sources/waits/waits.h"
#include "libop/base/error.h"

namespace oprof {

void open_wait_sources(const SourceConfig& config, Sources&) {
  for (const ResolvedEvent& asked : config.settings.events) {
    if (!asked.event.measures_waiting()) continue;
    throw Error("cannot record " + asked.event.name + ": oprof was built without " OPROF_WAITS_LACK,
                "build it for x86-64 or aarch64, with clang and libbpf-dev installed");
  }
}

}  // namespace oprof

#endif
