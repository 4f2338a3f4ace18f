#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libop/image/demangle.h"
#include "libop/query/read_options.h"
#include "report/analysis/groups.h"
#include "report/opreport/views.h"

namespace oprof {

enum class ReportFormat {
  kText,
  kJson,
  kCsv,
  kXml,
  kFolded,
  kPprof,
  kCallgrind,
  kMassif,
  kHtml,
  kPerfetto,
  kFirefox,
  kLlvmSample,
  kGccAfdo,
  kBolt
};
enum class SortKey { kSample, kImage, kApplication, kSymbol, kDebug, kAddress, kTotal };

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
  bool served = false;  // The words are those of a request to opserve.

  MergedAxes merge;
  Grouping group_by;
  bool exclude_dependent = false;
  bool inlines = false;
  bool own_code = false;
  bool native_frames = false;
  std::vector<std::string> focus;
  std::vector<std::string> ignore;
  std::vector<std::string> included_symbols;
  std::vector<std::string> excluded_symbols;

  std::vector<SortKey> sort;
  bool reverse_sort = false;
  std::optional<double> threshold;
  std::optional<std::size_t> top;
  bool shares = false;
  std::optional<double> fail_above;
  Nanoseconds step = 0;  // Of the timeline; 0 to choose one.
  bool inverted = false;
  Nanoseconds min_duration = 0;  // Of a trace's events.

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

  [[nodiscard]] bool is_for_compiler() const {
    return format == ReportFormat::kLlvmSample || format == ReportFormat::kGccAfdo ||
           format == ReportFormat::kBolt;
  }

  [[nodiscard]] bool sorts_by_total() const {
    return std::ranges::count(sort, SortKey::kTotal) != 0;
  }
  // Then -i and -e leave all samples, since a function's total needs those of its callees.
  [[nodiscard]] bool names_choose_rows() const {
    return !is_export() && (view == &kCallGraphView || sorts_by_total());
  }
  [[nodiscard]] bool can_compare_shares() const {
    if (format == ReportFormat::kHtml) return true;
    return (view == &kImagesView || view == &kSymbolsView) && !sorts_by_total() &&
           format != ReportFormat::kFolded;
  }
  // Whether neither side has since: or until:.
  [[nodiscard]] bool compares_whole_recordings() const;
  [[nodiscard]] std::size_t most_rows() const { return top.value_or(SIZE_MAX); }
  // Applies --top. If that cuts any, the rest are left heaviest first.
  template <typename Row, typename WeightOf>
  void keep_top(std::vector<Row>& rows, WeightOf weight_of) const {
    if (rows.size() <= most_rows()) return;
    std::ranges::stable_sort(rows, std::greater(), weight_of);
    rows.erase(rows.begin() + static_cast<std::ptrdiff_t>(most_rows()), rows.end());
  }
  [[nodiscard]] bool shows_stacks() const { return is_export() || view->shows_stacks; }
};

// Nothing once --help or --version has been answered. Throws on options that do not go together.
// The words change `start`. If that is served, no option says where to read or write.
std::optional<ReportOptions> parse_report_options(int argc, const char* const* argv,
                                                  const ReportOptions& start = {});

// Throws unless the options suit { A } { B }.
void check_comparison_options(const ReportOptions& options);

}  // namespace oprof
