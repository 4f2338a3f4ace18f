#include "libop/image/debuginfo/debuginfod.h"

#include <dlfcn.h>

#include <cstdlib>
#include <memory>

#include "libop/base/console.h"
#include "libop/base/unique_fd.h"
#include "libop/image/content_id.h"

namespace oprof {
namespace {

// Loaded on demand, since it brings libcurl and some thirty more libraries with it.
class DebuginfodClient {
 public:
  explicit DebuginfodClient(const WarningHandler& on_warning) {
    const char* urls = std::getenv("DEBUGINFOD_URLS");
    if (urls == nullptr || *urls == '\0') return;
    library_ = ::dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (auto* begin = function<void*()>("debuginfod_begin")) {
      client_ = begin();
      if (client_ == nullptr) {
        on_warning(
            "DEBUGINFOD_URLS is set, but this libdebuginfod gives no client, as when it is "
            "built without libcurl: install your distribution's");
      }
    } else {
      on_warning("DEBUGINFOD_URLS is set, but libdebuginfod is missing: install libdebuginfod1");
    }
  }

  template <typename... More>
  std::optional<std::string> find(const char* query, const std::string& build_id, More... more) {
    auto* ask = function<int(void*, const char*, int, More..., char**)>(query);
    if (client_ == nullptr || ask == nullptr || !is_hex_id(build_id)) return std::nullopt;
    constexpr int kIdIsText = 0;
    char* path = nullptr;
    const UniqueFd fd(ask(client_, build_id.c_str(), kIdIsText, more..., &path));
    const std::unique_ptr<char, void (*)(void*)> owner(path, std::free);
    return fd && path != nullptr ? std::optional<std::string>(path) : std::nullopt;
  }

 private:
  template <typename Signature>
  Signature* function(const char* name) const {
    return library_ != nullptr ? reinterpret_cast<Signature*>(::dlsym(library_, name)) : nullptr;
  }

  void* library_ = nullptr;
  void* client_ = nullptr;
};

DebuginfodClient& debuginfod(const WarningHandler& on_warning) {
  static DebuginfodClient client(on_warning);
  return client;
}

}  // namespace

std::optional<std::string> download_file(Download what, const std::string& build_id,
                                         const WarningHandler& on_warning) {
  const bool binary = what == Download::kBinary;
  return debuginfod(on_warning)
      .find(binary ? "debuginfod_find_executable" : "debuginfod_find_debuginfo", build_id);
}

std::optional<std::string> download_source(const std::string& build_id, const std::string& path) {
  if (!path.starts_with('/')) return std::nullopt;
  return debuginfod(warn).find("debuginfod_find_source", build_id, path.c_str());
}

}  // namespace oprof
