#include "daemon/rings/own_hits.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <string>
#include <string_view>

namespace oprof {
namespace {

std::string collector_thread_name() { return "oprof/" + std::to_string(getpid()); }

}  // namespace

CollectorThreadName::CollectorThreadName() {
  prctl(PR_GET_NAME, before_.data());
  prctl(PR_SET_NAME, collector_thread_name().c_str());
}

CollectorThreadName::~CollectorThreadName() { prctl(PR_SET_NAME, before_.data()); }

bool ignores_own_hits(const Event& event) {
  for (const std::string_view prefix : {"mem:", "irq:", "irq_vectors:", "ipi:", "nmi:"}) {
    if (event.name.starts_with(prefix)) return false;
  }
  return event.kind == EventKind::kProbe;
}

void filter_own_hits(int event_fd) {
  // COMM is the running thread's; some tracepoints have a field "comm" that is another's.
  const std::string filter = "COMM != \"" + collector_thread_name() + "\"";
  ioctl(event_fd, PERF_EVENT_IOC_SET_FILTER, filter.c_str());
}

}  // namespace oprof
