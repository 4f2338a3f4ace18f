#pragma once

#include <string>

#include "control/import/session_merge.h"
#include "control/results/formats.h"

namespace oprof {

struct ResultFile {
  std::string path;  // Of a regular file, perhaps a compressed one.
  std::string name;  // For messages.
  std::string executable;
};

// Null unless it is another tool's result.
const ResultFormat* format_of_file(const std::string& path);

// `totals` gets a phrase with what each event adds up to.
SessionMerge::Added import_results(const ResultFile& file, const ResultFormat& format,
                                   SessionMerge& merge, std::string& totals);

}  // namespace oprof
