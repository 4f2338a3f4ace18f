#include "libop/fleet/sums.h"

#include <fmt/format.h>

#include "libop/base/text.h"
#include "libop/fleet/tables.h"
#include "libop/query/loading.h"

namespace oprof {

SumAxes& SumAxes::keep(std::initializer_list<SumAxis> axes, bool wanted) {
  constexpr const char* kColumns[] = {"context", "labels", "cgroup",  "image",  "callers",
                                      "leaf",    "event",  "clock",   "origin", "host_labels",
                                      "pid",     "tid",    "started", "cpu"};
  for (const SumAxis axis : axes) {
    const auto at = static_cast<std::size_t>(axis);
    if (wanted) columns_[at] = kColumns[at];
  }
  return *this;
}

SumAxes& SumAxes::fix(SumAxis axis, std::uint64_t value) {
  columns_[static_cast<std::size_t>(axis)].clear();
  fixed_.key[static_cast<std::size_t>(axis)] = value;
  return *this;
}

SumAxes& SumAxes::keep_time(Nanoseconds step) {
  columns_.back() = step == 0 ? "" : fmt::format("intDiv({0}, {1}) * {1}", kRowTime, step);
  return *this;
}

std::vector<std::string> SumAxes::columns() const {
  std::vector<std::string> kept(columns_.begin(), columns_.end());
  std::erase(kept, "");
  return kept;
}

std::vector<SumRow> SumAxes::sum(ClickHouse& server, const Where& where,
                                 const std::string& largest) const {
  std::vector<SumRow> rows;
  server.select(fmt::format("SELECT {0}, {4}, {5}{1} FROM {2} "
                            "WHERE kind = 1 AND {3} GROUP BY {0}",
                            join(columns(), ", "), largest.empty() ? "" : ", max(" + largest + ")",
                            server.table("samples"), where.sql(), where.sum_of("samples"),
                            where.sum_of("weight")),
                where, [&](AnswerRow& answer) {
                  SumRow& row = rows.emplace_back(fixed_);
                  for (std::size_t at = 0; at < kSumAxes; ++at) {
                    if (!columns_[at].empty()) row.key[at] = answer.number();
                  }
                  row.samples = answer.number();
                  row.weight = answer.number();
                  if (!largest.empty()) row.largest = answer.number();
                });
  return rows;
}

std::string SumAxes::among(Where& where, const std::vector<SumRow>& rows) const {
  std::vector<std::uint64_t> values;
  for (const SumRow& row : rows) {
    for (std::size_t at = 0; at < kSumAxes; ++at) {
      if (!columns_[at].empty()) values.push_back(row.key[at]);
    }
  }
  std::vector<std::string> widened = columns();
  for (std::string& column : widened) column = fmt::format("toUInt64({})", column);
  return where.among(widened, values);
}

void SumDecoder::fetch_names(const std::vector<SumRow>& rows) {
  std::vector<NameId> ids;
  for (const SumRow& row : rows) {
    for (const SumAxis axis : {SumAxis::kContext, SumAxis::kLabels, SumAxis::kCgroup,
                               SumAxis::kImage, SumAxis::kCallers, SumAxis::kLeaf}) {
      if (row[axis] != 0) ids.push_back(row[axis]);
    }
  }
  names_.fetch(std::move(ids));
}

SumDecoder::ChosenLabels SumDecoder::labels_of(NameId id) {
  const auto [known, is_new] = labels_.try_emplace(id);
  if (!is_new) return known->second;
  Labels labels = names_.labels(id);
  if (detail_ != nullptr) {
    known->second.borrowed = choose_labels(labels, *detail_);
    for (Label& it : labels) it.stack = detail_->stacks ? it.stack : 0;
  }
  known->second.id = catalog_.label(labels);
  return known->second;
}

std::optional<Count> SumDecoder::decode(const SumAxes& axes, const SumRow& row) {
  std::optional<HostId> host = 0;
  if (axes.has(SumAxis::kHostLabels)) host = roster_.host_labelled(row[SumAxis::kHostLabels]);
  if (axes.has(SumAxis::kOrigin)) host = roster_.host_at_any_time(row[SumAxis::kOrigin]);
  if (!host) return std::nullopt;
  const auto [known, is_new] = contexts_.try_emplace(row[SumAxis::kContext]);
  if (is_new) known->second = names_.context(known->first);
  const NameReader::Context& context = known->second;
  const auto narrow = [&](SumAxis axis) { return static_cast<std::uint32_t>(row[axis]); };
  const ChosenLabels labels =
      labels_of(row[SumAxis::kLabels] != 0 ? row[SumAxis::kLabels] : context.labels);
  Count count{.task = tasks_.task({.host = *host,
                                   .pid = narrow(SumAxis::kPid),
                                   .tid = narrow(SumAxis::kTid),
                                   .process_start = static_cast<WallTime>(row[SumAxis::kStarted]),
                                   .application = context.application,
                                   .comm = context.comm,
                                   .cgroup = names_.cgroup(row[SumAxis::kCgroup])}),
              .cpu = axes.has(SumAxis::kCpu) ? narrow(SumAxis::kCpu) : kAnyCpu,
              .leaf = axes.has(SumAxis::kImage)
                          ? catalog_.location({names_.image(row[SumAxis::kImage])})
                          : names_.location(row[SumAxis::kLeaf]),
              .callers = names_.stack(row[SumAxis::kCallers]),
              .label = labels.id,
              .time = row.time(),
              .samples = row.samples,
              .weight = row.weight,
              .longest = row.largest};
  borrow_stack(count, labels.borrowed, catalog_.catalog());
  return count;
}

}  // namespace oprof
