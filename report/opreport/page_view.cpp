#include "report/opreport/page_view.h"

#include "libop/base/text.h"
#include "libop/query/specification.h"
#include "report/html/page.h"

namespace oprof {
namespace {

std::string page_title(const Report& report, bool compared) {
  const std::string& command = report.profile.command;
  if (compared) return command.empty() ? "Comparison" : "Comparison of " + command;
  const std::string words = join(report.options.words, " ");
  if (command.empty()) return words.empty() ? "Whole system" : words;
  return words.empty() ? command : command + " · " + words;
}

std::string side_label(const Specification& side) {
  return side.words.empty() ? "current" : join(side.words, " ");
}

}  // namespace

void write_page(const Report& report, const Report* baseline, ReportOutput& out) {
  const ReportOptions& options = report.options;
  PageOptions chosen{.title = page_title(report, baseline != nullptr),
                     .source = options.source,
                     .demangling = options.demangling,
                     .read = options.read};
  std::vector<const Profile*> profiles = {&report.profile};
  if (const std::optional<Comparison> sides = parse_comparison(options.words)) {
    chosen.labels = {side_label(sides->baseline), side_label(sides->changed)};
    profiles.insert(profiles.begin(), &baseline->profile);
  }
  const Page page = html_page(profiles, chosen);
  out.restrict_to(page.readers);
  out.write(page.html);
}

}  // namespace oprof
