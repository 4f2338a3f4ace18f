#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "daemon/bpf/bpf_object.h"
#include "daemon/sources/probes/call_pairer.h"
#include "daemon/sources/probes/loader/probe_links.h"
#include "daemon/sources/probes/probes.h"
#include "daemon/sources/waits/loader/followed_threads.h"
#include "events/timed_calls.h"
#include "libop/base/files.h"

namespace oprof {

OPROF_BPF_CODE(probes)

namespace {

constexpr const char* kUserProgram = "in_user_code";
constexpr const char* kKernelProgram = "in_kernel_code";
constexpr const char* kTracepointProgram = "at_tracepoint";

const char* program_for(const ProbePlan& plan) {
  if (plan.file) return kUserProgram;
  return plan.attr.type == PERF_TYPE_TRACEPOINT ? kTracepointProgram : kKernelProgram;
}

Error attach_failure(const ResolvedEvent& asked, int errnum) {
  const std::string what = "cannot place the probes of " + asked.typed;
  if (errnum == EACCES || errnum == EPERM) return os_error(what, errnum, "run as root");
  if (errnum == EMFILE || errnum == ENOMEM) return os_error(what, errnum);
  return os_error(what, errnum, "the kernel refuses some code: probe other functions, or fewer");
}

// Null for a script, or a program that cannot be read.
std::shared_ptr<const ProbedFile> open_command(const std::string& command) {
  const std::optional<std::string> path = command.empty() ? std::nullopt : find_program(command);
  try {
    return path ? ProbedFile::open(*path) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

// The probes are in place from its making, and do nothing while it is stopped.
class ProbeSource final : public SampleSource {
 public:
  ProbeSource(const SourceConfig& config, const std::vector<std::size_t>& places);

  [[nodiscard]] SourceTraits traits() const override { return {.needs_polling = true}; }
  void start() override { control_->start_time = monotonic_now(); }
  void stop(const Sources&) override {
    control_->start_time = 0;
    stopped_at_ = monotonic_now();
  }
  [[nodiscard]] std::vector<int> poll_descriptors() const override {
    return {object_.map_fd("ring")};
  }
  Nanoseconds drain(Batch& batch, bool settle) override;
  void describe(const Totals& totals, CollectorStatistics& statistics) const override {
    for (const Probed& each : events_) {
      statistics.events.push_back({each.asked.spec, totals.events[each.number].samples});
    }
    statistics.notices.insert(statistics.notices.end(), notices_.begin(), notices_.end());
  }

 private:
  struct Probed {
    ResolvedEvent asked;
    std::uint32_t number = 0;
    std::vector<ProbeSite> sites;  // Numbered among those of all events.
  };

  void add_event(const SourceConfig& config, std::size_t place);
  void load(const SourceConfig& config, bool stacks);
  void attach(const Probed& event);
  void attach_to_callers(const std::string& command);
  void attach_to_file(const ProbedFile& file, const Probed& event, std::vector<ProbeSite> sites);

  BpfObject object_;
  std::optional<FollowedThreads> threads_;
  bpf::wait_control* control_ = nullptr;
  std::vector<Probed> events_;
  std::vector<PairedFunction> functions_;
  std::vector<const ProbeValues*> values_;
  std::uint16_t return_flags_ = 0;
  std::optional<CallPairer> pairer_;
  std::vector<BpfLink> task_links_;
  std::vector<UniqueFd> links_;
  std::vector<std::string> notices_;
  Nanoseconds stopped_at_ = 0;
};

ProbeSource::ProbeSource(const SourceConfig& config, const std::vector<std::size_t>& places)
    : object_(config.settings.events[places[0]].typed, probes_code()) {
  for (const std::size_t place : places) add_event(config, place);
  const CallPairer::Depths depths{config.settings.stack_depth, config.settings.trace.stack_depth};
  load(config, depths.of_all != 0 || depths.of_long_calls != 0);
  for (const Probed& event : events_) attach(event);
  attach_to_callers(config.command);
  pairer_.emplace(std::move(functions_), std::move(values_), depths);
}

void ProbeSource::add_event(const SourceConfig& config, std::size_t place) {
  Probed probed{config.settings.events[place]};
  const ProbePlan& plan = *probed.asked.plan;
  probed.asked.event.stack_depth = config.settings.stack_depth;
  if (config.add_event) probed.number = config.add_event(place, probed.asked.event);
  probed.sites = plan.sites;
  for (ProbeSite& site : probed.sites) {
    site.function += functions_.size();
    site.values += values_.size();
  }
  for (const ProbedFunction& function : plan.functions) {
    functions_.push_back({probed.number, &function, /*in_kernel=*/!plan.file});
  }
  for (const ProbeValues& values : plan.values) {
    values_.push_back(&values);
    // Events may share a return.
    if (values.reads_result_text()) return_flags_ = bpf::kSiteReadsResultText;
  }
  events_.push_back(std::move(probed));
}

void ProbeSource::load(const SourceConfig& config, bool stacks) {
  const std::uint32_t ring_size = (stacks ? 64U : 16U) << 20;
  object_.resize_map("ring", ring_size);
  object_.resize_map("readers", values_.size());
  const auto is_used = [this](std::string_view program) {
    return std::ranges::any_of(
        events_, [&](const Probed& each) { return program_for(*each.asked.plan) == program; });
  };
  for (const char* program : {kUserProgram, kKernelProgram, kTracepointProgram}) {
    if (!is_used(program)) object_.leave_out(program);
  }
  if (std::ranges::none_of(events_, [](const Probed& each) {
        return each.asked.event.kind == EventKind::kCallTime;
      })) {
    object_.resize_map("open_calls", 1);
    object_.leave_out("on_");
    object_.leave_out("maybe_");
  }
  object_.set_attach_type(kUserProgram, kManyUprobes);
  threads_.emplace(object_, config);
  object_.load();
  for (std::uint32_t at = 0; at < values_.size(); ++at) {
    object_.set("readers", &at, &values_[at]->reader());
  }
  control_ = &threads_->follow();
  control_->start_time = 0;
  control_->ring_size = ring_size;
  control_->stacks = stacks;
  task_links_ = object_.attach_all("on_");
  for (BpfLink& link : object_.attach_all("maybe_")) task_links_.push_back(std::move(link));
}

void ProbeSource::attach_to_file(const ProbedFile& file, const Probed& event,
                                 std::vector<ProbeSite> sites) {
  for (ProbeSite& site : sites) site.flags |= return_flags_;
  const perf_event_attr& attr = event.asked.plan->attr;
  if (const int errnum =
          attach_in_file(object_.program_fd(kUserProgram), file, attr.type, sites, links_)) {
    throw attach_failure(event.asked, errnum);
  }
}

// The kernel allows no probe in some of its functions, which must not stop a glob's others.
void ProbeSource::attach(const Probed& event) {
  const ProbePlan& plan = *event.asked.plan;
  if (plan.file) return attach_to_file(*plan.file, event, event.sites);
  std::set<std::uint16_t> refused;
  for (ProbeSite site : event.sites) {
    if (refused.contains(site.function)) continue;
    site.flags |= return_flags_;
    const std::string& name = functions_[site.function].function->names.front();
    const int errnum =
        attach_in_kernel(object_.program_fd(program_for(plan)), plan.attr, name, site, links_);
    if (errnum == 0) continue;
    refused.insert(site.function);
    if (refused.size() == plan.functions.size()) {
      throw attach_failure(event.asked, errnum);
    }
    notices_.push_back(fmt::format("{} leaves out {}, which the kernel cannot probe: {}.",
                                   event.asked.typed, name, errno_text(errnum)));
  }
}

// In the files whose functions are timed, and in the command's program.
void ProbeSource::attach_to_callers(const std::string& command) {
  std::map<std::pair<dev_t, ino_t>, std::shared_ptr<const ProbedFile>> files;
  const auto add_file = [&](const std::shared_ptr<const ProbedFile>& file) {
    if (file) files[{file->elf.status()->st_dev, file->elf.status()->st_ino}] = file;
  };
  const Probed* timed = nullptr;
  for (const Probed& event : events_) {
    if (event.asked.event.kind != EventKind::kCallTime || !event.asked.plan->file) continue;
    add_file(event.asked.plan->file);
    timed = &event;
  }
  if (timed == nullptr) return;
  add_file(open_command(command));

  std::set<std::string> names;
  std::multimap<std::string, PairedFunction*> jumpers;
  for (PairedFunction& each : functions_) {
    if (!each.function->jumps_away) continue;
    names.insert(each.function->names.begin(), each.function->names.end());
    for (const std::string& name : each.function->names) jumpers.emplace(name, &each);
  }
  for (const auto& [identity, file] : files) {
    std::vector<ProbeSite> sites;
    for (const auto& [site, callee] : find_caller_sites(*file, names)) {
      sites.push_back(site);
      for (auto [at, end] = jumpers.equal_range(callee); at != end; ++at) {
        at->second->watched_returns.push_back(site.offset % bpf::kStackPage);
      }
    }
    attach_to_file(*file, *timed, std::move(sites));
  }
}

Nanoseconds ProbeSource::drain(Batch& batch, bool /*settle*/) {
  object_.read_ring([&](Bytes record) {
    // Else threads that write faster than we read would keep us here.
    if (pairer_->add(record, batch) > batch.time.end && stopped_at_ == 0) object_.stop_reading();
  });
  if (stopped_at_ != 0) pairer_->end_all(std::exchange(stopped_at_, 0), batch);
  const auto lose = [&](LossCause cause, __u64& counter) {
    const std::uint64_t count = take_shared(counter);
    if (count != 0) batch.losses.push_back({{cause, count}, batch.time});
  };
  lose(LossCause::kExactEvents, control_->lost_to_ring);
  lose(LossCause::kTableFull, control_->lost_to_table);
  batch.notices.insert(batch.notices.end(), notices_.begin(), notices_.end());
  return batch.time.end;
}

}  // namespace

void open_probe_source(const SourceConfig& config, Sources& sources) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < config.settings.events.size(); ++place) {
    if (config.settings.events[place].plan) places.push_back(place);
  }
  if (!places.empty()) sources.push_back(std::make_unique<ProbeSource>(config, places));
}

}  // namespace oprof
