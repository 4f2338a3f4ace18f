#pragma once

#include <string>

#include "control/import/perf_file.h"
#include "libop/session/directory.h"

namespace oprof {

struct PerfImport {
  SessionPaths into;
  std::string recording_id;
  // perf's own clock is not the wall's, so by default its last sample is taken to be at this time.
  WallTime written = 0;
  std::string vmlinux;
};

// Runs the file's records through the collector's pipeline, into a new session.
void import_perf_file(const PerfFile& file, const PerfImport& import);

}  // namespace oprof
