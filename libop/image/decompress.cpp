#include "libop/image/decompress.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <memory>

namespace oprof {
namespace {

struct Unpacked {
  std::size_t bytes = 0;
  bool finished = false;
  bool failed = false;
};

// Calls step(room, size) with more and more room, until the stream ends.
template <typename Step>
std::optional<std::string> unpack_all(std::size_t packed_size, std::size_t limit, Step step) {
  std::string out;
  for (std::size_t used = 0; used <= limit;) {
    if (used == out.size()) {
      out.resize(std::min(limit + 1, std::max(2 * used, 4 * packed_size + 4096)));
    }
    const Unpacked got = step(out.data() + used, std::min<std::size_t>(out.size() - used, INT_MAX));
    used += got.bytes;
    if (got.finished && used <= limit) {
      out.resize(used);
      return out;
    }
    if (got.failed || got.bytes == 0) break;
  }
  return std::nullopt;
}

std::optional<std::string> unpack_zlib(Bytes packed, std::size_t limit) {
  constexpr int kEitherHeader = 32;
  z_stream stream{};
  if (packed.size() > UINT_MAX || inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) {
    return std::nullopt;
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(packed.data()));
  stream.avail_in = packed.size();
  return unpack_all(packed.size(), limit, [&](char* room, std::size_t size) {
    stream.next_out = reinterpret_cast<Bytef*>(room);
    stream.avail_out = size;
    const int status = inflate(&stream, Z_NO_FLUSH);
    return Unpacked{size - stream.avail_out, status == Z_STREAM_END, status != Z_OK};
  });
}

std::optional<std::string> unpack_zstd(Bytes packed, std::size_t limit) {
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> stream(ZSTD_createDCtx(),
                                                                       ZSTD_freeDCtx);
  if (!stream) return std::nullopt;
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  return unpack_all(packed.size(), limit, [&](char* room, std::size_t size) {
    ZSTD_outBuffer out{room, size, 0};
    const std::size_t status = ZSTD_decompressStream(stream.get(), &out, &in);
    return Unpacked{out.pos, status == 0 && in.pos == in.size, ZSTD_isError(status) != 0};
  });
}

std::optional<std::string> unpack_xz(Bytes packed, std::size_t limit) {
  constexpr std::uint64_t kDecoderMemory = 128 << 20;
  lzma_stream stream{};
  if (lzma_stream_decoder(&stream, kDecoderMemory, 0) != LZMA_OK) return std::nullopt;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> guard(&stream, lzma_end);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  return unpack_all(packed.size(), limit, [&](char* room, std::size_t size) {
    stream.next_out = reinterpret_cast<std::uint8_t*>(room);
    stream.avail_out = size;
    const lzma_ret status = lzma_code(&stream, LZMA_FINISH);
    return Unpacked{size - stream.avail_out, status == LZMA_STREAM_END, status != LZMA_OK};
  });
}

}  // namespace

std::optional<std::string> decompress(Bytes packed, Compression format, std::size_t limit) {
  if (format == Compression::kZlib) return unpack_zlib(packed, limit);
  return format == Compression::kZstd ? unpack_zstd(packed, limit) : unpack_xz(packed, limit);
}

}  // namespace oprof
