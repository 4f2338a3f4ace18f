#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "daemon/images/registry.h"
#include "daemon/service/confinement.h"
#include "daemon/service/launch.h"
#include "daemon/service/service.h"
#include "daemon/settings/daemonrc.h"
#include "daemon/settings/setting_options.h"
#include "daemon/settings/values.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/store/segment_reader.h"
#include "libop/upkeep/access.h"

namespace oprof {
namespace {

const ProgramHelp kHelp = {
    .name = "oprofiled",
    .summary =
        "Samples the whole machine into a session directory. Usually opcontrol or a service\n"
        "manager starts it. Settings given here override DIR/daemonrc, and are not stored.",
    .examples =
        "oprofiled --foreground --history          the always-on service\n"
        "oprofiled --session-dir=/var/tmp/profile --events=TIMER:499Hz --callgraph=64"};

void add_settings(SettingOptions& settings) {
  settings.add_events("events", 'e');
  settings.add_stack_depth("callgraph", 0);
  settings.add_image_filter(0);
  settings.add_vmlinux('k');
  const auto add_separation = [&](const std::string& name, bool Separation::*axis) {
    settings.add_option(
        "separate-" + name, 0, "0|1", "have reports show each " + name + " apart",
        [=](Settings& s, const std::string& value) { s.separation.*axis = parse_switch(value); });
  };
  add_separation("lib", &Separation::library);
  add_separation("kernel", &Separation::kernel);
  add_separation("thread", &Separation::thread);
  add_separation("cpu", &Separation::cpu);
  settings.add_sampling_options();
  settings.add_retention();
  settings.add_flight_recorder();
  settings.add_obsolete("kernel-range", 'r', "the kernel's addresses are found without it");
  settings.add_obsolete("xen-image", 0, "Xen's own code is not profiled");
  settings.add_obsolete("xen-range", 0, "Xen's own code is not profiled");
  settings.add_obsolete("ext-feature", 'x', "every kind of event is named with --events");
}

void serve(ServiceOptions options, const SamplingPlan& plan, Launch& launch) {
  forbid_core_dumps();
  survive_failed_writes();
  ::umask(027);
  options.readers = access_group();
  // As a member, we may pass the group on to new directories without CAP_FSETID.
  if (options.readers) ::setgroups(1, &*options.readers);
  prepare_daemon_directory(options.directory, options.readers);
  options.directory = real_path(options.directory).value_or(options.directory);
  SessionLock lock = SessionLock::take(options.directory);
  refuse_newer_segments(SessionPaths{options.directory}.current());
  if (::chdir("/") != 0) throw os_error("cannot leave the working directory");
  drop_needless_capabilities();

  Service service(std::move(options), std::move(lock), plan);
  launch.announce_ready();
  service.run();
  // Left for the kernel to close, so that `opcontrol --shutdown` returns only once we are gone.
  for (UniqueFd& client : service.take_leavers()) (void)client.release();
}

int run_daemon(int argc, char** argv) {
  CommandLine line(kHelp);
  SettingOptions settings(line);
  DirectoryChoice choice;
  ServiceOptions options;
  bool foreground = false;
  line.option("session-dir", 0, "DIR", "where settings and samples are kept", choice.session_dir);
  line.flag("history", 0, "use the always-on service's directory", choice.history);
  line.flag("foreground", 0, "stay attached, and log to stderr too", foreground);
  line.flag("paused", 0, "do not sample until told to", options.paused);
  // For optop, whose private daemon must end with it, however it ends.
  line.option("killed-with", 0, "PID", "", [](const std::string& parent) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (std::to_string(::getppid()) != parent) throw Error(parent + " is not our parent's pid");
  });
  settings.add_verbose(options.verbose);
  line.heading("Settings");
  add_settings(settings);
  const auto operands = line.parse(argc, argv);
  if (!operands) return 0;
  if (!operands->empty()) {
    throw Error("Unknown option \"" + operands->front() + "\". See oprofiled --help");
  }
  options.directory = choose_directory(choice, DirectoryUser::kDaemon).path;
  options.log_to_stderr = foreground;

  check_may_profile_system();
  check_daemon_directory(options.directory);
  const SamplingPlan plan = plan_sampling(settings.applied_to(load_settings(options.directory)));
  settings.print_notes();
  if (!foreground && !settings.empty()) print_remarks(plan);

  Launch launch;
  if (!foreground) {
    if (const std::optional<int> status = launch.detach()) return *status;
  }
  serve(std::move(options), plan, launch);
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  oprof::run_image_helper_if_asked(argc, argv);
  return oprof::run_program("oprofiled", [&] { return oprof::run_daemon(argc, argv); });
}
