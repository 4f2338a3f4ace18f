#pragma once

#include <string>

namespace oprof::test {

// A cgroup with one limit, in either hierarchy. Its path is empty if there can be none.
struct LimitedCgroup {
  // The limit's file, such as "cpu.cfs_quota_us", and that of the unified hierarchy.
  LimitedCgroup(const std::string& old_file, const std::string& unified_file,
                const std::string& value);
  LimitedCgroup(const LimitedCgroup&) = delete;
  LimitedCgroup& operator=(const LimitedCgroup&) = delete;
  ~LimitedCgroup();

  std::string path;
};

}  // namespace oprof::test
