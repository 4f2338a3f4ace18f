#include "control/import/input.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>
#include <list>

#include "control/import/perf_import.h"
#include "control/import/result_import.h"
#include "daemon/binaries/file_finder.h"
#include "libop/archive/decompressor.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/mapped_file.h"
#include "libop/image/content_id.h"
#include "libop/query/inputs.h"
#include "libop/query/read_options.h"

namespace oprof {
namespace {

struct Input {
  std::string path;  // Of a regular file or a directory.
  std::string name;  // For messages.
};

std::string first_bytes_of(const std::string& path) {
  std::string buffer(16, '\0');
  return std::string(read_some(open_for_reading(path).get(), buffer, path));
}

// A recording is read twice, so one that comes as a stream goes into a file first.
Input private_copy(const std::string& name, const SessionMerge& merge,
                   const std::function<std::string_view()>& next) {
  Input copy{fmt::format("{}/copy-{}", merge.scratch(), random_hex(4)), name};
  const UniqueFd file(::open(copy.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const std::string what = "a copy of " + name;
  if (!file) throw os_error("cannot write " + what);
  for (std::string_view data = next(); !data.empty(); data = next())
    write_all(file.get(), data, what);
  return copy;
}

Input save_stream(int stream, const std::string& name, const SessionMerge& merge) {
  if (::isatty(stream) != 0) {
    throw Error(name + " is a terminal",
                "pipe a recording in: perf record -o - ./app | opimport -");
  }
  // Ctrl-C is how perf at the other end is told to finish. Only a second one ends us.
  struct sigaction once {};
  struct sigaction usual {};
  once.sa_handler = [](int) {};
  once.sa_flags = SA_RESETHAND | SA_RESTART;
  ::sigaction(SIGINT, &once, &usual);
  std::string buffer(1 << 18, '\0');
  Input copy = private_copy(name, merge, [&] { return read_some(stream, buffer, name); });
  ::sigaction(SIGINT, &usual, nullptr);
  return copy;
}

// For a perf.data.gz and the like. The copy keeps the time, which says when it was recorded.
Input unpacked(const Input& input, const SessionMerge& merge) {
  Decompressor packed(input.path);
  Input copy = private_copy(input.name, merge, [&] { return packed.next(); });
  std::error_code ignored;
  std::filesystem::last_write_time(copy.path, std::filesystem::last_write_time(input.path, ignored),
                                   ignored);
  return copy;
}

Input as_file_or_directory(const std::string& path, const SessionMerge& merge) {
  Input input{path == "-" ? "/proc/self/fd/0" : path, input_name(path)};
  struct stat status {};
  const bool is_stream = ::stat(input.path.c_str(), &status) == 0 &&
                         (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
  // The standard input may be a file that only the shell could open.
  if (!is_stream && (path != "-" || open_regular_file(input.path))) return input;
  const UniqueFd stream(path == "-" ? ::dup(STDIN_FILENO)
                                    : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!stream) throw os_error("cannot read " + input.name);
  return save_stream(stream.get(), input.name, merge);
}

Imported import_profiles(const Specification& specification, const Input& input,
                         SessionMerge& merge) {
  // A session's directory is named here so that its daemon is asked for a dump.
  const Inputs sources(specification, {.directory = {input.path}});
  if (specification.archives.empty() && specification.sessions.empty()) ask_for_dump(input.path);
  Segments segments = sources.open(TimeRange::always());
  if (segments.empty()) {
    throw Error(input.name + " holds no samples",
                "name an archive, a session directory, one of its samples/NAME, or a perf.data");
  }
  merge.limit_readers(readers_of(input.path));
  if (is_directory(input.path)) {
    for (const SegmentFile& file : sources.files(TimeRange::always()))
      merge.limit_readers(readers_of(file.path));
  }
  return {merge.add(std::move(segments), sources.image_directories())};
}

void require_samples(const PerfFile& file, const PerfSurvey& survey) {
  if (survey.samples != 0) return;
  if (file.features().has_counts_only) {
    throw Error(file.name() + " comes from perf stat, and holds counts but no samples",
                "import the output of `perf record`");
  }
  if (file.features().has_processor_trace) {
    throw Error(file.name() + " holds a processor trace, and no samples",
                "make samples of it with `perf inject --itrace=i100us --strip`");
  }
  if (!survey.shortfall.damage.empty()) throw file.damaged(survey.shortfall.damage);
  if (survey.shortfall.malformed != 0) throw file.damaged("none of its samples can be decoded");
  throw Error(file.name() + " holds no samples", "record for longer, or an event that occurs");
}

Imported import_perf_data(const Input& input, const std::string& vmlinux, SessionMerge& merge) {
  std::list<MappedFile> mapped;
  const auto map = [&](const std::string& path) {
    merge.limit_readers(readers_of(path));
    const UniqueFd file = open_for_reading(path);
    return size_of_file(file.get()) == 0 ? Bytes() : mapped.emplace_back(file.get(), path).bytes();
  };
  const Bytes bytes = map(input.path);
  PerfFile file(bytes, input.name);
  for (int part = 0; file.features().has_parts; ++part) {
    const std::string path = fmt::format("{}.{}", input.path, part);
    if (part > 0 && !path_exists(path)) break;
    file.add_part(map(path));
  }
  const PerfSurvey survey =
      survey_perf_file(file, [&](const std::string& id) { return merge.holds_recording(id); });
  require_samples(file, survey);

  // Format 1 named every recording by its content.
  const std::string by_content = xxh3_id(bytes);
  const std::string& id =
      survey.id.empty() || merge.holds_recording(by_content) ? by_content : survey.id;
  if (merge.holds_recording(id)) {
    const std::uint64_t held = merge.samples_of_recording(id);
    if (held >= survey.samples || id == by_content)
      return {{.some_known = true}, survey.shortfall.damage};
    throw Error(
        fmt::format("the session already holds {} of the {} samples of {}, from a shorter copy; "
                    "they would be counted twice",
                    held, survey.samples, input.name),
        "import it into another --session-dir");
  }
  const SessionPaths replayed{fmt::format("{}/{}", merge.scratch(), id)};
  std::string damage = import_perf_file(
      file, survey, {replayed, id, wall_time_of(mapped.front().status().st_mtim), vmlinux});
  if (std::ranges::any_of(mapped, &MappedFile::has_changed)) {
    throw Error(input.name + " is being written", "wait until perf has ended");
  }
  return {merge.add(open_segments(replayed.current()), {replayed.images()}, /*made_here=*/true),
          std::move(damage)};
}

Imported import_directory(const Input& input, const std::string& vmlinux, SessionMerge& merge) {
  const std::string& path = input.path;
  // perf record --threads and --kcore
  if (const std::string data = path + "/data";
      open_regular_file(data) && PerfFile::has_magic(bytes_of(first_bytes_of(data)))) {
    return import_perf_data({data, input.name}, vmlinux, merge);
  }
  if (is_directory(session_in_archive(path).directory))
    return import_profiles({.archives = {path}}, input, merge);
  if (is_directory(SessionPaths{path}.samples())) return import_profiles({}, input, merge);
  return import_profiles({.sessions = {absolute_path(path)}}, input, merge);
}

}  // namespace

std::string input_name(const std::string& path) {
  return path == "-" ? "the standard input" : path;
}

Imported import_input(const std::string& path, const ImportHints& hints, SessionMerge& merge) {
  const std::string& vmlinux = hints.vmlinux;
  const Input input = as_file_or_directory(path, merge);
  if (is_directory(input.path)) return import_directory(input, vmlinux, merge);
  const std::string magic = first_bytes_of(input.path);
  if (PerfFile::has_magic(bytes_of(magic))) return import_perf_data(input, vmlinux, merge);
  const bool is_packed = packing_of(input.path).has_value();
  if (is_packed && PerfFile::has_magic(bytes_of(Decompressor(input.path).next()))) {
    return import_perf_data(unpacked(input, merge), vmlinux, merge);
  }
  if (magic.starts_with("DAE\n")) {
    throw Error(input.name + " is one of OProfile's sample files, which oprof does not read",
                "report on it with OProfile itself, or record again; oprof's own sessions and "
                "archives are read on any architecture without conversion");
  }
  if (magic.starts_with("SQLite format")) {
    throw Error(input.name + " is a database, perhaps one segment of a profile",
                "name the profile's directory, " + parent_directory(path));
  }
  if (const ResultFormat* format = format_of_file(input.path)) {
    Imported imported;
    imported.added =
        import_results({input.path, input.name, hints.executable}, *format, merge, imported.totals);
    return imported;
  }
  if (is_packed) return import_profiles({.archives = {input.path}}, input, merge);
  if (magic.starts_with("\xff\xfe") || magic.starts_with("\xfe\xff"))
    throw Error(input.name + " is UTF-16 text", "save it as UTF-8");
  throw Error(
      input.name +
          (magic.empty()
               ? " is empty"
               : " is neither an archive nor a perf.data, nor a result that opimport knows"),
      "name an archive, a session directory, folded stacks, a gmon.out, or the output of `perf "
      "record`, "
      "callgrind, cachegrind, massif, `gcov --json-format`, lcov or pprof");
}

}  // namespace oprof
