#include <elf.h>
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/opannotate/listings.h"
#include "report/opannotate/omissions.h"
#include "report/opannotate/page.h"

namespace oprof {
namespace {

constexpr std::uint64_t kLongestRunBetweenSamples = 64;
constexpr const char* kLeftOut = "\t...";

std::string_view bfd_format(const ElfFile& file) {
  if (file.machine() == EM_AARCH64) return "elf64-littleaarch64";
  return file.machine() == EM_386 ? "elf32-i386" : "elf64-x86-64";
}

std::string file_and_line(SourceLine at) {
  return fmt::format("{}:{}", comment_text(base_name(at.file)), at.line);
}

// By image, each in the place of its hottest function.
std::vector<const SampledFunction*> listing_order(const SampledCode& code, double threshold) {
  std::vector<const SampledFunction*> order;
  std::map<const Image*, std::size_t> places;
  for (const SampledFunction& function : code.functions) {
    if (function.total.percent_of(code.total) < threshold) continue;
    order.push_back(&function);
    places.try_emplace(function.image, places.size());
  }
  if (order.empty()) {
    throw Error(fmt::format("no function has {}% of the samples", threshold),
                fmt::format("lower --threshold: the hottest has {:.2f}%",
                            code.functions.front().total.percent_of(code.total)));
  }
  std::ranges::stable_sort(order,
                           [&](auto* a, auto* b) { return places[a->image] < places[b->image]; });
  return order;
}

class AssemblyLister {
 public:
  AssemblyLister(const SampledCode& code, const ListingOptions& options, Annotator& annotator)
      : catalog_(code.catalog),
        options_(options),
        annotator_(annotator),
        page_(code, options),
        omissions_(code.total) {}

  void list(const SampledFunction& function) {
    try {
      Binary& binary = annotator_.binary(*function.image, *function.symbol, function.code);
      const std::vector<Instruction> instructions = instructions_of(function, binary);
      const std::uint64_t start = binary.link_address(instructions.front().address);
      print(headings(binary, start));
      print(fmt::format("{:0{}x} <{}>:{}\n", start, binary.file()->is_64_bit() ? 16 : 8,
                        function.name, page_.total_remark(function.name, function.total)));
      print(page_.lines(lines_of(function, instructions, binary), function.total,
                        [](std::size_t, std::size_t) { return std::string(kLeftOut); }));
    } catch (const Error& error) {
      omissions_.add(error, function.total);
    }
  }

  void finish() { omissions_.tell(image_ != nullptr); }

 private:
  // Outside any function, only samples say where instructions start. We show those, and a short
  // run that leads from one exactly to the next.
  std::vector<Instruction> instructions_of(const SampledFunction& function, Binary& binary) {
    const Symbol& symbol = *function.symbol;
    if (const auto mismatch = binary.check_placement(symbol)) {
      throw Error(*mismatch);
    }
    std::vector<Instruction> all;
    if (symbol.size != 0) all = annotator_.disassemble(binary, symbol.start, symbol.size, catalog_);
    for (const auto& sampled : function.by_address) {
      const std::uint64_t end = all.empty() ? 0 : all.back().address + all.back().size;
      if (sampled.first < end) continue;
      std::vector<Instruction> run;
      if (!all.empty() && sampled.first - end <= kLongestRunBetweenSamples) {
        run = annotator_.disassemble(binary, end, sampled.first + 1 - end, catalog_);
      }
      if (run.empty() || run.back().address != sampled.first) {
        run = annotator_.disassemble(binary, sampled.first, 1, catalog_);
      }
      all.insert(all.end(), run.begin(), run.end());
    }
    if (all.empty()) throw Error("cannot disassemble " + function.image->path);
    return all;
  }

  std::string headings(Binary& binary, std::uint64_t link_address) {
    std::string text;
    const ElfFile& file = *binary.file();
    const Image& image = binary.image();
    if (const Image* last = std::exchange(image_, &image); last == nullptr || *last != image) {
      text = page_.banner() + page_.line("") +
             page_.line(
                 fmt::format("{}:     file format {}", printable(image.path), bfd_format(file))) +
             page_.line("");
    }
    const ElfSection* section = file.code_section_at(link_address);
    if (std::exchange(section_, section) != section && section != nullptr) {
      text +=
          page_.line("") + page_.line("Disassembly of section " + printable(section->name) + ":");
    }
    return text + page_.line("");
  }

  std::vector<ListedLine> lines_of(const SampledFunction& function,
                                   const std::vector<Instruction>& instructions, Binary& binary) {
    const bool with_source = options_.source && binary.has_lines();
    if (options_.source && !with_source) omissions_.add(binary.why_no_lines(), function.total);
    std::vector<ListedLine> lines;
    std::vector<SourceFrame> previous;
    auto sampled = function.by_address.begin();
    std::uint64_t next = instructions.front().address;
    for (const Instruction& instruction : instructions) {
      if (instruction.address != next) lines.push_back({kLeftOut});
      next = instruction.address + instruction.size;
      ListedLine line{instruction_text(instruction, binary)};
      for (; sampled != function.by_address.end() && sampled->first < next; ++sampled) {
        line.samples += sampled->second;
      }
      std::vector<SourceFrame> frames;
      if (with_source) frames = binary.frames_at(instruction.address);
      if (!frames.empty() && frames[0].position.known()) {
        const SourceLine at = frames[0].position;
        const SourceFile& source = annotator_.source(at.file, binary.image());
        if (!line.samples.empty()) {
          omissions_.check_source(at.file, source, line.samples);
        }
        if (frames != previous) lines.push_back({.text = caption(frames, source), .caption = true});
      }
      previous = std::move(frames);
      lines.push_back(std::move(line));
    }
    return lines;
  }

  std::string instruction_text(const Instruction& instruction, Binary& binary) const {
    std::string text = fmt::format("{:>8x}:\t", binary.link_address(instruction.address));
    if (options_.show_bytes) {
      std::string bytes;
      for (const std::byte byte : binary.code(instruction.address, instruction.size)) {
        bytes += fmt::format("{:02x} ", static_cast<unsigned>(byte));
      }
      text += fmt::format("{:<21}\t", bytes);
    }
    return text + printable_code(instruction.text);
  }

  static std::string caption(const std::vector<SourceFrame>& frames, const SourceFile& source) {
    std::string text = printable_code(source.line(frames.front().position.line));
    text += (text.empty() ? "/* " : " /* ") + file_and_line(frames.front().position);
    if (frames.size() > 1) text += ", inlined at " + file_and_line(frames.back().position);
    return text + " */";
  }

  const Catalog& catalog_;
  const ListingOptions& options_;
  Annotator& annotator_;
  ListingPage page_;
  Omissions omissions_;
  const Image* image_ = nullptr;  // These two are what the last headings named.
  const ElfSection* section_ = nullptr;
};

}  // namespace

void list_assembly(const SampledCode& code, const ListingOptions& options, Annotator& annotator) {
  AssemblyLister lister(code, options, annotator);
  for (const SampledFunction* function : listing_order(code, options.threshold)) {
    lister.list(*function);
  }
  lister.finish();
}

}  // namespace oprof
