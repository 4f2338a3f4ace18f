#include "tests/unit/profiles/profile_builder.h"

#include <algorithm>
#include <iterator>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof::test {
namespace {

Labels labels_for(const Samples& samples, const Event& event) {
  Labels labels;
  const std::string_view key = event.kind == EventKind::kSyscallTime ? kSyscallKey
                               : event.kind == EventKind::kLockWait  ? kLockKey
                                                                     : kStateKey;
  if (!samples.subject.empty()) labels.emplace_back(key, samples.subject);
  if (!samples.peer.empty()) labels.emplace_back(kWakerKey, samples.peer);
  if (samples.failed) labels.emplace_back(kFailedKey);
  return labels;
}

}  // namespace
namespace {

constexpr std::uint64_t kFunctionSize = 0x100;

ImageKind kind_of_path(const std::string& path) {
  if (path == "kallsyms") return ImageKind::kKernel;
  if (path == "[vdso]") return ImageKind::kVdso;
  if (path == "[anon]" || path.starts_with("anon (")) return ImageKind::kAnonymous;
  return path.ends_with(".jo") ? ImageKind::kJit : ImageKind::kFile;
}

}  // namespace

ProfileBuilder::ProfileBuilder() {
  event({.name = "TIMER", .description = "CPU time", .count = kTimerPeriod, .stack_depth = 128});
}

ProfileBuilder& ProfileBuilder::add(const Samples& samples) {
  const std::string program(base_name(samples.application));
  const Task task{.host = samples.host,
                  .pid = samples.pid,
                  .tid = samples.tid != 0 ? samples.tid : samples.pid,
                  .process_start = kProfileStart,
                  .application = image(samples.application),
                  .comm = names_.string(samples.comm.empty() ? program : samples.comm),
                  .cgroup = names_.string(samples.cgroup)};
  const auto task_id = static_cast<TaskId>(std::ranges::find(tasks_, task) - tasks_.begin());
  if (task_id == tasks_.size()) tasks_.push_back(task);

  StackId callers = stack_root(samples.end);
  for (std::size_t i = 0; i + 1 < samples.stack.size(); ++i) {
    callers = names_.stack(callers, location(samples.stack[i], samples.application));
  }
  const std::uint64_t period = names_.catalog().events[samples.event].count;
  counts_.push_back(
      {.event = samples.event,
       .task = task_id,
       .cpu = samples.cpu,
       .leaf = location(samples.stack.back(), samples.application),
       .callers = callers,
       .label = names_.label(labels_for(samples, names_.catalog().events[samples.event])),
       .time = kProfileStart + samples.at,
       .samples = samples.samples,
       .weight = samples.weight != 0 ? samples.weight : samples.samples * period});
  return *this;
}

ProfileBuilder& ProfileBuilder::rebuild(const std::string& path) {
  ++versions_[path];
  return *this;
}

Profile ProfileBuilder::build() const {
  Profile profile;
  static_cast<Catalog&>(profile) = names_.catalog();
  profile.hosts = {{.name = "testhost",
                    .architecture = "x86_64",
                    .cpu_model = "AMD64 generic",
                    .cpu_mhz = 2445.41,
                    .cpu_count = 2}};
  profile.tasks = tasks_;
  profile.counts = counts_;
  profile.coverage = {{kProfileStart, kProfileStart + 10 * kSecond}};
  profile.timed_coverage = profile.coverage;
  std::ranges::copy_if(counts_, std::back_inserter(profile.cpu_time),
                       [](const Count& count) { return count.event == 0; });
  for (Count& count : profile.cpu_time) count.callers = stack_root(StackEnd::kNotRecorded);
  profile.busy_time = 5 * kSecond;
  profile.idle_time = 15 * kSecond;
  for (const Count& count : counts_) profile.recorded_samples += count.samples;
  return profile;
}

ImageId ProfileBuilder::image(const std::string& path) {
  if (path == "[unknown]") return kUnmappedImage;
  const ImageKind kind = kind_of_path(path);
  return names_.image(
      {.kind = kind,
       .path = path,
       .content_id = path + std::to_string(versions_[path]),
       .names = kind == ImageKind::kAnonymous ? NameSource::kNone : NameSource::kSymbolTable});
}

LocationId ProfileBuilder::location(const std::string& frame, const std::string& application) {
  const std::size_t bang = frame.find('!');
  const ImageId in = image(bang == std::string::npos ? application : frame.substr(0, bang));
  std::string function = bang == std::string::npos ? frame : frame.substr(bang + 1);
  std::uint64_t offset = 0;
  if (const std::size_t plus = function.rfind('+'); plus != std::string::npos) {
    if (const auto number = parse_unsigned(function.substr(plus + 1))) {
      offset = *number;
      function.resize(plus);
    }
  }
  const std::uint64_t next_start = 0x1000 + kFunctionSize * starts_.size();
  const std::uint64_t start = starts_.try_emplace({in, function}, next_start).first->second;
  if (function == "?") return names_.location({in, kNoSymbol, start + offset});
  const std::string name = function.starts_with('?') ? "" : function.substr(0, function.find('#'));
  return names_.location({in, names_.symbol(in, start, kFunctionSize, name), start + offset});
}

}  // namespace oprof::test
