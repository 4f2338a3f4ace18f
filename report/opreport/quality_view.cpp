#include <fmt/format.h>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/quality.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::size_t kCulpritsListed = 8;

void write_culprits(const Report& report, std::size_t column, const char* title,
                    const std::vector<Quality::Culprit>& culprits, ReportOutput& out) {
  if (culprits.empty()) return;
  out.line("");
  out.line(title);
  const Tally total = report.columns[column].total;
  std::size_t listed = 0;
  for (const Quality::Culprit& culprit : culprits) {
    const bool enough =
        !report.options.threshold && !report.options.top && listed == kCulpritsListed;
    if (enough || !report.passes_threshold(culprit.tally, total)) break;
    ++listed;
    out.line(fmt::format("  {}%  {}: {}", format_percent(percent_of(culprit.tally, total)),
                         report.shown_image(culprit.image), printable(culprit.cause)));
    out.line("            remedy: " + printable(culprit.remedy));
  }
  if (listed < culprits.size()) {
    out.line(fmt::format("  and {} more, which -t 0 lists", culprits.size() - listed));
  }
}

void write_quality_text(const Report& report, std::size_t column, const Quality& quality,
                        ReportOutput& out) {
  const auto share = [&](const char* name, double percent, const std::string& meaning) {
    out.line(fmt::format("  {:<10} {}%  {}", name, format_percent(percent), meaning));
  };
  if (report.options.header || column != 0) out.line("");
  out.line(fmt::format("Quality of {}: {} {}", printable(report.event(column).name),
                       quality.total.samples, report.scale(column).sample_name));
  const bool has_code = quality.is_of_code && !quality.total.empty();
  if (has_code) {
    share("mapped", percent_of(quality.mapped, quality.total), "in a known image");
    share("named", percent_of(quality.named, quality.total), "in a function with a name");
  }
  if (!quality.with_stack.empty()) {
    share("whole", percent_of(quality.whole, quality.with_stack), "of stacks reach their root");
  } else if (has_code) {
    out.line(
        "  whole             -  no stacks were recorded: use operf -g or opcontrol --callgraph");
  }
  share("lost", quality.lost_percent, fmt::format("of the recording: {} samples", quality.lost));
  share("throttled", quality.throttled_percent,
        fmt::format("of the recording: {} samples", quality.throttled));
  write_culprits(report, column, "Unnamed code", quality.unnamed, out);
  write_culprits(report, column, "Truncated stacks, by the image of the last frame found",
                 quality.truncated, out);
  if (!quality.notes.empty()) out.line("");
  for (const std::string& note : quality.notes) out.line("Note: " + printable(note));
}

ReportRecord quality_record(const std::string& measure, const std::string& image = {},
                            const Quality::Culprit& culprit = {}) {
  ReportRecord record;
  return record.add("measure", measure)
      .text("image", image)
      .text("cause", culprit.cause)
      .text("remedy", culprit.remedy);
}

void write_quality_records(const Report& report, std::size_t column, const Quality& quality,
                           RecordWriter& writer) {
  const auto measure = [&](const std::string& name, Tally tally) {
    writer.write(quality_record(name).cell(report, column, tally));
  };
  const auto culprits = [&](const std::string& name, const std::vector<Quality::Culprit>& list) {
    for (const Quality::Culprit& culprit : list) {
      writer.write(quality_record(name, report.profile.images[culprit.image].path, culprit)
                       .cell(report, column, culprit.tally));
    }
  };
  measure("total", quality.total);
  if (!quality.is_of_code) return;
  measure("mapped", quality.mapped);
  measure("named", quality.named);
  measure("with_stack", quality.with_stack);
  measure("whole", quality.whole);
  culprits("unnamed", quality.unnamed);
  culprits("truncated", quality.truncated);
}

// Losses belong to the recording, and to no event.
void write_loss_record(const std::string& name, std::uint64_t count, double percent,
                       RecordWriter& writer) {
  ReportRecord record = quality_record(name);
  record.add("event").number("samples", count).add("weight").add("unit").add("percent", percent);
  writer.write(record);
}

void write_quality(const Report& report, ReportOutput& out) {
  std::vector<Quality> qualities;
  for (std::size_t column = 0; column < report.columns.size(); ++column) {
    qualities.push_back(assess_quality(report.profile, report.columns[column].event));
    for (auto* culprits : {&qualities.back().unnamed, &qualities.back().truncated}) {
      culprits->resize(std::min(culprits->size(), report.options.most_rows()));
    }
  }
  if (!report.options.writes_records()) {
    report.write_header(out);
    for (std::size_t column = 0; column < qualities.size(); ++column) {
      write_quality_text(report, column, qualities[column], out);
    }
    return;
  }
  RecordWriter writer(report, out, "quality");
  for (std::size_t column = 0; column < qualities.size(); ++column) {
    write_quality_records(report, column, qualities[column], writer);
  }
  write_loss_record("lost", qualities[0].lost, qualities[0].lost_percent, writer);
  write_loss_record("throttled", qualities[0].throttled, qualities[0].throttled_percent, writer);
  writer.finish();
}

}  // namespace

const View kQualityView = {.name = "quality",
                           .help = "how far the profile can be trusted, and remedies",
                           .write = write_quality,
                           .add_detail = add_stacks,
                           .shows_parked = true};

}  // namespace oprof
