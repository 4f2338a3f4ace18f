#include "libop/query/empty_result.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/status_page.h"
#include "libop/query/profile_loader.h"

namespace oprof {
namespace {

// The few names with the most samples.
template <typename NameOf>
std::string most_sampled(const Profile& profile, NameOf name_of) {
  constexpr std::size_t kShown = 6;
  std::vector<std::uint64_t> by_task(profile.tasks.size());
  for (const Count& count : profile.counts) by_task[count.task] += count.samples;
  std::map<std::string, std::uint64_t> by_name;
  for (std::size_t id = 0; id < by_task.size(); ++id) {
    by_name[name_of(profile.tasks[id])] += by_task[id];
  }
  std::multimap<std::uint64_t, std::string, std::greater<>> ranked;
  for (const auto& [name, samples] : by_name) ranked.emplace(samples, printable(name));
  std::vector<std::string> names;
  for (const auto& [samples, name] : ranked) {
    if (names.size() < kShown) names.push_back(name);
  }
  return join(names, ", ") +
         (ranked.size() > kShown ? fmt::format(" and {} more", ranked.size() - kShown) : "");
}

std::string describe_contents(const Profile& all, const Specification& asked) {
  std::vector<std::string> events;
  events.reserve(all.events.size());
  for (const Event& event : all.events) events.push_back(event.name);
  std::uint64_t samples = 0;
  for (const Count& count : all.counts) samples += count.samples;
  std::string text =
      fmt::format("the session holds {} samples of {}, from {} to {}", samples, join(events, ", "),
                  format_time(all.range().begin), format_time(all.range().end));
  const auto list = [&](const char* title, auto name_of) {
    text += fmt::format("\n{}: {}", title, most_sampled(all, name_of));
  };
  list("programs", [&](const Task& task) { return all.images[task.application].path; });
  if (!asked.comms.empty()) list("comms", [&](const Task& task) { return all.strings[task.comm]; });
  if (!asked.cgroups.empty()) {
    list("cgroups", [&](const Task& task) { return all.strings[task.cgroup]; });
  }
  if (!asked.hosts.empty())
    list("hosts", [&](const Task& task) { return all.hosts[task.host].name; });
  return text;
}

EmptyResult explain_no_samples(const Inputs& inputs, const Profile& all) {
  const SessionPaths session{inputs.session_directory()};
  std::vector<std::string> saved = profile_names(session);
  std::erase(saved, "current");
  const std::string others =
      saved.empty() ? "" : "\nsaved profiles, to read with session:NAME: " + join(saved, ", ");
  if (!all.coverage.empty()) {
    return EmptyResult(
        fmt::format("No sample found: {} has no samples, though it was recorded for {}",
                    session.directory, format_duration(all.range().length())),
        "nothing ran that the events and filters catch: profile for longer, or lower the count" +
            others);
  }
  const std::optional<DaemonStatus> daemon = read_daemon_status(session.directory);
  if (daemon && daemon->sampling) {
    return EmptyResult("No sample found: the daemon has no samples yet in " + session.directory,
                       "run the program, then report again" + others);
  }
  const bool ever_used = path_exists(session.daemon_log()) || path_exists(session.operf_log());
  return EmptyResult(
      fmt::format(
          "No sample found: profiling {} in {}",
          ever_used ? "has not been started since the last reset or save" : "was never started",
          session.directory),
      "record with `opcontrol --start` or `operf COMMAND`, or name another --session-dir" + others);
}

}  // namespace

EmptyResult explain_empty_result(const Inputs& inputs, const Specification& specification,
                                 TimeRange time) {
  const Specification anything;
  const auto everything_in = [&](TimeRange range) {
    return with_steady_segments([&] {
      Selection selection(anything, range, inputs.open(range));
      return load_profile(selection, {});
    });
  };
  Profile all = everything_in(time);
  std::string cause = "no sample files found: profile specification too strict ?";
  std::string asked = fmt::format("nothing matches {}", join(specification.words, " "));
  if (specification.words.empty()) asked = "no program ran its own code";
  if (all.counts.empty() && time != TimeRange::always()) {
    all = everything_in(TimeRange::always());
    asked = "nothing was sampled" + (time.begin == 0 ? "" : " since " + format_time(time.begin)) +
            (time.end == TimeRange::always().end ? "" : " until " + format_time(time.end));
  }
  if (all.counts.empty()) return explain_no_samples(inputs, all);
  return EmptyResult(cause, asked + "\n" + describe_contents(all, specification));
}

}  // namespace oprof
