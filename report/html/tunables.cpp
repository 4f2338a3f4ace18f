#include "report/html/tunables.h"

#include <fmt/format.h>

#include "libop/base/text.h"
#include "report/analysis/tunables.h"

namespace oprof::page {

void write_tunables(JsonWriter& json, const Model& model) {
  const Profile& profile = *model.sides.back().profile;
  const std::vector<TunableChange> settings = last_tunables(profile);
  json.begin_object().key("settings").begin_array();
  for (const TunableChange& setting : settings) {
    const Tunable& last = *setting.after;
    const bool has_hosts = settings.front().after->host != settings.back().after->host;
    const std::string name =
        has_hosts ? fmt::format("{}.{}", profile.hosts[last.host].name, last.name) : last.name;
    json.begin_array().value(printable(name)).value(printable(last.value)).end_array();
  }
  json.end_array().key("changes").begin_array();
  for (const TunableDifference& one : tunable_differences(*model.sides.front().profile, profile)) {
    json.value(one.describe());
  }
  for (const TunableChange& change : tunable_changes(profile)) {
    json.value(fmt::format("{}: {}", format_time(change.after->time), change.describe()));
  }
  json.end_array().end_object();
}

}  // namespace oprof::page
