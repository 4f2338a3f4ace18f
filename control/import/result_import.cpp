#include "control/import/result_import.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "libop/archive/decompressor.h"
#include "libop/base/console.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"
#include "libop/present/numbers.h"

namespace oprof {
namespace {

constexpr std::size_t kLargestResult = std::size_t{1} << 31;

std::string content_of(const std::string& path) {
  const std::optional<Packing> packing = packing_of(path);
  if (size_of_file(open_for_reading(path).get()) > kLargestResult)
    throw Error("it is larger than " + format_size(kLargestResult));
  std::string content = read_file(path);
  if (!packing || packing == Packing::kPlainTar) return content;
  std::optional<std::string> plain = decompress(bytes_of(content),
                                                packing == Packing::kGzip   ? Compression::kZlib
                                                : packing == Packing::kZstd ? Compression::kZstd
                                                                            : Compression::kXz,
                                                kLargestResult);
  if (plain) return std::move(*plain);
  throw Error("it is cut off or damaged, or unpacks to more than " + format_size(kLargestResult),
              "copy it again");
}

std::string describe_totals(const Results& results) {
  std::vector<std::string> totals;
  for (const Event& event : results.catalog().events) {
    const std::uint64_t total = results.total(event.name);
    add_notice(totals,
               event.measure.is_level
                   ? event.name
                   : fmt::format("{} {}", event.name, format_weight(total, event.measure.unit)));
  }
  return join(totals, ", ");
}

}  // namespace

const ResultFormat* format_of_file(const std::string& path) {
  const std::optional<Packing> packing = packing_of(path);
  if (packing && packing != Packing::kPlainTar) return result_format_of(Decompressor(path).next());
  std::string buffer(1 << 17, '\0');
  return result_format_of(read_some(open_for_reading(path).get(), buffer, path));
}

SessionMerge::Added import_results(const ResultFile& file, const ResultFormat& format,
                                   SessionMerge& merge, std::string& totals) {
  struct stat status {};
  if (::stat(file.path.c_str(), &status) != 0) throw os_error("cannot read " + file.name);
  const SessionPaths made{fmt::format("{}/{}", merge.scratch(), random_hex(4))};
  make_directories(made.images());
  Results results({.written = modified_at(status),
                   .owner = status.st_uid,
                   .image_directory = made.images(),
                   .executable = file.executable,
                   .directory = parent_directory(absolute_path(file.path))});
  std::string id;
  try {
    const std::string content = content_of(file.path);
    id = xxh3_id(bytes_of(content));
    if (merge.holds_recording(id)) return {.some_known = true};
    format.read(content, results);
    if (results.counts().empty()) throw Error("it holds no counts");
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {} as {}: {}", file.name, format.name, error.what()),
                error.fix());
  }
  for (const std::string& notice : results.notices())
    note(fmt::format("{}: {}", file.name, notice));
  totals = describe_totals(results);
  // With a command, comparisons are of totals and not of rates.
  results.store(made.current(), {.host = {.boot_id = id, .cpu_model = "unknown"},
                                 .command = fmt::format("opimport {}", base_name(file.name)),
                                 .id = id});
  merge.limit_readers(readers_of(file.path));
  return merge.add(open_segments(made.current()), {made.images()}, /*made_here=*/true);
}

}  // namespace oprof
