#include "libop/base/decompress.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <memory>

namespace oprof {
namespace {

StreamDecoder zstd_decoder() {
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return [context](std::string_view in, std::span<char> out) {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context.get(), &to, &from);
    return DecodeStep{from.pos, to.pos, status == 0, ZSTD_isError(status) != 0};
  };
}

StreamDecoder zlib_decoder() {
  constexpr int kEitherHeader = 32;
  const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* done) {
    inflateEnd(done);
    delete done;
  });
  if (inflateInit2(stream.get(), MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  return [stream](std::string_view in, std::span<char> out) {
    stream->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
    stream->avail_in = in.size();
    stream->next_out = reinterpret_cast<Bytef*>(out.data());
    stream->avail_out = out.size();
    const int status = inflate(stream.get(), Z_NO_FLUSH);
    const DecodeStep step{in.size() - stream->avail_in, out.size() - stream->avail_out,
                          status == Z_STREAM_END,
                          status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR};
    if (step.ended) inflateReset(stream.get());
    return step;
  };
}

StreamDecoder xz_decoder() {
  constexpr std::uint64_t kMostMemory = 256 << 20;
  const std::shared_ptr<lzma_stream> stream(new lzma_stream{}, [](lzma_stream* done) {
    lzma_end(done);
    delete done;
  });
  if (lzma_stream_decoder(stream.get(), kMostMemory, LZMA_CONCATENATED) != LZMA_OK) {
    throw std::bad_alloc();
  }
  return [stream](std::string_view in, std::span<char> out) {
    stream->next_in = reinterpret_cast<const std::uint8_t*>(in.data());
    stream->avail_in = in.size();
    stream->next_out = reinterpret_cast<std::uint8_t*>(out.data());
    stream->avail_out = out.size();
    const lzma_ret status = lzma_code(stream.get(), in.empty() ? LZMA_FINISH : LZMA_RUN);
    return DecodeStep{in.size() - stream->avail_in, out.size() - stream->avail_out,
                      status == LZMA_STREAM_END,
                      status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR};
  };
}

}  // namespace

StreamDecoder stream_decoder(Compression format) {
  if (format == Compression::kZlib) return zlib_decoder();
  return format == Compression::kZstd ? zstd_decoder() : xz_decoder();
}

std::optional<std::string> decompress(Bytes packed, Compression format, std::size_t limit) {
  const StreamDecoder decode = stream_decoder(format);
  std::string_view in = text_of(packed);
  std::string out;
  for (std::size_t used = 0; used <= limit;) {
    if (used == out.size()) {
      out.resize(std::min(limit + 1, std::max(2 * used, 4 * packed.size() + 4096)));
    }
    const DecodeStep step =
        decode(in.substr(0, INT_MAX),
               {out.data() + used, std::min<std::size_t>(out.size() - used, INT_MAX)});
    in.remove_prefix(step.read);
    used += step.written;
    // zlib's data may have padding after it.
    if (step.ended && (in.empty() || format == Compression::kZlib) && used <= limit) {
      out.resize(used);
      return out;
    }
    if (step.failed || step.read + step.written == 0) break;
  }
  return std::nullopt;
}

}  // namespace oprof
