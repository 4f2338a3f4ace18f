#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "libop/model/catalog_builder.h"
#include "libop/model/profile.h"

namespace oprof::test {

inline constexpr WallTime kProfileStart = 1'700'000'000 * kSecond;  // 2023-11-14T22:13:20Z
inline constexpr std::uint64_t kTimerPeriod = 1'000'000;

struct Samples {
  // Outermost first, each "[IMAGE!]FUNCTION[+OFFSET]". Without an image it is the application's.
  // The image "kallsyms" is the kernel, "N.jo" is JIT code and "[anon]" other memory.
  // The function "?" is no symbol, "?N" has bounds but no name, and "NAME#N" is another NAME.
  std::vector<std::string> stack;
  std::uint64_t samples = 1;
  std::uint64_t weight = 0;  // If 0, samples times the event's count.
  EventId event = 0;
  StackEnd end = StackEnd::kWhole;
  std::string application = "/src/demo";
  std::string comm;  // If empty, the application's file name.
  std::string cgroup = "/";
  HostId host = 0;
  std::uint32_t pid = 100;
  std::uint32_t tid = 0;  // If 0, the pid.
  std::uint32_t cpu = 0;
  Nanoseconds at = 0;  // After kProfileStart.
  std::string subject;
  std::string peer;
  bool failed = false;
};

// Builds a Profile by hand, of one host and 10 s. Event 0 is TIMER.
//
//   ProfileBuilder().add({{"main", "heavy"}, 30}).add({{"main", "/lib/libmix.so!mix"}, 10}).build()
class ProfileBuilder {
 public:
  ProfileBuilder();

  EventId event(const Event& event) { return names_.event(event); }
  ProfileBuilder& add(const Samples& samples);
  // From now on, this path means another version of the binary, whose functions lie elsewhere.
  ProfileBuilder& rebuild(const std::string& path);
  [[nodiscard]] Profile build() const;

 private:
  ImageId image(const std::string& path);
  LocationId location(const std::string& frame, const std::string& application);

  CatalogBuilder names_;
  std::vector<Task> tasks_;
  std::vector<Count> counts_;
  std::map<std::string, int> versions_;
  std::map<std::pair<ImageId, std::string>, std::uint64_t> starts_;
};

}  // namespace oprof::test
