#include <fmt/format.h>
#include <zstd.h>

#include <filesystem>
#include <numeric>
#include <tuple>

#include "libop/archive/archive_file.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/query/specification.h"
#include "libop/store/catalog_codec.h"
#include "libop/store/chunk.h"
#include "libop/store/row_codec.h"
#include "libop/store/schema.h"
#include "libop/store/segment_reader.h"
#include "libop/store/slice_codec.h"
#include "tests/fuzz/targets.h"

namespace oprof::fuzz {
namespace {

// Few mutations would get past zstd, so inputs are compressed only here.
std::string compressed(Bytes plain) {
  if (plain.empty()) return {};
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  return packed;
}

// Nor would they get past the checksum of a tar header.
std::string with_right_checksums(std::string tar) {
  constexpr std::size_t kBlock = 512, kChecksumAt = 148, kChecksumSize = 8, kMagicAt = 257;
  for (std::size_t at = 0; at + kBlock <= tar.size(); at += kBlock) {
    if (tar.compare(at + kMagicAt, 5, "ustar") != 0) continue;
    tar.replace(at + kChecksumAt, kChecksumSize, kChecksumSize, ' ');
    const auto* header = reinterpret_cast<const unsigned char*>(tar.data() + at);
    tar.replace(at + kChecksumAt, kChecksumSize,
                fmt::format("{:07o} ", std::accumulate(header, header + kBlock, 0U)));
  }
  return tar;
}

std::string stored_as(const std::string& name, std::string_view content) {
  static const TemporaryDirectory directory;
  std::string path = directory.path() + "/" + name;
  write_file(path, content);
  return path;
}

}  // namespace

void segment(Bytes input) {
  const SegmentReader reader({.path = stored_as("input.db", text_of(input))});
  const Catalog catalog = reader.catalog(true);
  Slice slice;
  reader.read_summary(catalog, slice);
  for (const SliceEntry& entry : reader.slices()) {
    reader.read_counts(entry, catalog, true, slice);
    std::ignore = reader.processes(entry);
  }
}

void stored_chunk(Bytes input) {
  ByteReader in(input);
  const std::string first = compressed(in.take(in.uleb128()));
  const std::string second = compressed(in.take(in.remaining()));

  constexpr std::size_t kRows = 20;
  Catalog catalog;
  catalog.events.resize(kRows);
  catalog.images.resize(kRows);
  catalog.locations.resize(kRows);
  catalog.stacks.resize(kRows);
  Slice slice{.range = {kSecond, 2 * kSecond}};

  bool accepted = false;
  const auto attempt = [&](const auto& unpack) {
    try {
      unpack();
      accepted = true;
    } catch (const BadChunk&) {
      // It may be a chunk of the next kind.
    }
  };
  attempt([&] { unpack_names(bytes_of(first), catalog); });
  attempt([&] { unpack_stacks(bytes_of(first), catalog); });
  catalog.strings.resize(kRows);
  attempt([&] { unpack_counts(bytes_of(first), {}, catalog, slice); });
  attempt([&] { unpack_counts(bytes_of(second), bytes_of(first), catalog, slice); });
  attempt([&] { unpack_facts(bytes_of(first), slice); });
  attempt([&] { unpack_processes(bytes_of(first)); });
  attempt([&] { unpack_row<SegmentHeader>(bytes_of(first), header_fields); });
  attempt([&] { unpack_row<SegmentExtent>(bytes_of(first), extent_fields); });
  attempt([&] { unpack_row<SliceEntry>(bytes_of(first), outline_fields); });
  attempt([&] { unpack_changes(bytes_of(first), catalog.events, event_fields); });
  attempt([&] { unpack_changes(bytes_of(first), catalog.images, image_fields); });
  if (!accepted) throw Error("it is no kind of chunk");
}

void archive(Bytes input) {
  const std::string tar = with_right_checksums(std::string(text_of(input)));
  const OpenArchive opened(stored_as("input.tar.zst", compressed(bytes_of(tar))));
  // A link or a device would let a report read outside the archive.
  for (const auto& entry : std::filesystem::recursive_directory_iterator(opened.root())) {
    require(!entry.is_symlink() && (entry.is_regular_file() || entry.is_directory()));
  }
}

void specification(Bytes input) {
  constexpr WallTime kNow = 1'800'000'000 * kSecond;
  const std::vector<std::string_view> lines = split(text_of(input), '\n');
  const std::vector<std::string> words(lines.begin(), lines.end());
  if (!parse_comparison(words, kNow)) parse_specification(words, kNow);
}

}  // namespace oprof::fuzz
