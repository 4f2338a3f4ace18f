#include "daemon/kernel/kernel_view.h"

#include <elf.h>
#include <fmt/format.h>

#include <cerrno>
#include <utility>

#include "daemon/code/proc_files.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

#if defined(__x86_64__)
constexpr std::uint16_t kOwnMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr std::uint16_t kOwnMachine = EM_AARCH64;
#else
constexpr std::uint16_t kOwnMachine = EM_NONE;
#endif

constexpr const char* kKallsymsPath = "/proc/kallsyms";

// The kernel, a module, or BPF programs. `slide` takes a sampled address to one of the names'.
class KernelPart final : public CodeImage {
 public:
  explicit KernelPart(Image description, const KernelSymbols* symbols = nullptr,
                      std::uint64_t slide = 0, std::unique_ptr<ParsedBinary> vmlinux = nullptr,
                      const KernelNamer* namer = nullptr)
      : description_(std::move(description)),
        symbols_(symbols),
        vmlinux_(std::move(vmlinux)),
        namer_(namer),
        slide_(slide) {}

  [[nodiscard]] Image describe() const override { return description_; }

  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t address,
                                                     Nanoseconds) const override {
    std::optional<NamedCode> found;
    if (vmlinux_) {
      found = vmlinux_->function_at(address + slide_);
    } else if (namer_ != nullptr && namer_->text().holds(address)) {
      found = namer_->function_at(address);
    } else if (symbols_ != nullptr) {
      const std::optional<KernelSymbol> symbol = symbols_->find(address + slide_);
      if (symbol && symbol->module.empty() == (description_.kind == ImageKind::kKernel)) {
        found = {symbol->start, symbol->size, std::string(symbol->name),
                 symbol->start + symbol->size};
      }
    }
    if (!found) return found;
    found->start -= slide_;
    found->same_until -= slide_;
    return found;
  }

 private:
  Image description_;
  const KernelSymbols* symbols_;
  std::unique_ptr<ParsedBinary> vmlinux_;
  const KernelNamer* namer_;
  std::uint64_t slide_;
};

// Null, with a notice, if it cannot be used.
std::unique_ptr<ParsedBinary> read_vmlinux(const std::string& path, const Image& kernel,
                                           ImageWorkers& workers) {
  const auto refuse = [&](const std::string& why) {
    const std::string notice = fmt::format("{} was not used for kernel names: {}.", path, why);
    workers.log(notice);
    workers.add_notice(notice);
    return nullptr;
  };
  const UniqueFd fd = open_regular_file(path);
  if (!fd) return refuse(errno_text(errno));
  ParseRequest request{.is_kernel = true};
  request.set_path(path);
  ParseOutcome outcome = workers.helpers.read_binary(fd.get(), request);
  if (!outcome.parsed || outcome.parsed->facts().kernel_text == 0) {
    return refuse("it is not an uncompressed kernel with symbols");
  }
  Image file;
  outcome.parsed->describe(file);
  if (!kernel.build_id.empty() && file.build_id != kernel.build_id) {
    return refuse("its build id is not that of the kernel that ran");
  }
  if (kernel.fault == ImageFault::kAddressesHidden) {
    return refuse("kernel.kptr_restrict hides where the kernel is loaded");
  }
  return std::move(outcome.parsed);
}

}  // namespace

std::vector<KernelModule> read_loaded_modules() {
  return parse_modules(try_read_file("/proc/modules").value_or(""));
}

Image describe_bpf_image() {
  return {.kind = ImageKind::kBpf, .path = "bpf", .names = NameSource::kKallsyms};
}

std::unique_ptr<KernelView> KernelView::without_names() {
  auto view = std::make_unique<KernelView>();
  view->kernel_ =
      std::make_unique<KernelPart>(Image{.kind = ImageKind::kKernel, .path = "no-vmlinux"});
  return view;
}

