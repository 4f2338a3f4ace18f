#include "libop/store/chunk.h"

#include <zstd.h>

#include <span>

#include "libop/base/compressor.h"
#include "libop/base/error.h"

namespace oprof {
namespace {

constexpr std::uint64_t kLargestChunk = std::uint64_t{1} << 30;
// A shorter column does not earn back an entropy table of its own.
constexpr std::size_t kOwnBlockBytes = 200;

}  // namespace

std::string pack_chunk(const std::vector<ColumnWriter>& all_columns) {
  std::span columns(all_columns);
  while (!columns.empty() && columns.back().bytes().empty()) {
    columns = columns.first(columns.size() - 1);
  }
  if (columns.empty()) return {};
  ColumnWriter sizes;
  sizes.number(columns.size());
  std::size_t total = 0;
  for (const ColumnWriter& column : columns) {
    sizes.number(column.bytes().size());
    total += column.bytes().size();
  }
  total += sizes.bytes().size();
  if (total > kLargestChunk) throw Error("too many samples for one commit");

  // Columns of numbers have few repeats to search for: the gain is in coding their bytes.
  const Compressor context = make_compressor(1, Checksum::kWith);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), total);
  std::string packed(ZSTD_compressBound(total) + 16 * columns.size(), '\0');
  ZSTD_outBuffer out{packed.data(), packed.size(), 0};
  const auto feed = [&](std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    const std::size_t left = ZSTD_compressStream2(context.get(), &out, &in, directive);
    if (ZSTD_isError(left) || in.pos != in.size || (directive == ZSTD_e_end && left != 0)) {
      throw Error(std::string("cannot compress samples: ") + ZSTD_getErrorName(left));
    }
  };
  feed(sizes.bytes(), ZSTD_e_continue);
  for (const ColumnWriter& column : columns) {
    const bool own_block = column.bytes().size() >= kOwnBlockBytes;
    if (own_block) feed({}, ZSTD_e_flush);
    feed(column.bytes(), own_block ? ZSTD_e_flush : ZSTD_e_continue);
  }
  feed({}, ZSTD_e_end);
  packed.resize(out.pos);
  return packed;
}

UnpackedChunk::UnpackedChunk(PackedChunk chunk, std::size_t column_count)
    : columns_(column_count, ColumnReader({})) {
  const Bytes packed = chunk.bytes;
  if (packed.empty()) return;
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kLargestChunk) throw BadChunk("a chunk has a bad header");
  bytes_.resize(size);
  const std::size_t result = ZSTD_decompress(bytes_.data(), size, packed.data(), packed.size());
  if (result != size) throw BadChunk(ZSTD_getErrorName(result));

  ByteReader reader(bytes_of(bytes_));
  const std::uint64_t stored =
      chunk.implied_columns != 0 ? chunk.implied_columns : reader.uleb128();
  if (stored > column_count) throw NewerChunk("it has columns that this one does not know");
  std::vector<std::uint64_t> sizes(stored);
  for (std::uint64_t& column_size : sizes) column_size = reader.uleb128();
  for (std::size_t at = 0; at < stored; ++at) columns_[at] = ColumnReader(reader.take(sizes[at]));
  if (!reader.ok() || !reader.at_end()) throw BadChunk("a chunk's columns do not add up");
}

}  // namespace oprof
