#include <fmt/format.h>
#include <unistd.h>

#include "libop/archive/archive_file.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/present/damage.h"
#include "libop/query/trace_reader.h"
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
  if (!path_exists(copy)) copy_file(file.part.open().get(), file.part.path, copy);
  for (const std::string& place : std::span(file.places).subspan(1)) {
    try {
      make_directories(parent_directory(root + place));
      std::ignore = ::link(copy.c_str(), (root + place).c_str());
    } catch (const Error&) {
      continue;  // One image's path runs through another's.
    }
  }
}

void carry_sources(const std::vector<CarriedSource>& sources, const std::string& root) {
  std::string edited;
  for (const auto& [place, file] : sources) {
    make_directories(parent_directory(root + place));
    write_file(root + place, file->text, mode_for(file->readers, 0644));
    if (!file->doubt.empty()) edited += printable(place) + "\n";
    note("Source file: " + place);
  }
  if (!edited.empty()) write_file(edited_sources_in(root), edited, 0644);
}

// The new archive would hold only what was selected, and the rest would be gone.
void refuse_own_input(const SessionSource& source, const Specification& specification,
                      const std::string& output) {
  const std::optional<std::string> target = real_path(output);
  std::vector<std::string> inputs = specification.archives;
  inputs.push_back(source.session_directory());
  for (const std::string& input : inputs) {
    if (target && (real_path(input).value_or("") + "/").starts_with(*target + "/")) {
      throw Error(output + " holds the samples that are being read", "name another output");
    }
  }
}

int write_archive(const SessionSource& source, const ArchiveOptions& options) {
  // An empty result is refused before anything is made. A brief trace may have no counts.
  const bool traced = !source.open_trace().names().tasks.empty();
  const Profile chosen = source.load({.processes = traced, .may_lack_counts = traced});
  Destination destination(options.output);
  const std::vector<Damage> damage = source.copy_to(session_in_archive(destination.root()));

  // The files are those of the copy, since the daemon may have added samples in between.
  const SessionSource copy({.archives = {destination.root()}}, {.own_archive = true});
  Profile copied = copy.load({.stacks = true, .processes = traced, .may_lack_counts = traced});
  const TraceReader trace = copy.open_trace();
  for (const Image& image : trace.names().images) {
    if (std::ranges::count(copied.images, image) == 0) copied.images.push_back(image);
  }
  Annotator annotator(AnnotatorOptions::of(chosen, options.read));
  const ArchiveContents contents = find_contents(copied, annotator, options.sources);
  carry_sources(contents.sources, destination.root());
  Progress progress("Copying binaries");
  for (std::size_t i = 0; i < contents.files.size(); ++i) {
    progress.update(i, contents.files.size());
    carry(contents.files[i], destination.root());
  }
  destination.commit(chosen.readers);
  if (::isatty(STDERR_FILENO) == 1 && !is_stream(options.output)) {
    note("Read it with: opreport archive:" + options.output);
  }
  return report_damage(damage);
}

int list_files(const SessionSource& source, const ArchiveOptions& options) {
  const Profile profile = source.load({.stacks = true});
  Annotator annotator(AnnotatorOptions::of(profile, options.read));
  const ArchiveContents contents = find_contents(profile, annotator, options.sources);
  for (const CarriedFile& file : contents.files) {
    const bool kept_copy =
        file.places.size() > 1 &&
        (file.part.unpacked || base_name(file.part.path) == base_name(file.places[0]));
    fmt::print("{}\n", printable(kept_copy ? file.places[1] : file.part.path));
  }
  for (const CarriedSource& carried : contents.sources) {
    fmt::print("{}\n", printable(carried.file->found_at));
  }
  return report_damage(profile.damage);
}

int run(int argc, const char* const* argv) {
  ArchiveOptions options;
  CommandLine command_line(
      {.name = "oparchive",
       .operands = "-o PATH [SPECIFICATION...]",
       .summary = "Packs samples with their binaries and debug files, to be read anywhere.\n\n" +
                  specification_help(),
       .examples = "oparchive -o slow.tar.zst --sources ./app\n"
                   "oparchive --history -o night since:03:05 until:03:15\n"
                   "opreport -l archive:slow.tar.zst"});
  command_line.option("output-directory", 'o', "PATH",
                      "a directory, or a .tar.zst, .tar.gz, .tar.xz or .tar file", options.output);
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
  const SessionSource source = open_profiles(specification, options.read);
  if (options.list_files) return list_files(source, options);
  refuse_own_input(source, specification, options.output);
  return write_archive(source, options);
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("oparchive", [&] { return oprof::run(argc, argv); });
}
