#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "daemon/code/code_image.h"
#include "daemon/code/frames.h"
#include "libop/base/text.h"

namespace oprof {

// Passes a sample if its program or its code matches a path or glob, or if there is none.
// It comes before interning, which would store the names and keep the binary of a dropped sample.
class ImageFilter {
 public:
  explicit ImageFilter(std::vector<std::string> globs = {}) : globs_(std::move(globs)) {}

  bool passes(const Frames& stack) {
    return globs_.empty() || matches(stack.application) || matches(stack.frames.front().image);
  }
  [[nodiscard]] const std::vector<std::string>& globs() const { return globs_; }
  // Before images are let go, since new ones may have their addresses.
  void forget_images() { verdicts_.clear(); }

 private:
  bool matches(const CodeImage* image) {
    if (image == nullptr) return false;
    const auto [verdict, fresh] = verdicts_.try_emplace(image);
    if (fresh) {
      const std::string path = image->describe().path;
      verdict->second = std::ranges::any_of(globs_, [&](const std::string& glob) {
        return glob == path || glob_matches(glob, path);
      });
    }
    return verdict->second;
  }

  std::vector<std::string> globs_;
  std::unordered_map<const CodeImage*, bool> verdicts_;
};

}  // namespace oprof
