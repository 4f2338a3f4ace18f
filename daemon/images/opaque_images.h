#pragma once

#include <linux/perf_event.h>

#include <string_view>

#include "daemon/code/code_image.h"

namespace oprof {

// Its addresses mean nothing here, so all of its frames are at 0.
class OpaqueImage final : public CodeImage {
 public:
  explicit OpaqueImage(std::string_view path) : path_(path) {}

  [[nodiscard]] Image describe() const override {
    return {.kind = ImageKind::kOpaque, .path = std::string(path_)};
  }
  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t, Nanoseconds) const override {
    return std::nullopt;
  }

 private:
  std::string_view path_;
};

struct OpaqueImages {
  OpaqueImage guest_kernel{kGuestKernel};
  OpaqueImage guest_user{kGuestUser};
  OpaqueImage hypervisor{kHypervisor};
  OpaqueImage uprobes{kUprobesPage};

  OpaqueImage& of_guest_mode(unsigned mode) {
    if (mode == PERF_RECORD_MISC_HYPERVISOR) return hypervisor;
    return mode == PERF_RECORD_MISC_GUEST_KERNEL ? guest_kernel : guest_user;
  }
};

}  // namespace oprof
