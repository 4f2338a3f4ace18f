#include "daemon/images/registry.h"

#include <utility>

#include "daemon/images/interner.h"
#include "daemon/images/services.h"

namespace oprof {
namespace {

// Shared anonymous memory and huge pages have files, of the kernel's own making.
bool names_anonymous_memory(std::string_view path) {
  return !path.starts_with('/') || path == "//anon" || path.starts_with("/dev/zero") ||
         path.starts_with("/anon_hugepage") || path.starts_with("/SYSV");
}

}  // namespace

ImageRegistry::ImageRegistry(ImageSettings settings)
    : services_(std::make_unique<ImageServices>(std::move(settings))),
      interner_(std::make_unique<Interner>()) {}

ImageRegistry::~ImageRegistry() {
  // A thread that hangs on a file system may yet come back and use them.
  if (!services_->workshop.stop()) static_cast<void>(services_.release());
}

Mapping ImageRegistry::notice(const MapRecord& record) {
  const bool offline = services_->workshop.settings().offline;
  if (record.pid == ~std::uint32_t{0}) {
    if (offline) services_->kernel.notice_recorded(record);
    return {};
  }
  if (JitProcesses::is_dump(record.path)) {
    services_->jit.notice_dump(record);
    return {};
  }
  // Every process has these two, and no code of its own in them.
  if (record.path == "[vsyscall]" || record.path == "[vectors]") return {};

  std::shared_ptr<MappedCode> code;
  if (record.path == "[vdso]") {
    // The kernel maps it once in each exec.
    if (record.time != 0) services_->jit.notice_exec(record.pid, record.time);
    code = services_->files.notice_vdso(record);
  } else if (names_anonymous_memory(record.path)) {
    code = std::make_shared<MappedCode>();
    code->anonymous = code->may_be_generated = true;
    if (!offline && services_->jit.at(record.pid, record.time).may_examine_mapping()) {
      services_->files.notice_memory(record, code);
    } else {
      code->settle({});
    }
  } else {
    // A runtime that maps its code twice does so through a memfd, and may have a map.
    if (!offline && record.path.starts_with("/memfd:")) services_->jit.at(record.pid, record.time);
    code = services_->files.notice_file(record);
  }
  return {record.start, record.start + record.length, record.file_offset, std::move(code)};
}

void ImageRegistry::notice(const KernelSymbolRecord& record) { services_->kernel.notice(record); }

void ImageRegistry::process_ended(std::uint32_t pid) { services_->jit.process_ended(pid); }

void ImageRegistry::dispatch() {
  services_->files.dispatch();
  services_->jit.dispatch();
  services_->workshop.supervise();
}

int ImageRegistry::ready_fd() const { return services_->workshop.ready_fd(); }

void ImageRegistry::clear_ready() { services_->workshop.clear_announcements(); }

void ImageRegistry::on_pause(Nanoseconds time) { services_->kernel.on_pause(time); }

void ImageRegistry::set_vmlinux(const std::string& path) { services_->kernel.set_vmlinux(path); }

void ImageRegistry::set_keep_limit(std::uint64_t bytes) {
  services_->files.tools().keeper.set_limit(bytes);
}

Nanoseconds ImageRegistry::helper_cpu_time() const {
  return services_->workshop.helpers.cpu_time();
}

void ImageRegistry::begin_final() { services_->jit.refresh_all(); }

bool ImageRegistry::is_idle() const {
  return services_->workshop.finder.is_idle() && services_->workshop.copier.is_idle();
}

void ImageRegistry::intern(std::span<const Frames* const> stacks, CatalogStream& catalog,
                           std::span<InternedSample> interned) {
  interner_->intern(stacks, catalog, interned);
}

std::vector<std::string> ImageRegistry::prepare_commit(CatalogStream& catalog) {
  interner_->name_locations(catalog);
  services_->files.forget_unused();
  services_->kernel.forget_unused();
  services_->jit.forget_unused();
  return services_->workshop.take_notices();
}

void ImageRegistry::catalog_replaced() { interner_->catalog_replaced(); }

}  // namespace oprof
