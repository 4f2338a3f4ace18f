#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

// V8 keeps text in Latin-1 or in UTF-16, and `width` says which.
std::string utf8_of_js(Bytes text, unsigned width);

// What names a position in a script: V8 keeps neither its line nor its class. The text may be
// anything, and is not kept.
class JsSource {
 public:
  // Positions count units of that width.
  JsSource(Bytes text, unsigned width);

  // From 1.
  [[nodiscard]] std::uint32_t line_at(std::uint32_t position) const;
  // The class of the method whose parameters start there. Empty if it has none, or that no name.
  [[nodiscard]] std::string_view class_at(std::uint32_t position) const;
  [[nodiscard]] std::size_t footprint() const;

 private:
  class Scanner;
  struct Member {
    std::uint32_t position = 0;
    std::uint32_t class_number = 0;
  };

  std::vector<std::uint32_t> line_ends_;
  std::vector<std::string> classes_;
  std::vector<Member> members_;  // In order.
};

}  // namespace oprof
