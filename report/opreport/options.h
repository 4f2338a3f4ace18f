#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libop/image/demangle.h"
#include "libop/query/read_options.h"
#include "report/analysis/groups.h"
#include "report/opreport/views.h"

namespace oprof {

enum class ReportFormat { kText, kJson, kCsv, kXml, kFolded, kPprof, kCallgrind, kHtml };
enum class SortKey { kSample, kImage, kApplication, kSymbol, kDebug, kAddress };

struct MergedAxes {
  bool cpu = false;
  bool tid = false;
  bool tgid = false;
  bool unit_mask = false;
  bool library = false;
};

struct ReportOptions {
  const View* view = &kImagesView;
  ReportFormat format = ReportFormat::kText;
  std::string output_file;
  ReadOptions read;
  std::vector<std::string> words;  // The specification.
  std::string command_line;

  MergedAxes merge;
  GroupBy group_by = GroupBy::kNothing;
  bool own_code_only = false;
  bool inlines = false;
  std::vector<std::string> focus;
  std::vector<std::string> ignore;
  std::vector<std::string> included_symbols;
  std::vector<std::string> excluded_symbols;

  std::vector<SortKey> sort;
  bool reverse_sort = false;
  std::optional<double> threshold;
  Nanoseconds step = 0;  // Of the timeline; 0 to choose one.
  bool inverted = false;

  Demangling demangling = Demangling::kNormal;
  bool debug_info = false;
  bool show_address = false;
  bool accumulated = false;
  bool global_percent = false;
  bool long_filenames = false;
  bool header = true;
  bool source = true;

  [[nodiscard]] bool writes_records() const {
    return format == ReportFormat::kJson || format == ReportFormat::kCsv;
  }
  // These hold the whole profile, and have no views.
  [[nodiscard]] bool is_export() const { return format >= ReportFormat::kFolded; }

  [[nodiscard]] bool shows_stacks() const { return is_export() || view->shows_stacks; }
};

// Nothing once --help or --version has been answered. Throws on options that do not go together.
std::optional<ReportOptions> parse_report_options(int argc, const char* const* argv);

// Throws unless the options suit { A } { B }.
void check_comparison_options(const ReportOptions& options);

}  // namespace oprof
