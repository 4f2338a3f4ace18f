#pragma once

#include <string>

#include "daemon/code/stack_interner.h"
#include "daemon/unwind/unwinder.h"

namespace oprof::test {

// Does with a registry what the collector does, for one process.
class Observer {
 public:
  explicit Observer(ImageSettings settings = {}) : registry(std::move(settings)) {}

  // A record of the whole file at `start`, as the kernel would make it now.
  static MapRecord record_of(const std::string& path, std::uint64_t start);
  void map(const MapRecord& record);
  void map_as_in_proc(pid_t pid);

  Frames resolve(const RawSample& sample);
  // The catalog's entry for the instruction at that address.
  Location locate(std::uint64_t address);
  [[nodiscard]] const Image& image_of(const Location& location) const {
    return names.images[location.image];
  }
  [[nodiscard]] std::string name_of(const Location& location) const {
    return names.symbols[location.symbol].name;
  }

  ImageRegistry registry;
  Unwinder unwinder{registry};
  StackInterner interner;
  AddressSpace space;
  CatalogStream stream;
  CatalogGrowth names = CatalogGrowth::of({}, {});  // From its first rows on.
};

}  // namespace oprof::test
