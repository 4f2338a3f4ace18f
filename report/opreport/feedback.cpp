#include "report/opreport/feedback.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "libop/base/text.h"
#include "libop/image/elf_symbols.h"
#include "report/analysis/line_frequencies.h"
#include "report/analysis/one_binary.h"

namespace oprof {
namespace {

using FunctionFrequencies = std::map<std::string, LineFrequencies>;

// A timer's, or else those of the first counter, as cycles are by default.
Profile samples_of_time(const Profile& profile) {
  for (const EventKind kind : {EventKind::kTimer, EventKind::kHardware}) {
    const auto first = std::ranges::find(
        profile.counts, kind, [&](const Count& count) { return profile.events[count.event].kind; });
    if (first == profile.counts.end()) continue;
    Profile chosen = profile;
    std::erase_if(chosen.counts, [&](const Count& count) { return count.event != first->event; });
    return chosen;
  }
  throw Error("a compiler needs samples of a timer or of cycles, and the selection has none",
              "record with the default event, or add -e TIMER");
}

// The text form of LLVM's sample profiles.
void write_llvm_lines(const LineFrequencies& function, std::size_t depth, ReportOutput& out) {
  const auto place = [depth](const LineInFunction& line) {
    return fmt::format("{:{}}{}{}: ", "", depth, line.offset,
                       line.discriminator == 0 ? "" : fmt::format(".{}", line.discriminator));
  };
  for (const auto& [line, frequency] : function.lines) {
    out.line(fmt::format("{}{}", place(line), frequency));
  }
  for (const auto& [call, callee] : function.inlined) {
    if (callee.total() == 0) continue;
    out.line(fmt::format("{}{}:{}", place(call.first), printable(call.second), callee.total()));
    write_llvm_lines(callee, depth + 1, out);
  }
}

void write_llvm_profile(const FunctionFrequencies& functions, ReportOutput& out) {
  for (const auto& [name, function] : functions) {
    out.line(fmt::format("{}:{}:{}", printable(name), function.total(), function.entry));
    write_llvm_lines(function, 1, out);
  }
}

// Version 2 of GCC's AutoFDO file, in our byte order.
class AfdoWriter {
 public:
  void write(const FunctionFrequencies& functions, ReportOutput& out) {
    word(functions.size());
    for (const auto& [name, function] : functions) {
      counter(function.entry);
      add_function(name, function);
    }
    const std::string body = std::exchange(bytes_, {});
    word(names_.size());
    for (const std::string& name : names_) {
      word(name.size() + 1);
      bytes_.append(name.c_str(), name.size() + 1);
    }
    const std::string names = std::exchange(bytes_, {});
    for (const std::uint32_t head : {kMagic, kVersion, 0U}) word(head);
    section(kNamesTag, names);
    section(kFunctionsTag, body);
    section(kModulesTag, std::string(4, '\0'));
    section(kWorkingSetTag, std::string(kWorkingSetBytes, '\0'));
    out.write(bytes_);
  }

 private:
  static constexpr std::uint32_t kMagic = 0x67636461;
  static constexpr std::uint32_t kVersion = 2;
  static constexpr std::uint32_t kNamesTag = 0xaa000000;
  static constexpr std::uint32_t kFunctionsTag = 0xac000000;
  // These two are no longer used.
  static constexpr std::uint32_t kModulesTag = 0xae000000;
  static constexpr std::uint32_t kWorkingSetTag = 0xaf000000;
  static constexpr std::size_t kWorkingSetBytes = std::size_t{128} * 12;

  void word(std::uint64_t value) {
    const auto low = static_cast<std::uint32_t>(value);
    bytes_.append(reinterpret_cast<const char*>(&low), sizeof low);
  }
  void counter(std::uint64_t value) {
    word(value);
    word(value >> 32);
  }
  void place(LineInFunction line) {
    word(std::uint32_t{line.offset} << 16 | (line.discriminator & 0xffff));
  }
  void section(std::uint32_t tag, const std::string& content) {
    word(tag);
    word(content.size());
    bytes_ += content;
  }

  void add_function(const std::string& name, const LineFrequencies& function) {
    const auto [known, is_new] = numbers_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    const auto has_run = [](const auto& call) { return call.second.total() != 0; };
    word(known->second);
    word(function.lines.size());
    word(std::ranges::count_if(function.inlined, has_run));
    // GCC 12 knows no discriminators, and of a line's entries keeps the last.
    std::vector<std::pair<LineInFunction, std::uint64_t>> lines(function.lines.begin(),
                                                                function.lines.end());
    std::ranges::stable_sort(lines, {}, [](const auto& line) { return line.second; });
    for (const auto& [line, frequency] : lines) {
      place(line);
      word(0);  // The number of targets of indirect calls.
      counter(frequency);
    }
    for (const auto& call : function.inlined) {
      if (!has_run(call)) continue;
      place(call.first.first);
      add_function(call.first.second, call.second);
    }
  }

