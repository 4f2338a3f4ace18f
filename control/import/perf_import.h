#pragma once

#include <string>

#include "control/import/perf_survey.h"
#include "libop/session/directory.h"

namespace oprof {

struct PerfImport {
  SessionPaths into;
  std::string recording_id;
  WallTime written = 0;  // The file's time of modification.
  std::string vmlinux;
};

// Runs the file's records through the collector's pipeline, into a new session. Says what the file
// lacks, if it is cut off or damaged.
std::string import_perf_file(const PerfFile& file, const PerfSurvey& survey,
                             const PerfImport& import);

}  // namespace oprof
