#include "events/pfm.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <perfmon/pfmlib_perf_event.h>

#include <algorithm>
#include <cstdlib>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr const char* kForcedModelVariable = "LIBPFM_FORCE_PMU";
// The installed library may know more models than the header that we were built with.
constexpr int kMostPfmModels = 4096;

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

struct Pfm::Library {
  void* handle = ::dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL);

  template <typename Function>
  Function* bind(const char* name) const {
    return handle != nullptr ? reinterpret_cast<Function*>(::dlsym(handle, name)) : nullptr;
  }
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define OPROF_BIND(name) decltype(::name)* name = bind<decltype(::name)>(#name)
  OPROF_BIND(pfm_initialize);
  OPROF_BIND(pfm_terminate);
  OPROF_BIND(pfm_find_event);
  OPROF_BIND(pfm_get_event_next);
  OPROF_BIND(pfm_get_event_info);
  OPROF_BIND(pfm_get_event_attr_info);
  OPROF_BIND(pfm_get_os_event_encoding);
#undef OPROF_BIND

  [[nodiscard]] std::optional<pfm_pmu_info_t> core(int number) const {
    pfm_pmu_info_t info{};
    info.size = sizeof info;
    // Through a pointer type that takes an int, since `number` may be beyond the enumeration.
    const auto get_info = bind<int(int, pfm_pmu_info_t*)>("pfm_get_pmu_info");
    if (get_info(number, &info) != PFM_SUCCESS || info.type != PFM_PMU_TYPE_CORE) return {};
    return info;
  }

  [[nodiscard]] std::vector<pfm_pmu_info_t> cores(bool present_only) const {
    std::vector<pfm_pmu_info_t> found;
    for (int number = 0; number < kMostPfmModels; ++number) {
      const auto info = core(number);
      if (info && (info->is_present != 0 || !present_only)) found.push_back(*info);
    }
    return found;
  }

  [[nodiscard]] std::optional<ModelEvent> describe(int index, const char* model) const {
    pfm_event_info_t info{};
    info.size = sizeof info;
    if (pfm_get_event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS) return std::nullopt;
    ModelEvent event{model, info.name, text_or_empty(info.desc), info.code, info.is_precise != 0};
    for (int position = 0; position < info.nattrs; ++position) {
      pfm_event_attr_info_t mask{};
      mask.size = sizeof mask;
      if (pfm_get_event_attr_info(index, position, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
          mask.type == PFM_ATTR_UMASK) {
        event.masks.push_back({mask.name, text_or_empty(mask.desc), mask.code, mask.is_dfl != 0,
                               mask.equiv != nullptr, mask.is_precise != 0});
      }
    }
    return event;
  }

  std::vector<pfm_pmu_info_t> present;  // The model, and after it any architectural subset.
};

Pfm::Pfm(const std::string& model) : library_(std::make_unique<Library>()) {
  if (library_->pfm_initialize == nullptr) {
    library_.reset();
    return;
  }
  if (!model.empty()) ::setenv(kForcedModelVariable, model.c_str(), 1);
  library_->pfm_initialize();
  if (!model.empty()) ::unsetenv(kForcedModelVariable);
  library_->present = library_->cores(/*present_only=*/true);
  std::stable_sort(library_->present.begin(), library_->present.end(),
                   [](const auto& a, const auto& b) { return a.nevents > b.nevents; });
}

Pfm::~Pfm() {
  if (!library_) return;
  library_->pfm_terminate();
  ::dlclose(library_->handle);
}

std::optional<CpuModel> Pfm::model() const {
  if (!library_ || library_->present.empty()) return std::nullopt;
  const pfm_pmu_info_t& info = library_->present.front();
  return CpuModel{info.name, info.desc, info.num_cntrs};
}

std::vector<std::string> Pfm::all_models() const {
  std::vector<std::string> names;
  if (!library_) return names;
  for (const auto& info : library_->cores(/*present_only=*/false)) names.emplace_back(info.name);
  return names;
}

std::vector<ModelEvent> Pfm::events() const {
  std::vector<ModelEvent> events;
  if (!library_ || library_->present.empty()) return events;
  const pfm_pmu_info_t& info = library_->present.front();
  for (int index = info.first_event; index >= 0; index = library_->pfm_get_event_next(index)) {
    if (auto event = library_->describe(index, info.name)) events.push_back(std::move(*event));
  }
  return events;
}

std::optional<ModelEvent> Pfm::find(const std::string& name) const {
  // libpfm4 would read these as the start of a unit mask, or of another event.
  if (!library_ || name.find_first_of(".,") != std::string::npos) return std::nullopt;
  for (const pfm_pmu_info_t& info : library_->present) {
    const std::string prefix = fmt::format("{}::", info.name);
    const bool has_prefix = to_lower(name).starts_with(prefix);
    if (!has_prefix && name.find(':') != std::string::npos) continue;
    const int index = library_->pfm_find_event((has_prefix ? name : prefix + name).c_str());
    if (index >= 0) return library_->describe(index, info.name);
  }
  return std::nullopt;
}

bool Pfm::encode(const ModelEvent& event, const std::string& attributes,
                 perf_event_attr& attr) const {
  perf_event_attr encoded{};
  pfm_perf_encode_arg_t argument{};
  argument.attr = &encoded;
  argument.size = sizeof argument;
  const std::string text =
      fmt::format("{}::{}{}{}", event.model, event.name, attributes.empty() ? "" : ":", attributes);
  if (library_->pfm_get_os_event_encoding(text.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
                                          &argument) != PFM_SUCCESS) {
    return false;
  }
  attr.type = encoded.type;
  attr.config = encoded.config;
  attr.config1 = encoded.config1;
  attr.config2 = encoded.config2;
  return true;
}

}  // namespace oprof
