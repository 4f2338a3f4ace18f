// libpfm4, which holds the event tables of each CPU model.
//
// It is loaded on demand: its tables take milliseconds and megabytes to relocate, which a run
// that samples cycles or the timer has no use for. Its state is global, so only one Pfm may live
// at a time; unloading it is also the only way to have it act for another CPU.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace oprof {

struct UnitMask {
  std::string name;
  std::string description;
  std::uint64_t value = 0;
  bool is_default = false;
  bool is_alias = false;
  bool precise = false;
};

struct ModelEvent {
  std::string model;
  std::string name;
  std::string description;
  std::uint64_t code = 0;
  bool precise = false;
  std::vector<UnitMask> masks;
};

struct CpuModel {
  std::string name;
  std::string description;
  int counters = 0;
};

class Pfm {
 public:
  // `model` is empty for the CPU at hand. Without the library, no event is known.
  explicit Pfm(const std::string& model);
  Pfm(const Pfm&) = delete;
  Pfm& operator=(const Pfm&) = delete;
  ~Pfm();

  [[nodiscard]] bool loaded() const { return library_ != nullptr; }
  [[nodiscard]] std::optional<CpuModel> model() const;
  [[nodiscard]] std::vector<std::string> all_models() const;
  [[nodiscard]] std::vector<ModelEvent> events() const;
  [[nodiscard]] std::optional<ModelEvent> find(const std::string& name) const;
  // Sets the type and config. `attributes` are unit masks and modifiers, joined by ':'.
  bool encode(const ModelEvent& event, const std::string& attributes, perf_event_attr& attr) const;

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace oprof