  std::string bytes_;
  std::vector<std::string> names_ = {""};  // No function may have the first.
  std::map<std::string, std::size_t> numbers_;
};

// By address. BOLT numbers the local symbols of each name, in the order of their addresses.
std::map<std::uint64_t, std::string> names_for_bolt(Binary& binary) {
  const ElfFile* file = binary.file();
  if (file->section_of_type(SHT_SYMTAB) == nullptr) file = binary.debug_file();
  if (file == nullptr) {
    throw Error(binary.image().path + " is stripped, and BOLT needs its symbols",
                "profile a build that has them, linked with -Wl,--emit-relocs");
  }
  std::map<std::uint64_t, std::string> names;
  std::map<std::string_view, std::set<std::uint64_t>> locals;
  const ElfSymbols symbols(*file, SHT_SYMTAB);
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (!symbol.defined || symbol.type == STT_FILE) continue;
    if (symbol.binding == STB_LOCAL) {
      locals[symbol.name].insert(symbol.address);
    } else if (symbol.is_code()) {
      names.try_emplace(symbol.address, symbol.name);
    }
  }
  for (const auto& [name, addresses] : locals) {
    int number = 0;
    for (const std::uint64_t address : addresses) {
      if (name.empty() || name.starts_with('$')) break;
      names.try_emplace(address, fmt::format("{}/{}", name, ++number));
    }
  }
  return names;
}

// Its form for samples without branch records.
void write_bolt_profile(const std::map<std::uint64_t, FunctionWeights>& functions, Binary& binary,
                        const Event& event, ReportOutput& out) {
  const std::map<std::uint64_t, std::string> names = names_for_bolt(binary);
  out.line(fmt::format("no_lbr {}:", event.kind == EventKind::kTimer ? "cpu-clock" : event.name));
  for (const auto& [start, function] : functions) {
    const auto name = names.find(binary.link_address(start));
    if (name == names.end()) continue;
    std::string escaped;
    for (const char letter : printable(name->second)) {
      escaped.append(letter == ' ' || letter == '\\' ? 1 : 0, '\\').push_back(letter);
    }
    for (const auto& [address, weight] : function.weights) {
      out.line(fmt::format("1 {} {:x} {}", escaped, address - start, weight));
    }
  }
}

}  // namespace

void write_feedback(const Report& report, ReportOutput& out) {
  constexpr std::uint64_t kWeightPerCount = 1000;  // So that no compiler's sums overflow.
  const ReportFormat format = report.options.format;
  const Profile profile = samples_of_time(report.profile);
  const ImageId image =
      choose_one_binary(profile, parse_specification(report.options.words), "a compiler's profile");
  Binary& binary = report.sources.binary(image);
  if (binary.file() == nullptr) throw binary.why_no_file();

  std::map<std::uint64_t, FunctionWeights> sampled;  // By start.
  for (const Count& count : profile.counts) {
    const Location& location = profile.locations[count.leaf];
    const Image& its = profile.images[location.image];
    if (location.symbol == kNoSymbol || !is_same_version(its, profile.images[image]) ||
        its.text_start != profile.images[image].text_start) {
      continue;
    }
    FunctionWeights& function = sampled[profile.symbols[location.symbol].start];
    function.symbol = &profile.symbols[location.symbol];
    function.weights[location.address] += (count.weight + kWeightPerCount - 1) / kWeightPerCount;
  }
  if (format == ReportFormat::kBolt) {
    return write_bolt_profile(sampled, binary, profile.events[profile.counts[0].event], out);
  }

  if (!binary.has_lines()) throw binary.why_no_lines();
  const bool for_llvm = format == ReportFormat::kLlvmSample;
  FunctionFrequencies functions;
  for (const auto& [start, function] : sampled) {
    add_line_frequencies(function, binary,
                         for_llvm ? Discriminators::kLlvm : Discriminators::kPlain, functions);
  }
  std::erase_if(functions, [](const auto& function) { return function.second.total() == 0; });
  if (functions.empty()) {
    throw Error("no sampled function of " + binary.image().path + " has debug information",
                "compile all of it with -g");
  }
  for_llvm ? write_llvm_profile(functions, out) : AfdoWriter().write(functions, out);
}

}  // namespace oprof
