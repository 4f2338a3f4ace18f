#include <elf.h>
#include <fmt/format.h>

#include "annotate/call_sites.h"
#include "annotate/kernel_files.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/present/header.h"
#include "libop/present/threshold.h"
#include "report/gprof/gmon.h"

namespace oprof {
namespace {

struct GprofOptions {
  std::string output = "gmon.out";
  std::string symbol_table;
  double threshold = 0;
  ReadOptions read;
};

// gprof reads names from the binary that it is given, and cannot tell if that is the wrong one.
void advise(const Profile& profile, const GmonTarget& target, Binary& binary) {
  const Image& image = binary.image();
  ImageFinder originals({});
  if (image.kind == ImageKind::kFile && profile.archive_roots.empty() &&
      originals.binary(image).file() == nullptr) {
    warn(binary.file() == nullptr
             ? binary.why_no_file().describe()
             : fmt::format("{} is no longer the version that ran; give gprof {}", image.path,
                           binary.file()->name()));
  }
  if (binary.file() != nullptr && binary.file()->section_of_type(SHT_SYMTAB) == nullptr) {
    warn(image.path +
         " is stripped, and gprof needs symbols; add --symbol-table=FILE, and run gprof -S FILE");
  } else if (const double unknown = percent_unknown_to_gprof(profile, target); unknown >= 1) {
    warn(
        fmt::format("gprof will charge {:.1f}% of the samples, in code such as NAME.cold and PLT "
                    "stubs, to other functions; add --symbol-table=FILE, and run gprof -S FILE",
                    unknown));
  }
}

void write_gmon(const Specification& specification, const GprofOptions& options) {
  const Query query(specification, options.read);
  const Profile profile = load_by_call_site(query, specification, {.stacks = true}, false);
  ImageFinder finder({profile.image_directories, options.read.image_paths, options.read.root});
  const GmonTarget target = choose_gmon_target(profile, specification, finder);
  AtomicFile gmon(options.output);
  gmon.write(gmon_file(profile, target, options.threshold));
  if (options.symbol_table.empty()) {
    advise(profile, target, finder.binary(profile.images[target.image]));
  } else {
    write_file(options.symbol_table, gmon_symbol_table(profile, target));
  }
  gmon.commit();
  if (const auto warning = few_samples_warning(profile, scales_of(profile))) warn(*warning);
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
    write_gmon(specification, options);
  }
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("opgprof", [&] { return oprof::opgprof(argc, argv); });
}
