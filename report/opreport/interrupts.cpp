// opreport --interrupts: what IRQ_TIME measured, for each interrupt and CPU.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "libop/base/text.h"
#include "libop/present/phrases.h"
#include "report/analysis/waits.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

struct InterruptRow {
  std::string name;
  std::string kind;
  std::string irq;
  std::uint32_t cpu = kAnyCpu;
  Tally tally;
  std::uint64_t longest = 0;

  void add(const Count& count) {
    tally += Tally::of(count);
    longest = std::max(longest, count.longest);
  }
};

// Heaviest first.
std::vector<InterruptRow> sum_interrupts(const Report& report, InterruptRow& total) {
  const Profile& profile = report.profile;
  std::vector<InterruptRow> rows;
  std::map<std::pair<LabelId, std::uint32_t>, std::size_t> places;
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind != EventKind::kIrqTime) continue;
    const std::uint32_t cpu = report.options.merge.cpu ? kAnyCpu : count.cpu;
    const auto [place, is_new] = places.try_emplace({count.label, cpu}, rows.size());
    if (is_new) {
      const auto label = [&](std::string_view key) {
        return std::string(label_value(profile.labels[count.label], key));
      };
      rows.push_back({label(kInterruptKey), label(kInterruptKindKey), label(kIrqKey), cpu});
    }
    rows[place->second].add(count);
    total.add(count);
  }
  std::erase_if(rows, [&](const InterruptRow& row) {
    return !report.passes_threshold(row.tally, total.tally);
  });
  std::ranges::sort(rows, [](const InterruptRow& a, const InterruptRow& b) {
    return std::tie(b.tally.weight, a.name, a.cpu) < std::tie(a.tally.weight, b.name, b.cpu);
  });
  rows.resize(std::min(rows.size(), report.options.most_rows()));
  return rows;
}

void write_interrupt_line(const InterruptRow& row, Tally whole, ReportOutput& out) {
  const auto in_microseconds = [](std::uint64_t time) { return static_cast<double>(time) / 1000; };
  out.line(fmt::format(
      "{:6.2f} {:>11} {:11.1f} {:14.1f} {:>9} {:>4}  {:<8} {}", percent_of(row.tally, whole),
      in_seconds(static_cast<Nanoseconds>(row.tally.weight), 6),
      in_microseconds(row.tally.weight / std::max<std::uint64_t>(row.tally.samples, 1)),
      in_microseconds(row.longest), row.tally.samples,
      row.cpu == kAnyCpu ? "all" : std::to_string(row.cpu),
      printable(row.irq.empty() ? row.kind : row.kind + " " + row.irq), printable(row.name)));
}

ReportRecord interrupt_record(const InterruptRow& row, const Tally& total) {
  ReportRecord record;
  record.add("interrupt", row.name).add("kind", row.kind).maybe("irq", parse_unsigned(row.irq));
  row.cpu == kAnyCpu ? record.add("cpu") : record.number("cpu", row.cpu);
  record.number("samples", row.tally.samples)
      .number("weight", row.tally.weight)
      .add("unit", "nanoseconds")
      .number("longest", row.longest)
      .percent("percent", percent_of(row.tally, total));
  return record;
}

void write_interrupts(const Report& report, ReportOutput& out) {
  require_counts_of(report.profile, EventKind::kIrqTime, "--interrupts", "IRQ_TIME",
                    "operf -s -e IRQ_TIME");
  InterruptRow total{.name = "total"};
  const std::vector<InterruptRow> rows = sum_interrupts(report, total);
  if (!report.options.writes_records()) {
    report.write_header(out);
    if (report.options.header) {
      out.line("% time     seconds  usecs each  longest usecs     count  cpu  kind     interrupt");
    }
    for (const InterruptRow& row : rows) write_interrupt_line(row, total.tally, out);
    return write_interrupt_line(total, total.tally, out);
  }
  RecordWriter writer(report, out, "interrupts");
  writer.name_fields(interrupt_record(total, total.tally));
  for (const InterruptRow& row : rows) writer.write(interrupt_record(row, total.tally));
  writer.finish();
}

}  // namespace

const View kInterruptsView = {
    .name = "interrupts",
    .help = "count and time per interrupt, softirq and CPU",
    .write = write_interrupts,
    .add_detail = [](Detail& detail, const ReportOptions&, TimeRange) { detail.cpus = true; },
    .event = EventKind::kIrqTime};

}  // namespace oprof
