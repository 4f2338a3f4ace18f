#include "libop/archive/decompressor.h"

#include <fmt/format.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "libop/base/error.h"
#include "libop/base/file_streams.h"

namespace oprof {
namespace {

constexpr std::size_t kBufferBytes = 1 << 17;

Decompressor::Decoder zstd_decoder() {
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return [context](std::string_view in, std::span<char> out) {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context.get(), &to, &from);
    return Decompressor::Step{from.pos, to.pos, status == 0, ZSTD_isError(status) != 0};
  };
}

Decompressor::Decoder gzip_decoder() {
  constexpr int kGzipHeader = 16;
  const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* done) {
    inflateEnd(done);
    delete done;
  });
  if (inflateInit2(stream.get(), MAX_WBITS + kGzipHeader) != Z_OK) throw std::bad_alloc();
  return [stream](std::string_view in, std::span<char> out) {
    stream->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
    stream->avail_in = in.size();
    stream->next_out = reinterpret_cast<Bytef*>(out.data());
    stream->avail_out = out.size();
    const int status = inflate(stream.get(), Z_NO_FLUSH);
    const Decompressor::Step step{
        in.size() - stream->avail_in, out.size() - stream->avail_out, status == Z_STREAM_END,
        status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR};
    if (step.ended) inflateReset(stream.get());
    return step;
  };
}

Decompressor::Decoder xz_decoder() {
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
    return Decompressor::Step{
        in.size() - stream->avail_in, out.size() - stream->avail_out, status == LZMA_STREAM_END,
        status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR};
  };
}

Decompressor::Decoder decoder_for(const std::string& path) {
  const std::optional<Packing> packing = packing_of(path);
  if (!packing) {
    throw Error(path + " is damaged, or is not a .tar.zst, .tar.gz, .tar.xz or .tar archive",
                "unpack it and name the directory, or make another with oparchive");
  }
  if (packing == Packing::kZstd) return zstd_decoder();
  if (packing == Packing::kGzip) return gzip_decoder();
  if (packing == Packing::kXz) return xz_decoder();
  return [](std::string_view in, std::span<char> out) {
    const std::size_t copied = in.copy(out.data(), out.size());
    return Decompressor::Step{copied, copied, true};
  };
}

}  // namespace

std::optional<Packing> packing_of(const std::string& path) {
  constexpr std::size_t kTarMagicAt = 257;
  std::string buffer(kTarMagicAt + 5, '\0');
  const std::string_view start = read_some(open_for_reading(path).get(), buffer, path);
  if (start.starts_with("\x28\xb5\x2f\xfd")) return Packing::kZstd;
  if (start.starts_with("\x1f\x8b")) return Packing::kGzip;
  if (start.starts_with("\xfd"
                        "7zXZ"))
    return Packing::kXz;
  if (start.find("ustar", kTarMagicAt) == kTarMagicAt) return Packing::kPlainTar;
  return std::nullopt;
}

Decompressor::Decompressor(std::string path)
    : path_(std::move(path)),
      file_(open_for_reading(path_)),
      decode_(decoder_for(path_)),
      input_(kBufferBytes, 0),
      output_(kBufferBytes, 0),
      file_size_(size_of_file(file_.get())) {}

std::string_view Decompressor::next() {
  const auto damaged = [&](std::string_view detail) {
    return Error(fmt::format("the archive {} is damaged: {}", path_, detail),
                 "copy it again, or make another with oparchive");
  };
  for (;;) {
    if (unread_.empty()) {
      unread_ = read_some(file_.get(), input_, path_);
      bytes_read_ += unread_.size();
    }
    const bool input_ended = unread_.empty();
    if (input_ended && stream_ended_) return {};
    const Step step = decode_(unread_, output_);
    if (step.failed) throw damaged("its compressed data is corrupt");
    unread_.remove_prefix(step.read);
    stream_ended_ = step.ended;
    if (step.written > 0) return {output_.data(), step.written};
    if (input_ended && !stream_ended_) throw damaged("it is truncated");
  }
}

}  // namespace oprof
