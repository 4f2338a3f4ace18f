#include "report/analysis/coverage.h"

#include <algorithm>

namespace oprof {

std::uint64_t CoveredLines::covered() const {
  return std::ranges::count_if(executions, [](const auto& line) { return line.second != 0; });
}

std::uint64_t CoveredLines::total_executions() const {
  std::uint64_t total = 0;
  for (const auto& [line, count] : executions) total += count;
  return total;
}

std::map<std::string_view, CoveredFile> sum_coverage(const Functions& functions, Sources& sources) {
  const Profile& profile = functions.profile();
  std::map<std::string_view, CoveredFile> files;
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind != EventKind::kCoverage) continue;
    const SourceLine line = sources.line_at(count.leaf);
    CoveredFile& file = files[line.file];
    file.executions[line.line] += count.weight;
    file.functions[functions.at(count.leaf)].executions[line.line] += count.weight;
  }
  return files;
}

}  // namespace oprof
