#include "daemon/sources/probes/loader/probe_links.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>

#include "daemon/sources/probes/probe_records.h"
#include "events/cpus.h"
#include "events/open.h"

namespace oprof {
namespace {

// Those of the uprobe and kprobe PMUs' config.
constexpr std::uint64_t kReturnProbeBit = 1;
constexpr int kSemaphoreShift = 32;

// BPF_LINK_CREATE's attr, as of Linux 6.6: newer than the headers and the libbpf that we build
// with.
struct LinkRequest {
  std::uint32_t program = 0;
  std::uint32_t target = 0;
  std::uint32_t attach_type = 0;
  std::uint32_t flags = 0;
  std::uint64_t path_or_cookie = 0;
  std::uint64_t offsets = 0;
  std::uint64_t semaphores = 0;
  std::uint64_t cookies = 0;
  std::uint32_t count = 0;
  std::uint32_t unused = 0;
};

std::uint64_t address_of(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }

std::uint64_t cookie_of(const ProbeSite& site) {
  return std::bit_cast<std::uint64_t>(
      bpf::probe_cookie{site.flags, site.stack_shift, site.function, site.values});
}

int create_link(const LinkRequest& request, std::vector<UniqueFd>& links) {
  UniqueFd link(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
  if (!link) return errno;
  links.push_back(std::move(link));
  return 0;
}

// The program runs on every CPU, whichever the event is for. The link keeps the event.
int attach_to_event(int program, const perf_event_attr& attr, const ProbeSite& site,
                    std::vector<UniqueFd>& links) {
  const UniqueFd event = try_open_event(attr, {.cpu = online_cpus().front()});
  if (!event) return errno;
  return create_link({.program = static_cast<std::uint32_t>(program),
                      .target = static_cast<std::uint32_t>(event.get()),
                      .attach_type = BPF_PERF_EVENT,
                      .path_or_cookie = cookie_of(site)},
                     links);
}

}  // namespace

int attach_in_file(int program, const ProbedFile& file, std::uint32_t uprobe_type,
                   const std::vector<ProbeSite>& sites, std::vector<UniqueFd>& links) {
  if (sites.empty()) return 0;
  const UniqueFd fd = file.reopen();
  const std::string path = "/proc/self/fd/" + std::to_string(fd.get());
  std::vector<std::uint64_t> offsets(sites.size());
  std::vector<std::uint64_t> semaphores(sites.size());
  std::vector<std::uint64_t> cookies(sites.size());
  for (std::size_t at = 0; at < sites.size(); ++at) {
    offsets[at] = sites[at].offset;
    semaphores[at] = sites[at].semaphore;
    cookies[at] = cookie_of(sites[at]);
  }
  const int refusal = create_link({.program = static_cast<std::uint32_t>(program),
                                   .attach_type = kManyUprobes,
                                   .path_or_cookie = address_of(path.c_str()),
                                   .offsets = address_of(offsets.data()),
                                   .semaphores = address_of(semaphores.data()),
                                   .cookies = address_of(cookies.data()),
                                   .count = static_cast<std::uint32_t>(sites.size())},
                                  links);
  if (refusal != EINVAL) return refusal;
  // Before Linux 6.6 each needs an event, which takes tens of milliseconds to close.
  for (const ProbeSite& site : sites) {
    perf_event_attr attr{};
    attr.type = uprobe_type;
    attr.config = site.semaphore << kSemaphoreShift;
    attr.config1 = address_of(path.c_str());
    attr.config2 = site.offset;
    if (const int errnum = attach_to_event(program, attr, site, links)) return errnum;
  }
  return 0;
}

int attach_in_kernel(int program, perf_event_attr attr, const std::string& function,
                     const ProbeSite& site, std::vector<UniqueFd>& links) {
  if (attr.type != PERF_TYPE_TRACEPOINT) {
    attr.config = (site.flags & bpf::kSiteReturns) != 0 ? kReturnProbeBit : 0;
    attr.config1 = address_of(function.c_str());
  }
  return attach_to_event(program, attr, site, links);
}

}  // namespace oprof
