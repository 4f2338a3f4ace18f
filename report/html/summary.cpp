#include "report/html/summary.h"

#include <fmt/format.h>

#include "libop/base/text.h"
#include "libop/model/machines.h"
#include "libop/present/header.h"
#include "libop/present/simulated.h"
#include "report/analysis/load.h"
#include "report/analysis/quality.h"

namespace oprof::page {
namespace {

struct Finding {
  std::string text;
  std::string remedy;
};

void add_culprits(std::vector<Finding>& findings, const Profile& profile, Tally total,
                  const std::vector<Quality::Culprit>& culprits, std::string_view what) {
  for (const Quality::Culprit& culprit : culprits) {
    const double percent = percent_of(culprit.tally, total);
    if (percent < 0.5) break;
    findings.push_back({fmt::format("{:.1f}% {} in {}: {}", percent, what,
                                    image_name(profile.images[culprit.image]), culprit.cause),
                        culprit.remedy});
  }
}

std::vector<Finding> findings_of(const Side& side, const Quality& quality) {
  const Profile& profile = *side.profile;
  std::vector<Finding> findings;
  if (const auto warning = few_samples_warning(profile, side.scales))
    findings.push_back({*warning});
  for (std::string& line : remark_lines(profile, side.scales)) {
    if (!line.starts_with("Time:")) findings.push_back({std::move(line)});
  }
  add_culprits(findings, profile, quality.total, quality.unnamed, "unnamed");
  add_culprits(findings, profile, quality.total, quality.truncated, "truncated");
  for (const std::string& text : quality.notes) findings.push_back({text});
  return findings;
}

}  // namespace

std::vector<std::string> facts_of(const Profile& profile) {
  std::string start = format_time(profile.range().begin).substr(0, 19);
  start[10] = ' ';
  std::vector<std::string> facts = {start, format_duration(covered_time(profile, profile.range()))};
  if (is_simulated(profile)) facts.emplace_back("simulated");
  const std::size_t machines = machines_among(profile.hosts).size();
  if (machines == 1) {
    const Host& host = profile.hosts.back();
    facts.push_back(fmt::format("{} × {}", host.cpu_count,
                                host.cpu_model.empty() ? host.architecture : host.cpu_model));
    facts.push_back(host.name);
    facts.push_back("Linux " + host.kernel_release);
  } else {
    facts.push_back(fmt::format("{} hosts", machines));
  }
  std::erase(facts, "");
  return facts;
}

void write_quality(JsonWriter& json, const Side& side) {
  const Profile& profile = *side.profile;
  const Quality quality = assess_quality(profile, side.events.front());
  const double named = percent_of(quality.named, quality.total);
  const double whole = percent_of(quality.whole, quality.with_stack);
  const bool good = profile.damage.empty() && named >= 90 &&
                    (quality.with_stack.empty() || whole >= 95) &&
                    quality.lost_percent + quality.throttled_percent < 1 &&
                    !few_samples_warning(profile, side.scales);
  const auto measure = [&](std::string_view label, double percent) {
    json.begin_object().field("label", label).field("value", fmt::format("{:.1f}%", percent));
    json.end_object();
  };
  json.begin_object().field("good", good).key("measures").begin_array();
  measure("Named", named);
  if (!quality.with_stack.empty()) measure("Whole stacks", whole);
  measure("Lost", quality.lost_percent);
  measure("Throttled", quality.throttled_percent);
  if (const auto idle = idle_percent(profile)) measure("CPUs idle", *idle);
  json.end_array().key("findings").begin_array();
  for (const Finding& finding : findings_of(side, quality)) {
    json.begin_object().field("text", printable(finding.text));
    json.field("remedy", printable(finding.remedy)).end_object();
  }
  json.end_array().end_object();
}

}  // namespace oprof::page
