#include "daemon/images/registry.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "daemon/images/services.h"

namespace oprof {
namespace {

Mapping mapping_for_uprobes(const MapRecord& record) {
  auto code = std::make_shared<MappedCode>();
  code->anonymous = code->is_for_uprobes = true;
  code->settle({});
  // Return probes return to its first byte, and a call is sought in the byte before its return.
  const std::uint64_t start = std::max<std::uint64_t>(record.start, 1) - 1;
  return {start, record.start + record.length, 0, std::move(code)};
}

}  // namespace

ImageRegistry::ImageRegistry(ImageSettings settings)
    : services_(std::make_unique<ImageServices>(std::move(settings))) {}

ImageRegistry::~ImageRegistry() {
  services_->files.start_copies();
  // A thread that hangs on a file system may yet come back and use them.
  if (!services_->workers.stop()) static_cast<void>(services_.release());
}

Mapping ImageRegistry::notice(const MapRecord& record) {
  if (record.pid == ~std::uint32_t{0}) {
    if (services_->workers.settings().offline) services_->kernel.notice_recorded(record);
    return {};
  }
  // Every process has these two, and no code of its own in them.
  if (record.path == "[vsyscall]" || record.path == "[vectors]") return {};
  if (record.path.starts_with("[uprobes")) return mapping_for_uprobes(record);
  for (const auto& runtime : services_->runtimes) {
    if (runtime->notice(record)) return {};
  }
  FileImages& files = services_->files;
  std::shared_ptr<MappedCode> code = record.is_vdso()        ? files.notice_vdso(record)
                                     : record.is_anonymous() ? files.notice_memory(record)
                                                             : files.notice_file(record);
  Mapping mapping{record.start, record.start + record.length, record.file_offset, std::move(code)};
  if (!mapping.code->anonymous) services_->scripts.notice(record, mapping);
  return mapping;
}

void ImageRegistry::notice(const KernelSymbolRecord& record) { services_->kernel.notice(record); }

void ImageRegistry::process_ended(std::uint32_t pid) {
  services_->files.process_ended(pid);
  for (const auto& runtime : services_->runtimes) runtime->process_ended(pid);
}

void ImageRegistry::dispatch() {
  services_->files.dispatch();
  services_->scripts.dispatch();
  for (const auto& runtime : services_->runtimes) runtime->dispatch();
  services_->workers.supervise();
}

int ImageRegistry::ready_fd() const { return services_->workers.ready_fd(); }

void ImageRegistry::clear_ready() {
  eventfd_t count = 0;
  eventfd_read(ready_fd(), &count);
}

void ImageRegistry::on_pause(Nanoseconds time) { services_->kernel.on_pause(time); }

bool ImageRegistry::expect_command(const std::string& command) {
  return services_->scripts.expect(command);
}

std::shared_ptr<void> ImageRegistry::follow_scripts(const BpfObject& object,
                                                    const bpf_link* iterator) {
  return services_->scripts.follow(object, iterator);
}

void ImageRegistry::set_vmlinux(const std::string& path) { services_->kernel.set_vmlinux(path); }

void ImageRegistry::set_keep_limit(std::uint64_t bytes) {
  services_->files.tools().cache.set_limit(bytes);
}

void ImageRegistry::expect_stacks() { services_->files.tools().stacks_wanted = true; }

Nanoseconds ImageRegistry::helper_cpu_time() const { return services_->workers.helpers.cpu_time(); }

void ImageRegistry::begin_final() {
  services_->files.start_copies();
  for (const auto& runtime : services_->runtimes) runtime->begin_final();
}

bool ImageRegistry::stacks_need_live_process() const {
  return std::ranges::any_of(
      services_->runtimes, [](const auto& runtime) { return runtime->stacks_need_live_process(); });
}

bool ImageRegistry::is_idle() const {
  return services_->workers.finder.is_idle() && services_->workers.copier.is_idle();
}

void ImageRegistry::forget_unused() {
  services_->files.forget_unused();
  services_->kernel.forget_unused();
  services_->scripts.forget_unused();
  for (const auto& runtime : services_->runtimes) runtime->forget_unused();
}

std::vector<std::string> ImageRegistry::take_notices() { return services_->workers.take_notices(); }

}  // namespace oprof
