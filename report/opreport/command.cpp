#include "report/opreport/command.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/opreport/render.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

// The Query owns the files that an archive was unpacked to, so it lives as long as the report.
struct LoadedProfile {
  Query query;
  Detail detail;
  Profile profile;
};

LoadedProfile load_profile(Specification specification, const ReportOptions& options,
                           bool compared) {
  specification.own_code_only = options.own_code_only;
  Query query(std::move(specification), options.read);
  Detail detail =
      detail_for(options, compared ? Separation{} : query.separation(), query.stored_range());
  Profile profile = query.load(detail);
  // Only a thread's own counts tell whether it was parked the whole time.
  if (!detail.threads && std::ranges::count(profile.strings, kParkedSubject) != 0) {
    detail.threads = true;
    profile = query.load(detail);
  }
  return {std::move(query), detail, std::move(profile)};
}

void list_sessions(const ReportOptions& options, ReportOutput& out) {
  const std::string directory =
      choose_directory(options.read.directory, DirectoryUser::kReader).path;
  const std::vector<StoredProfile> sessions = list_profiles(directory);
  if (sessions.empty()) {
    throw EmptyResult("no profile is stored in " + directory,
                      "record one with operf or opcontrol --start, or name another --session-dir");
  }
  write_sessions(sessions, options, out);
}

void write_report(const ReportOptions& options, ReportOutput& out) {
  if (options.view == ReportView::kSessions) return list_sessions(options, out);
  if (const std::optional<Comparison> sides = parse_comparison(options.words)) {
    check_comparison_options(options);
    LoadedProfile baseline = load_profile(sides->baseline, options, true);
    LoadedProfile changed = load_profile(sides->changed, options, true);
    return render_comparison(std::move(baseline.profile), std::move(changed.profile), options, out);
  }
  LoadedProfile loaded = load_profile(parse_specification(options.words), options, false);
  render_report(std::move(loaded.profile), loaded.detail, options, out);
}

}  // namespace

void run_opreport(const ReportOptions& options) {
  std::optional<AtomicFile> file;
  if (!options.output_file.empty() && options.output_file != "-") {
    file.emplace(options.output_file);
  } else if (::isatty(STDOUT_FILENO) == 1 && options.format == ReportFormat::kPprof) {
    throw Error("pprof's format is binary, and stdout is a terminal", "add -o profile.pb.gz");
  } else if (::isatty(STDOUT_FILENO) == 1 && options.format == ReportFormat::kHtml) {
    throw Error("the page is for a browser, and stdout is a terminal", "add -o report.html");
  }
  std::uint64_t written = 0;
  ReportOutput out([&](std::string_view text) {
    written += text.size();
    file ? file->write(text) : write_all(STDOUT_FILENO, text, "the output");
  });
  write_report(options, out);
  out.flush();
  if (!file) return;
  file->commit();
  if (::isatty(STDERR_FILENO) == 1) {
    note("Wrote " + options.output_file + " (" + format_size(written) + ").");
  }
}

}  // namespace oprof
