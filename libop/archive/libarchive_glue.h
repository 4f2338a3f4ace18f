#pragma once

#include <archive.h>

#include <exception>
#include <memory>
#include <string>

namespace oprof {

using ArchiveHandle = std::unique_ptr<archive, int (*)(archive*)>;

inline std::string last_error(archive* handle) {
  const char* text = archive_error_string(handle);
  return text == nullptr ? "unknown error" : text;
}

// libarchive is C: an exception in a callback waits here until the call into it has returned.
template <typename Stream>
struct Callbacks {
  Stream& stream;
  std::exception_ptr failure;

  template <typename Action>
  static la_ssize_t guard(void* self, Action action) {
    auto& callbacks = *static_cast<Callbacks*>(self);
    try {
      return static_cast<la_ssize_t>(action(callbacks.stream));
    } catch (...) {
      callbacks.failure = std::current_exception();
      return -1;
    }
  }
};

}  // namespace oprof
