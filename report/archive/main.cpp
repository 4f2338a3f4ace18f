#include <fmt/format.h>
#include <unistd.h>

#include "libop/archive/archive_file.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/archive/contents.h"
#include "report/archive/destination.h"

namespace oprof {
namespace {

struct ArchiveOptions {
  ReadOptions read;
  std::string output;
  bool own_code_only = false;
  bool list_files = false;
  bool sources = false;
};

void carry(const CarriedFile& file, const std::string& root) {
  const std::string copy = root + file.places.front();
  if (!path_exists(copy)) copy_file(file.path, copy);
  for (const std::string& place : std::span(file.places).subspan(1)) {
    try {
      make_directories(parent_directory(root + place));
      std::ignore = ::link(copy.c_str(), (root + place).c_str());
    } catch (const Error&) {
      continue;  // One image's path runs through another's.
    }
  }
}

void write_archive(const Query& query, const ArchiveOptions& options) {
  const Profile chosen = query.load({});  // An empty result is refused before anything is made.
  Destination destination(options.output);
  query.copy_to(session_in_archive(destination.root()));

  // The files are those of the copy, since the daemon may have added samples in between.
  Profile copied =
      Query({.archives = {destination.root()}}, {.quiet = true}).load({.stacks = true});
  copied.image_directories = chosen.image_directories;
  copied.archive_roots = chosen.archive_roots;
  const ArchiveContents contents = find_contents(copied, options.read, options.sources);
  for (const std::string& warning : contents.warnings) warn(warning);
  Progress progress("Copying binaries");
  for (std::size_t i = 0; i < contents.files.size(); ++i) {
    progress.update(i, contents.files.size());
    carry(contents.files[i], destination.root());
  }
  destination.commit();
  if (::isatty(STDERR_FILENO) == 1) note("Read it with: opreport archive:" + options.output);
}

void list_files(const Query& query, const ArchiveOptions& options) {
  const Profile profile = query.load({.stacks = true});
  for (const CarriedFile& file : find_contents(profile, options.read, options.sources).files) {
    const bool kept_copy =
        file.places.size() > 1 && base_name(file.path) == base_name(file.places[0]);
    fmt::print("{}\n", printable(kept_copy ? file.places[1] : file.path));
  }
}

int run(int argc, const char* const* argv) {
  ArchiveOptions options;
  CommandLine command_line(
      {.name = "oparchive",
       .operands = "-o OUTPUT [SPECIFICATION...]",
       .summary = "Packs samples with their binaries and debug files, to be read anywhere.\n\n" +
                  specification_help(),
       .examples = "oparchive -o slow.tar.zst --sources ./app\n"
                   "oparchive --history -o night since:03:05 until:03:15\n"
                   "opreport -l archive:slow.tar.zst"});
  command_line.option("output-directory", 'o', "OUTPUT",
                      "a directory, or one file if the name ends in .tar.zst", options.output);
  command_line.flag("sources", 0, "add the source files of the sampled code", options.sources);
  command_line.flag("exclude-dependent", 'x', "only each program's own code",
                    options.own_code_only);
  command_line.flag("list-files", 'l', "print the files that it would carry, and write nothing",
                    options.list_files);
  add_read_options(command_line, options.read);
  const auto words = command_line.parse(argc, argv);
  if (!words) return 0;
  if (options.output.empty() && !options.list_files) {
    throw Error("no output is named", "add -o DIRECTORY, or -o NAME.tar.zst");
  }
  Specification specification = parse_specification(*words);
  specification.own_code_only = options.own_code_only;
  const Query query(specification, options.read);
  options.list_files ? list_files(query, options) : write_archive(query, options);
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("oparchive", [&] { return oprof::run(argc, argv); });
}
