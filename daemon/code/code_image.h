#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "daemon/parser/named_code.h"
#include "libop/cfi/rule.h"
#include "libop/model/catalog.h"

namespace oprof {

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
  // The same, but it may leave the name out, if that takes time to read.
  [[nodiscard]] virtual std::optional<NamedCode> extent_at(std::uint64_t address) const {
    return function_at(address, 0);
  }
  // These two store its file beside the samples. They are due when it enters a catalog, and when
  // each of its addresses does.
  virtual void keep() {}
  virtual void keep_code_at(std::uint64_t /*address*/) {}
  // Keeps it alive, for frames that outlast their sample. Null if it lasts anyway.
  virtual std::shared_ptr<CodeImage> hold() { return hold_for_late_names(); }

  // The rest is for an image whose names can come after its samples, as a JVM's do.
  // Keeps it alive until they come. Null if none will.
  virtual std::shared_ptr<CodeImage> hold_for_late_names() { return nullptr; }
  struct NameProgress {
    bool finished = true;
    std::uint64_t version = 0;  // Rises whenever there may be new names.
  };
  [[nodiscard]] virtual NameProgress name_progress() const { return {}; }

  // The code whose frames a script's take the place of: a function, and its cold part.
  std::array<AddressRange, 2> interpreter_loop{};

  // The interner's, and so used by one thread.
  struct CatalogEntry {
    std::uint64_t catalog = 0;
    std::uint64_t key = 0;
    ImageId id = kUnmappedImage;
  } entry;
};

}  // namespace oprof
