#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libop/model/catalog.h"

namespace oprof {

struct NamedCode {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string name;
  // The addresses from the one asked for up to this have the same answer. 0 if that is not known.
  std::uint64_t same_until = 0;
};

// Something that frames lie in, and that can name them: a binary, the kernel, a JIT's output.
class CodeImage {
 public:
  CodeImage() = default;
  CodeImage(const CodeImage&) = delete;
  CodeImage& operator=(const CodeImage&) = delete;
  virtual ~CodeImage() = default;

  [[nodiscard]] virtual Image describe() const = 0;
  [[nodiscard]] virtual std::optional<NamedCode> function_at(std::uint64_t address,
                                                             Nanoseconds time) const = 0;
  // Where names change, for a sample that has none yet: a number that differs for samples at this
  // address that may come to get different names.
  virtual std::uint64_t await_name(std::uint64_t /*address*/, Nanoseconds /*time*/) { return 0; }
  // It has its first sample in a catalog.
  virtual void entered_catalog() {}

  // The interner's, and so used by one thread.
  struct CatalogEntry {
    std::uint64_t catalog = 0;
    std::uint64_t key = 0;
    ImageId id = kUnmappedImage;
    bool names_change = false;  // An address may mean another function later.
  } entry;
};

}  // namespace oprof
