// Takes the place of loader/ in a build that cannot have it.
#ifdef OPROF_PROBES_LACK

#include "daemon/sources/probes/probes.h"
#include "libop/base/error.h"

namespace oprof {

void open_probe_source(const SourceConfig& config, Sources&) {
  for (const ResolvedEvent& asked : config.settings.events) {
    if (!asked.plan) continue;
    throw Error("cannot record " + asked.typed + ": oprof was built without " OPROF_PROBES_LACK,
                "build it for x86-64 or aarch64, with clang and libbpf-dev installed");
  }
}

}  // namespace oprof

#endif
