#include "tests/e2e/support/needs_event.h"

#include "libop/base/text.h"
#include "tests/e2e/support/sessions.h"

namespace oprof::test {

std::optional<std::string> lack_for(const std::string& event) {
  if (!kernel_is_at_least(5, 19)) return "it needs Linux 5.19";

  const TestSession session;
  const Outcome outcome = run(session.command("operf", "-e " + event + " true"));
  for (const char* reason : {"was built without", "CONFIG_DEBUG_INFO_BTF", "has no tracepoint",
                             "needs privilege", "forbids BPF", "CONFIG_BPF_SYSCALL"}) {
    if (outcome.err.find(reason) != std::string::npos) return std::string(trim(outcome.err));
  }
  return std::nullopt;
}

}  // namespace oprof::test
