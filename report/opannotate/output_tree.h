#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "annotate/source_files.h"

namespace oprof {

struct AnnotatedFile {
  std::string_view path;  // As the debug information has it.
  const SourceFile* source = nullptr;
  std::string content;
};

// --output-dir: writes each file to DIRECTORY/PATH, and no path may lead outside. Only untouched
// files of an earlier run are replaced: if any other is in the way, nothing is written.
// `readers` are the profile's.
void write_output_tree(const std::string& directory, const std::vector<AnnotatedFile>& files,
                       Readers readers);

}  // namespace oprof
