#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/code/code_image.h"
#include "daemon/code/image_workers.h"
#include "daemon/kernel/kernel_namer.h"
#include "libop/image/kernel_symbols.h"

namespace oprof {

// Where the kernel's names are to come from.
struct KernelSource {
  struct RecordedModule {
    AddressRange code;
    std::string path;
    std::string build_id;
  };

  std::string vmlinux;
  bool beyond_text = false;  // A sample lay outside the kernel's own text.
  // The rest describe a recording from elsewhere.
  std::string build_id;
  std::string anchor;  // A symbol, and where it was.
  std::uint64_t anchor_address = 0;
  std::vector<RecordedModule> modules;
};

// The kernel and its modules at one moment. It never changes.
class KernelView {
 public:
  // Takes about 70 ms if it needs /proc/kallsyms, most of it the kernel's printing of that.
  static std::unique_ptr<KernelView> read(const KernelSource& source, ImageWorkers& workers);
  static std::unique_ptr<KernelView> without_names();

  [[nodiscard]] bool in_text(std::uint64_t address) const { return text_.holds(address); }
  [[nodiscard]] CodeImage& kernel() const { return *kernel_; }
  // Else it knows no module, until it is read again `beyond_text`.
  [[nodiscard]] bool is_complete() const { return complete_; }
  // Never null in a view that is not complete.
  [[nodiscard]] const KernelNamer* namer() const { return namer_.get(); }
  // A module, or the image of the BPF programs that were there; else null.
  [[nodiscard]] CodeImage* other_at(std::uint64_t address) const;
  [[nodiscard]] const std::vector<KernelModule>& modules() const { return modules_; }

 private:
  void read_running(bool beyond_text);
  void add_owners();

  std::unique_ptr<KernelNamer> namer_;
  bool complete_ = true;
  KernelSymbols symbols_;
  AddressRange text_{0, ~std::uint64_t{0}};
  std::vector<KernelModule> modules_;
  std::unique_ptr<CodeImage> kernel_;
  std::map<std::string, std::unique_ptr<CodeImage>, std::less<>> owners_;
  std::vector<std::pair<AddressRange, std::unique_ptr<CodeImage>>> recorded_modules_;
};

std::vector<KernelModule> read_loaded_modules();
Image describe_bpf_image();

}  // namespace oprof
