#include "libop/base/time.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <ctime>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

Nanoseconds read_clock(clockid_t clock) {
  timespec now{};
  return ::clock_gettime(clock, &now) == 0 ? now.tv_sec * kSecond + now.tv_nsec : -1;
}

Nanoseconds resolution_of(clockid_t clock) {
  timespec step{0, 1};
  ::clock_getres(clock, &step);
  return step.tv_sec * kSecond + step.tv_nsec;
}

Nanoseconds read_monotonic_shift(const std::string& process) {
  const std::string offsets = try_read_file("/proc/" + process + "/timens_offsets").value_or("");
  const std::vector<std::string_view> words = split_words(offsets);
  if (words.size() < 3 || words[0] != "monotonic") return 0;
  return std::strtoll(words[1].data(), nullptr, 10) * kSecond +
         std::strtoll(words[2].data(), nullptr, 10);
}

std::optional<Nanoseconds> duration_unit(std::string_view name) {
  struct Unit {
    std::string_view names;
    Nanoseconds length;
  };
  static constexpr Unit kUnits[] = {{"ns nsec", 1},
                                    {"us usec \u00b5s \u03bcs", kMicrosecond},
                                    {"ms msec", kMillisecond},
                                    {"s sec secs second seconds", kSecond},
                                    {"m min mins minute minutes", kMinute},
                                    {"h hr hrs hour hours", kHour},
                                    {"d day days", kDay},
                                    {"w wk week weeks", 7 * kDay},
                                    {"mo month months", 30 * kDay},
                                    {"y yr year years", 365 * kDay}};
  for (const Unit& unit : kUnits) {
    for (const std::string_view known : split_words(unit.names)) {
      if (equals_ignoring_case(known, name)) return unit.length;
    }
  }
  return std::nullopt;
}

}  // namespace

Nanoseconds kernel_tick() { return resolution_of(CLOCK_REALTIME_COARSE); }
Nanoseconds timer_resolution() { return resolution_of(CLOCK_MONOTONIC); }

Nanoseconds time_since_boot() { return read_clock(CLOCK_BOOTTIME); }

Nanoseconds process_cpu_time(std::uint32_t pid) {
  clockid_t clock{};
  return ::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) == 0 ? read_clock(clock) : -1;
}

Nanoseconds own_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

WallTime wall_now() { return read_clock(CLOCK_REALTIME); }

Nanoseconds monotonic_now() {
  static const Nanoseconds kShift = read_monotonic_shift("self");
  return read_clock(CLOCK_MONOTONIC) - kShift;
}

Nanoseconds monotonic_shift_of(std::uint32_t pid) {
  return read_monotonic_shift(std::to_string(pid));
}

std::optional<Nanoseconds> parse_duration(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  const bool bare = text.find_first_not_of(kDigits) == std::string_view::npos;
  double total = 0;
  std::optional<Nanoseconds> unit;
  do {
    const std::string_view number = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(number.size());
    const std::string_view name = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(name.size());
    const std::optional<double> amount = parse_decimal(number);
    if (amount && trim(name) == "M" && unit != kHour) {
      throw Error(fmt::format("\"{}M\" could be minutes or months", number),
                  fmt::format("write {0}min or {0}mo", number));
    }
    unit = bare ? kSecond : duration_unit(trim(name));
    if (!amount || !unit) return std::nullopt;
    total += *amount * static_cast<double>(*unit);
  } while (!text.empty());
  if (total >= 0x1p62) return std::nullopt;
  return std::llround(total);
}

std::string format_duration(Nanoseconds duration) {
  const auto in = [&](Nanoseconds unit) {
    return static_cast<double>(duration) / static_cast<double>(unit);
  };
  const auto two_units = [&](Nanoseconds large, const char* large_name, Nanoseconds small,
                             const char* small_name) {
    const Nanoseconds rest = duration % large / small;
    return fmt::format("{} {}", duration / large, large_name) +
           (rest == 0 ? "" : fmt::format(" {} {}", rest, small_name));
  };
  if (duration < kMicrosecond) return fmt::format("{} ns", duration);
  if (duration < kMillisecond) return fmt::format("{:.4g} us", in(kMicrosecond));
  if (duration < kSecond) return fmt::format("{:.4g} ms", in(kMillisecond));
  if (duration < kMinute) return fmt::format("{:.3g} s", in(kSecond));
  if (duration < kHour) return two_units(kMinute, "min", kSecond, "s");
  if (duration < kDay) return two_units(kHour, "h", kMinute, "min");
  return two_units(kDay, "d", kHour, "h");
}

std::string format_time(WallTime time) {
  const std::time_t seconds = time / kSecond;
  std::tm local{};
  ::localtime_r(&seconds, &local);
  char text[32];
  std::strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &local);
  return fmt::format("{}.{}", text, time % kSecond / (kSecond / 10));
}

}  // namespace oprof
