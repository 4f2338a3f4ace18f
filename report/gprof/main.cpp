#include <elf.h>
#include <fmt/format.h>

#include "annotate/call_sites.h"
#include "annotate/kernel_files.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/output_file.h"
#include "libop/present/damage.h"
#include "libop/present/header.h"
#include "libop/present/numbers.h"
#include "report/gprof/gmon.h"

namespace oprof {
namespace {

struct GprofOptions {
  std::string output = "gmon.out";
  std::string symbol_table;
  double threshold = 0;
  ReadOptions read;
};

// A stripped binary's debug file has the table that its unstripped build would have.
std::optional<GprofSymbols> symbols_for_gprof(Binary& binary) {
  const auto has_table = [](const ElfFile* file) {
    return file != nullptr && file->section_of_type(SHT_SYMTAB) != nullptr;
  };
  if (has_table(binary.file())) return GprofSymbols(*binary.file());
  if (has_table(binary.debug_file())) return GprofSymbols(*binary.debug_file());
  return std::nullopt;
}

// For a binary that is no longer at its path.
std::string what_to_give_gprof(Binary& binary) {
  const ElfFile* file = binary.file();
  if (file == nullptr) return binary.why_no_file().describe();
  const std::string cause = binary.image().path + " is no longer the version that ran; ";
  if (!binary.is_packed_copy()) return cause + "give gprof " + file->name();
  if (file->present().empty()) return cause + "give gprof the output of: zstdcat " + file->name();
  return cause + "add --symbol-table=FILE, and run gprof -S FILE";
}

// gprof reads names from the binary that it is given, and cannot tell if that is the wrong one.
void advise(const Profile& profile, const GmonTarget& target, Binary& binary) {
  const Image& image = binary.image();
  ImageFinder originals({});
  if (image.kind == ImageKind::kFile && profile.archive_roots.empty() &&
      originals.binary(image).file() == nullptr) {
    warn(what_to_give_gprof(binary));
  }
  if (binary.file() != nullptr && binary.file()->section_of_type(SHT_SYMTAB) == nullptr) {
    warn(image.path +
         " is stripped, and gprof needs symbols; add --symbol-table=FILE, and run gprof -S FILE");
  }
  if (const auto warning = unnamed_code_warning(profile, target)) warn(*warning);
}

int write_gmon(const Specification& specification, const GprofOptions& options) {
  if (!options.symbol_table.empty() &&
      absolute_path(options.symbol_table) == absolute_path(options.output)) {
    throw Error("--symbol-table names the output file, " + options.output, "name another file");
  }
  OutputFile gmon(options.output);
  std::optional<OutputFile> table;
  if (!options.symbol_table.empty()) table.emplace(options.symbol_table);
  const SessionSource source = open_profiles(specification, options.read);
  const Profile profile = load_by_call_site(source, specification, {.stacks = true}, false);
  ImageFinder finder({profile.image_directories, options.read.image_paths, options.read.root});
  GmonTarget target = choose_gmon_target(profile, specification, finder);
  Binary& binary = finder.binary(profile.images[target.image]);
  if (!table) target.symbols = symbols_for_gprof(binary);
  gmon.write(gmon_file(profile, target, options.threshold));
  if (table) {
    table->write(gmon_symbol_table(profile, target));
    table->commit(profile.readers);
  } else {
    advise(profile, target, binary);
  }
  gmon.commit(profile.readers);
  if (const auto warning = few_samples_warning(profile, scales_of(profile))) warn(*warning);
  for (const Loss& loss : profile.losses) warn(describe(loss));
  return report_damage(profile.damage);
}

int opgprof(int argc, char** argv) {
  CommandLine line(
      {.name = "opgprof",
       .operands = "[PROFILE SPECIFICATION]",
       .summary = "Writes one binary's samples and calls as a gmon.out, for gprof.\n\n" +
                  specification_help(),
       .examples = "opgprof ./app && gprof ./app gmon.out\n"
                   "opgprof -o libz.gmon lib-image:'*libz.so*'\n"
                   "opgprof -S names ./app && gprof -S names ./app gmon.out\n"
                   "opgprof ./vmlinux && gprof ./vmlinux gmon.out"});
  GprofOptions options;
  line.option("output-filename", 'o', "FILE", "where to write; the default is gmon.out",
              options.output);
  line.option("symbol-table", 'S', "FILE", "also write our names, for gprof -S FILE",
              options.symbol_table);
  line.option("threshold", 't', "PERCENT", "leave out colder functions",
              [&](const std::string& text) { options.threshold = parse_threshold(text); });
  add_vmlinux_option(line, options.read);
  add_read_options(line, options.read);
  if (const auto operands = line.parse(argc, argv)) {
    const Specification specification = parse_specification(*operands);
    use_kernel_operands(specification, options.read);
    return write_gmon(specification, options);
  }
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("opgprof", [&] { return oprof::opgprof(argc, argv); });
}
