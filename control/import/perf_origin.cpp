#include "control/import/perf_origin.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/binaries/file_finder.h"
#include "daemon/code/proc_files.h"
#include "daemon/rings/ring.h"
#include "events/open.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/kernel_symbols.h"

namespace oprof {
namespace {

// perf's default clock shows only in records, so cause one.
std::optional<Nanoseconds> perf_clock_now() {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.sample_type = PERF_SAMPLE_TIME;
  attr.exclude_kernel = attr.comm = attr.sample_id_all = 1;
  UniqueFd event = try_open_event(attr, {.pid = 0});
  if (!event) return std::nullopt;
  try {
    Ring ring(std::move(event), ::sysconf(_SC_PAGESIZE));
    char name[17] = {};
    ::prctl(PR_GET_NAME, name);
    ::prctl(PR_SET_NAME, name);
    if (ring.reader().begin_pass() == 0) return std::nullopt;
    return time_of(ring.reader().peek(), attr);
  } catch (const RingTooLarge&) {
    return std::nullopt;
  }
}

bool is_this_host(const Host& host) {
  utsname system{};
  ::uname(&system);
  return host.name == system.nodename && host.kernel_release == system.release;
}

WallTime time_of_boot() {
  struct sysinfo system {};
  ::sysinfo(&system);
  return wall_now() - system.uptime * kSecond;
}

bool kernel_lies_as_recorded(const PerfSurvey& survey) {
  const KernelSymbols symbols = KernelSymbols::read(open_regular_file("/proc/kallsyms").get(), {});
  const std::vector<KernelSymbol> anchors = symbols.named(survey.kernel_anchor);
  return !anchors.empty() && anchors.front().start == survey.kernel_anchor_address;
}

}  // namespace

PerfOrigin::PerfOrigin(const PerfFile& file, const PerfSurvey& survey, WallTime written)
    : kernel_build_id_(survey.kernel_build_id) {
  const TimeRange times = survey.times;
  bool here = is_this_host(file.features().host);
  // The last record is no later than the file.
  clock_offset_ = std::max(written - times.end, -times.begin);
  if (file.features().clock_offset) {
    clock_offset_ = std::max(*file.features().clock_offset, -times.begin);
  } else if (here && has_sample_times(file) && file.events()[0].attr.use_clockid == 0) {
    // Nor is it later than perf's clock says now, give or take how two clocks drift apart.
    constexpr Nanoseconds kTimePerDrift = 5000;
    const std::optional<Nanoseconds> now = perf_clock_now();
    here = now && *now >= times.end;
    if (here) {
      clock_offset_ =
          std::min(clock_offset_, wall_now() - *now + (*now - times.end) / kTimePerDrift);
    }
  }

  const std::string running = build_id_of_notes();
  if (kernel_build_id_.empty() && here && times.begin + clock_offset_ >= time_of_boot() &&
      survey.kernel_anchor_address != 0 && kernel_lies_as_recorded(survey)) {
    kernel_build_id_ = running;
  }
  is_running_kernel_ = !running.empty() && kernel_build_id_ == running;
}

PerfOrigin::PresentFile PerfOrigin::examine(const std::string& path) {
  const UniqueFd file = open_regular_file(path);
  struct statx status {};
  ::statx(file.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status);
  const auto wall = [](const statx_timestamp& time) {
    return wall_time_of({time.tv_sec, time.tv_nsec});
  };
  // The time of modification can be set back, and that of change cannot. But perf itself moves
  // the latter, with its cache's links; and a package's file is replaced, never written over.
  const bool packaged =
      (path.starts_with("/usr/") && !path.starts_with("/usr/local/")) || path.starts_with("/lib");
  PresentFile present{wall(status.stx_ctime)};
  if ((packaged || status.stx_nlink > 1) && (status.stx_mask & STATX_BTIME) != 0) {
    present.written =
        std::min(present.written, std::max(wall(status.stx_mtime), wall(status.stx_btime)));
  }
  long generation = 0;
  if (::ioctl(file.get(), FS_IOC_GETVERSION, &generation) == 0) present.generation = generation;
  return present;
}

bool PerfOrigin::has_changed(const MapRecord& map, Nanoseconds time) {
  auto known = files_.find(map.path);
  if (known == files_.end()) known = files_.emplace(map.path, examine(std::string(map.path))).first;
  const auto& [written, generation] = known->second;
  return written > time + clock_offset_ ||
         (map.generation != 0 && generation && *generation != map.generation);
}

}  // namespace oprof
