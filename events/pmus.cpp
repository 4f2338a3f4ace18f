#include "events/pmus.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "events/cpus.h"
#include "events/machine.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

__u64* config_word(perf_event_attr& attr, std::string_view name) {
  if (name == "config") return &attr.config;
  if (name == "config1") return &attr.config1;
  if (name == "config2") return &attr.config2;
  return nullptr;
}

// A format such as "config:0-7,32-35" lists the bits that take a value, lowest first.
bool deposit(std::string_view format, std::uint64_t value, perf_event_attr& attr) {
  const auto parts = split(trim(format), ':');
  if (parts.size() != 2) return false;
  __u64* word = config_word(attr, parts[0]);
  const auto bits = parse_cpu_list(parts[1]);
  if (word == nullptr || !bits || bits->back() > 63) return false;
  for (const int bit : *bits) {
    *word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
    value >>= 1;
  }
  return value == 0;
}

void apply_term(const Pmu& pmu, std::string_view term, perf_event_attr& attr) {
  const std::size_t equals = term.find('=');
  const std::string name = to_lower(trim(term.substr(0, equals)));
  const auto value =
      equals == std::string_view::npos ? 1 : parse_unsigned(trim(term.substr(equals + 1)));
  const auto format = config_word(attr, name) != nullptr
                          ? name + ":0-63"
                          : try_read_file(fmt::format("{}/format/{}", pmu.directory, name));
  if (!format) {
    throw Error(fmt::format("Cannot find event or field {} in the PMU {}", name, pmu.name),
                fmt::format("see the folders events and format in {}", pmu.directory));
  }
  if (!value || !deposit(*format, *value, attr)) {
    throw Error(fmt::format("Invalid value in {} for the PMU {}", term, pmu.name),
                fmt::format("give a number that fits in {}", trim(*format)));
  }
}

}  // namespace

std::vector<int> Pmu::cpus_now() const {
  const auto list = try_read_file(directory + (is_core ? "/cpus" : "/cpumask"));
  return parse_cpu_list(list.value_or("")).value_or(std::vector<int>());
}

std::vector<std::string> Pmu::event_names() const {
  std::vector<std::string> names = list_directory(directory + "/events");
  // Files such as energy-pkg.unit describe another.
  std::erase_if(names, [](const std::string& file) { return file.find('.') != std::string::npos; });
  return names;
}

std::optional<std::string> Pmu::find_event(std::string_view event) const {
  for (const std::string& known : event_names()) {
    if (equals_ignoring_case(known, event)) return known;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Pmu::config_of(std::string_view event) const {
  if (!find_event(event)) return std::nullopt;
  perf_event_attr attr{};
  encode(event, attr);
  return attr.config;
}

bool Pmu::lists_event(std::uint64_t config) const {
  return std::ranges::any_of(event_names(),
                             [&](const std::string& event) { return config_of(event) == config; });
}

void Pmu::encode(std::string_view terms, perf_event_attr& attr) const {
  attr.type = type;
  for (const std::string& term : split_list(terms)) {
    const auto event = find_event(term);
    const std::string expanded = event ? read_file(directory + "/events/" + *event) : term;
    for (const std::string& field : split_list(expanded)) {
      // The kernel marks with "?" a field that is the user's to give.
      if (!field.ends_with("=?")) apply_term(*this, field, attr);
    }
  }
}

std::vector<Pmu> read_pmus(const std::string& directory) {
  std::vector<Pmu> pmus;
  if (::access(directory.c_str(), R_OK) != 0) return pmus;
  for (const std::string& name : list_directory(directory)) {
    Pmu pmu{.name = name, .directory = fmt::format("{}/{}", directory, name)};
    const auto type = read_kernel_number(pmu.directory + "/type");
    if (!type) continue;
    pmu.type = static_cast<std::uint32_t>(*type);
    pmu.is_core = name == "cpu" || path_exists(pmu.directory + "/cpus");
    pmu.cpus = pmu.cpus_now();
    // With no CPU to read it from, its empty list would mean every CPU.
    if (pmu.cpus.empty() && path_exists(pmu.directory + "/cpumask")) continue;
    pmus.push_back(std::move(pmu));
  }
  return pmus;
}

}  // namespace oprof
