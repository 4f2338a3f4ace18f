#include "libop/archive/zstd_file.h"

#include <fmt/format.h>
#include <zstd.h>

#include "libop/base/error.h"
#include "libop/base/file_streams.h"

namespace oprof {

ZstdWriter::ZstdWriter(const std::string& path, mode_t mode)
    : file_(path, mode),
      context_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      buffer_(ZSTD_CStreamOutSize(), 0) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
}

void ZstdWriter::commit() {
  compress({}, true);
  file_.commit();
}

void ZstdWriter::compress(std::string_view data, bool last) {
  ZSTD_inBuffer in{data.data(), data.size(), 0};
  std::size_t unflushed = 0;
  do {
    ZSTD_outBuffer out{buffer_.data(), buffer_.size(), 0};
    unflushed =
        ZSTD_compressStream2(context_.get(), &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(unflushed)) {
      throw Error(fmt::format("cannot compress: {}", ZSTD_getErrorName(unflushed)));
    }
    file_.write({buffer_.data(), out.pos});
  } while (last ? unflushed != 0 : in.pos < in.size);
}

ZstdReader::ZstdReader(std::string path)
    : path_(std::move(path)),
      file_(open_for_reading(path_)),
      context_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      input_(ZSTD_DStreamInSize(), 0),
      output_(ZSTD_DStreamOutSize(), 0),
      file_size_(size_of_file(file_.get())) {
  if (!context_) throw std::bad_alloc();
}

std::string_view ZstdReader::next() {
  const auto damaged = [&](std::string_view detail) {
    return Error(fmt::format("{} is damaged, or is not a .tar.zst archive: {}", path_, detail),
                 "copy it again, or make another with oparchive");
  };
  for (;;) {
    if (unread_.empty()) {
      unread_ = read_some(file_.get(), input_, path_);
      bytes_read_ += unread_.size();
    }
    const bool input_ended = unread_.empty();
    if (input_ended && frame_ended_) return {};
    ZSTD_inBuffer in{unread_.data(), unread_.size(), 0};
    ZSTD_outBuffer out{output_.data(), output_.size(), 0};
    const std::size_t wanted = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(wanted)) throw damaged(ZSTD_getErrorName(wanted));
    unread_.remove_prefix(in.pos);
    frame_ended_ = wanted == 0;
    if (out.pos > 0) return {output_.data(), out.pos};
    if (input_ended && !frame_ended_) throw damaged("it is truncated");
  }
}

}  // namespace oprof
