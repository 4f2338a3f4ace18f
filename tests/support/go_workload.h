#pragma once

#include <fmt/format.h>

#include <string>

#include "tests/support/paths.h"
#include "tests/support/shell.h"

namespace oprof::test {

// Builds tests/workloads/go. `settings` are Go's environment variables.
inline void build_go_workload(const std::string& path, const std::string& settings,
                              const std::string& flags = "") {
  output_of(fmt::format("{} GOFLAGS=-buildvcs=false GOTOOLCHAIN=local GOCACHE={} go build -o {} {}",
                        settings, quote(build_path("tests/go-cache")), quote(path), flags),
            source_path("tests/workloads/go"));
}

}  // namespace oprof::test
