#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

struct KernelModule {
  std::string name;
  std::uint64_t address = 0;  // Of its code; 0 if addresses are hidden.
  std::uint64_t size = 0;     // Its data included.

  bool operator==(const KernelModule&) const = default;
};

// From the text of /proc/modules.
std::vector<KernelModule> parse_modules(std::string_view text);

struct KernelSymbol {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string_view name;
  std::string_view module;  // Empty for the kernel proper, and "bpf" for a BPF program.
};

// The functions of /proc/kallsyms. It gives no sizes, so each one reaches to the next symbol of
// the same owner. An owner's last ends with its module, or else with its page.
class KernelSymbols {
 public:
  explicit KernelSymbols(std::string_view text = {}, const std::vector<KernelModule>& modules = {});
  // Reads the file in pieces: holding its 5 MB or more would cost as much as parsing them.
  // Symbols from `skipped_start` up to `skipped_end` are left out.
  static KernelSymbols read(int fd, const std::vector<KernelModule>& modules,
                            std::uint64_t skipped_start = 0, std::uint64_t skipped_end = 0);

  // The views last as long as this object.
  [[nodiscard]] std::optional<KernelSymbol> find(std::uint64_t address) const;
  // Every function of that name: static ones may share one.
  [[nodiscard]] std::vector<KernelSymbol> named(std::string_view name) const;

  [[nodiscard]] std::uint64_t text_start() const { return text_start_; }  // _text, else _stext.
  [[nodiscard]] std::uint64_t text_end() const { return text_end_; }
  [[nodiscard]] bool addresses_hidden() const { return addresses_hidden_; }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    std::uint64_t start = 0;
    std::uint32_t size = 0;
    std::uint32_t name = 0;  // Its offset in `names_`.
    std::uint16_t owner = 0;
    std::uint8_t rank = 0;  // Among aliases, the lowest is shown.
  };

  // Gives what follows the last whole line.
  std::string_view add_lines(std::string_view text);
  void add_line(std::string_view line);
  void sort_and_measure(const std::vector<KernelModule>& modules);
  [[nodiscard]] KernelSymbol describe(const Entry& entry) const;

  std::vector<Entry> entries_;
  std::vector<char> names_;
  std::vector<std::string> owners_ = {""};
  std::uint64_t text_start_ = 0;
  std::uint64_t text_end_ = 0;
  std::uint64_t skipped_start_ = 0;
  std::uint64_t skipped_end_ = 0;
  bool addresses_hidden_ = false;
};

}  // namespace oprof