std::unique_ptr<KernelView> KernelView::read(const KernelSource& source, ImageWorkers& workers) {
  const ImageSettings& settings = workers.settings();
  auto view = std::make_unique<KernelView>();
  const std::string running_id = build_id_of_notes();
  Image kernel{.kind = ImageKind::kKernel,
               .path = "no-vmlinux",
               .build_id = settings.offline ? source.build_id : running_id,
               .machine = settings.machine != 0 ? settings.machine : kOwnMachine,
               .text_start = source.anchor_address};

  std::uint64_t slide = 0;
  if (!settings.offline) {
    view->read_running(source.beyond_text);
  } else if (!running_id.empty() && source.build_id == running_id && source.anchor_address != 0) {
    // The same kernel, but perhaps at another random address.
    view->symbols_ = KernelSymbols::read(open_regular_file(kKallsymsPath).get(), {});
    const std::vector<KernelSymbol> anchors = view->symbols_.named(source.anchor);
    if (!anchors.empty()) {
      slide = anchors.front().start - source.anchor_address;
    } else if (!view->symbols_.empty()) {
      view->symbols_ = KernelSymbols();
    }
  }
  if (view->symbols_.addresses_hidden()) kernel.fault = ImageFault::kAddressesHidden;
  if (view->namer_ || !view->symbols_.empty()) {
    kernel.path = "kallsyms";
    kernel.names = NameSource::kKallsyms;
    kernel.text_start = view->namer_ ? view->text_.start : view->symbols_.text_start() - slide;
  }
  if (settings.offline) view->text_ = {};
  for (const KernelSource::RecordedModule& module : source.modules) {
    view->recorded_modules_.emplace_back(
        module.code, std::make_unique<KernelPart>(Image{.kind = ImageKind::kModule,
                                                        .path = module.path,
                                                        .build_id = module.build_id,
                                                        .machine = kernel.machine,
                                                        .text_start = module.code.start}));
  }

  auto vmlinux = source.vmlinux.empty() ? nullptr : read_vmlinux(source.vmlinux, kernel, workers);
  if (vmlinux) {
    // A kernel without kallsyms is taken to be where it was linked.
    if (kernel.text_start == 0) kernel.text_start = vmlinux->facts().kernel_text;
    slide = vmlinux->facts().kernel_text - kernel.text_start;
    kernel.path = source.vmlinux;
    vmlinux->describe(kernel);
  }
  view->kernel_ = std::make_unique<KernelPart>(kernel, &view->symbols_, slide, std::move(vmlinux),
                                               view->namer_.get());
  return view;
}

void KernelView::read_running(bool beyond_text) {
  modules_ = read_loaded_modules();
  // It saves 70 ms a recording: 36% of the recorder's CPU time on a C build of two seconds.
  namer_ = KernelNamer::open();
  if (namer_) text_ = namer_->text();
  complete_ = !namer_ || beyond_text;
  if (!complete_) return;
  const AddressRange named = namer_ ? text_ : AddressRange{};
  symbols_ =
      KernelSymbols::read(open_regular_file(kKallsymsPath).get(), modules_, named.start, named.end);
  if (symbols_.empty()) return;
  if (!namer_) text_ = {symbols_.text_start(), symbols_.text_end()};
  add_owners();
}

void KernelView::add_owners() {
  for (const KernelModule& module : modules_) {
    const std::string notes = fmt::format("/sys/module/{}/notes/.note.gnu.build-id", module.name);
    const Image image{.kind = ImageKind::kModule,
                      .path = module.name,
                      .build_id = build_id_of_notes(notes),
                      .machine = kOwnMachine,
                      .text_start = module.address,
                      .names = NameSource::kKallsyms};
    owners_[module.name] = std::make_unique<KernelPart>(image, &symbols_);
  }
  owners_["bpf"] = std::make_unique<KernelPart>(describe_bpf_image(), &symbols_);
}

CodeImage* KernelView::other_at(std::uint64_t address) const {
  for (const auto& [code, image] : recorded_modules_) {
    if (code.holds(address)) return image.get();
  }
  const std::optional<KernelSymbol> symbol = symbols_.find(address);
  const auto owner = symbol ? owners_.find(symbol->module) : owners_.end();
  return owner != owners_.end() ? owner->second.get() : nullptr;
}

}  // namespace oprof
