#include "report/opannotate/options.h"

#include <unistd.h>

#include <algorithm>

#include "annotate/kernel_files.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/present/numbers.h"

namespace oprof {
namespace {

CommandLine::Handler append_to(std::vector<std::string>& list) {
  return [&list](const std::string& items) {
    for (std::string& item : split_list(items)) list.push_back(std::move(item));
  };
}

void set_merge(ListingOptions& options, const std::string& list) {
  for (const std::string& axis : split_list(list)) {
    if (axis != "cpu" && axis != "tid" && axis != "tgid" && axis != "unitmask" && axis != "all") {
      throw Error("cannot merge \"" + axis + "\"", "use cpu, tid, tgid, unitmask or all");
    }
    options.merge_cpus |= axis == "cpu" || axis == "all";
    options.merge_processes |= axis == "tgid" || axis == "all";
    options.merge_threads |= axis == "tid" || options.merge_processes;
  }
}

// We run no objdump, but those of its flags that change an instruction's text still work.
void set_objdump_flags(ListingOptions& options, const std::string& flags) {
  bool after_letter = false;
  for (std::string_view word : split_words(flags)) {
    constexpr std::string_view kLongForm = "--disassembler-options=";
    if (word == "-M") {
      after_letter = true;
    } else if (std::exchange(after_letter, false)) {
      options.disassembler_options.emplace_back(word);
    } else if (word.starts_with("-M") || word.starts_with(kLongForm)) {
      options.disassembler_options.emplace_back(word.substr(word[1] == 'M' ? 2 : kLongForm.size()));
    } else if (word == "--show-raw-insn" || word == "--no-show-raw-insn") {
      options.show_bytes = word == "--show-raw-insn";
    } else if (word == "-S" || word == "--source" || word == "-l" || word == "--line-numbers") {
      options.source = true;
    } else if (word != "-C" && word != "--demangle" && word != "-w" && word != "--wide") {
      throw Error("--objdump-params does not take " + std::string(word),
                  "use -M OPTIONS, --show-raw-insn, -S or -l");
    }
  }
}

void add_content_options(CommandLine& line, ListingOptions& options, bool& own_code_only) {
  line.heading("What to show");
  line.flag("source", 's', "annotate source files", options.source);
  line.flag("assembly", 'a', "annotate instructions; with -s, among their source lines",
            options.assembly);
  line.flag("call-sites", 0, "credit libraries' and the kernel's samples to the program's calls",
            options.call_sites);
  line.flag("own-code", 0, "credit libraries, also inlined, to the program's own source",
            options.own_code);
  line.option("context", 'C', "N", "only the hot lines, and N on either side",
              [&](const std::string& text) {
                const std::optional<std::uint64_t> lines = parse_unsigned(text);
                if (!lines) throw Error("bad --context \"" + text + "\"", "give a number of lines");
                options.context = std::min<std::uint64_t>(*lines, 1 << 30);
              });
  line.option("threshold", 't', "PERCENT", "leave out colder files, or with -a colder functions",
              [&](const std::string& text) { options.threshold = parse_threshold(text); });
  line.option("include-symbols", 'i', "NAMES", "only these functions",
              append_to(options.included_symbols));
  line.option("exclude-symbols", 'e', "NAMES", "all but these functions",
              append_to(options.excluded_symbols));
  line.option("include-file", 0, "GLOBS", "only these source files",
              append_to(options.included_files));
  line.option("exclude-file", 0, "GLOBS", "all but these source files",
              append_to(options.excluded_files));
  line.flag("exclude-dependent", 'x', "only the program's own code", own_code_only);
  line.option("merge", 'm', "AXES", "sum the columns of cpu, tid, tgid, unitmask or all",
              [&](const std::string& list) { set_merge(options, list); });
}

void add_format_options(CommandLine& line, ListingOptions& options, std::string& colour,
                        bool& objdump_flags) {
  line.heading("How to show it");
  line.option("output-dir", 'o', "DIR", "write each source file to DIR/ITS/FULL/PATH",
              options.output_dir);
  line.option("syntax", 0, "att|intel", "the syntax of x86 instructions",
              [&](const std::string& syntax) {
                if (syntax != "att" && syntax != "intel") {
                  throw Error("unknown --syntax \"" + syntax + "\"", "use att or intel");
                }
                options.disassembler_options.push_back(syntax);
              });
  line.option("objdump-params", 0, "FLAGS", "objdump's -M and --show-raw-insn",
              [&](const std::string& flags) {
                objdump_flags = true;
                set_objdump_flags(options, flags);
              });
  line.option("demangle", 'D', "STYLE", "none, normal or smart",
              [&](const std::string& style) { options.demangling = parse_demangling(style); });
  line.option("color", 0, "WHEN", "colour the hot lines: auto, always or never", colour);
}

void check_combination(const ListingOptions& options, bool objdump_flags) {
  if (!options.source && !options.assembly) {
    throw Error("nothing to annotate", "give --source, --assembly or both");
  }
  if (options.assembly && !options.output_dir.empty()) {
    throw Error("--output-dir is for source files", "with --assembly, redirect the output");
  }
  if (options.assembly && !(options.included_files.empty() && options.excluded_files.empty())) {
    throw Error("--include-file and --exclude-file are for source files",
                "with --assembly, use --include-symbols and --exclude-symbols");
  }
  if (objdump_flags && !options.assembly) {
    throw Error("--objdump-params is for instructions", "add --assembly");
  }
  if (!options.base_dirs.empty() && options.search_dirs.empty()) {
    throw Error("--base-dirs only shortens the paths that --search-dirs looks for",
                "add --search-dirs=DIR");
  }
  for (const std::string& directory : options.search_dirs) {
    if (!is_directory(directory)) warn("--search-dirs: " + directory + " is not a directory");
  }
}

}  // namespace

std::optional<ListingOptions> parse_listing_options(int argc, const char* const* argv) {
  CommandLine line(
      {.name = "opannotate",
       .operands = "[PROFILE SPECIFICATION]",
       .summary = "Shows the source lines and the instructions where samples fell.\n\n" +
                  specification_help(),
       .examples = "opannotate --source ./app\n"
                   "opannotate --source --context=3 ./app\n"
                   "opannotate --source --assembly -i parse_row ./app\n"
                   "opannotate --assembly --syntax=intel --threshold=5\n"
                   "opannotate --source --output-dir=annotated ./app"});
  ListingOptions options;
  bool own_code_only = false;
  bool objdump_flags = false;
  std::string colour = "auto";
  add_content_options(line, options, own_code_only);
  add_format_options(line, options, colour, objdump_flags);
  line.heading("Where to read");
  line.option("search-dirs", 'd', "DIRS", "look for source files here",
              append_to(options.search_dirs));
  line.option("base-dirs", 'b', "DIRS", "take these prefixes off their paths first",
              append_to(options.base_dirs));
  add_vmlinux_option(line, options.read);
  add_read_options(line, options.read);
  add_fleet_options(line, options.read);

  const std::optional<std::vector<std::string>> operands = line.parse(argc, argv);
  if (!operands) return std::nullopt;
  check_combination(options, objdump_flags);
  if (colour != "auto" && colour != "always" && colour != "never") {
    throw Error("unknown --color \"" + colour + "\"", "use auto, always or never");
  }
  options.colour = colour == "always" ||
                   (colour == "auto" && options.output_dir.empty() && wants_colour(STDOUT_FILENO));
  options.specification = parse_specification(*operands);
  options.specification.own_code_only = own_code_only;
  use_kernel_operands(options.specification, options.read);
  options.command_line = "opannotate ";
  for (int at = 1; at < argc; ++at) options.command_line.append(argv[at]).append(" ");
  return options;
}

}  // namespace oprof
