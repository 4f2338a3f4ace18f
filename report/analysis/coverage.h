#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "report/analysis/functions.h"
#include "report/analysis/sources.h"

namespace oprof {

// How often each line ran. One that several functions share, as a template's do, counts once.
struct CoveredLines {
  std::map<std::uint32_t, std::uint64_t> executions;

  [[nodiscard]] std::uint64_t covered() const;
  [[nodiscard]] std::uint64_t total_executions() const;
};

struct CoveredFile : CoveredLines {
  std::map<FunctionId, CoveredLines> functions;
};

// By path.
std::map<std::string_view, CoveredFile> sum_coverage(const Functions& functions, Sources& sources);

}  // namespace oprof
