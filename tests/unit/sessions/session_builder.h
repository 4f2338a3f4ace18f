// Writes sessions with known contents, and reads them back.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libop/model/catalog_builder.h"
#include "libop/query/read_options.h"
#include "libop/store/session_writer.h"

namespace oprof::test {

inline constexpr WallTime kNoon = 1'798'200'000 * kSecond;  // 2026-12-25T12:00:00Z

struct Hits {
  Nanoseconds at = 0;  // After kNoon.
  std::string program = "/bin/app";
  std::string image = program;
  std::vector<std::string> stack = {"main", "work"};  // Root first.
  std::uint64_t samples = 1;
  std::uint64_t period = kMillisecond;
  std::uint32_t pid = 100;
  std::uint32_t cpu = 0;
  std::string cgroup = "/";
};

inline Recording daemon_recording(const std::string& host = "alpha") {
  return {.host = {.name = host, .architecture = "x86_64", .cpu_count = 2}, .expires = true};
}

class SessionBuilder {
 public:
  explicit SessionBuilder(const std::string& directory, Recording recording = daemon_recording());

  void add(const Hits& hits);
  // Commits what was added, as the slice between these times after kNoon.
  void commit(Nanoseconds from, Nanoseconds to);
  void seal();

  CatalogBuilder names;
  std::vector<LateName> late_names;  // For the next commit.
  Slice slice;

 private:
  SessionWriter writer_;
  CatalogSize committed_ = CatalogSize::of();
  CountTable table_{slice.tasks, slice.counts};
};

Profile load(const std::string& directory, const std::string& words = "",
             const Detail& detail = {});
// The cause and the fix of the error that loading all of it gives; empty if there is none.
std::string why_unloadable(const std::string& directory);
// Samples by the name of their leaf.
std::map<std::string, std::uint64_t> by_function(const Profile& profile);
// 0 if nothing is selected.
std::uint64_t samples_in(const std::string& directory, const std::string& words = "");
// "since:@... until:@...", for times after kNoon.
std::string between(Nanoseconds from, Nanoseconds to);

}  // namespace oprof::test
