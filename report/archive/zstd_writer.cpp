#include "report/archive/zstd_writer.h"

#include <fmt/format.h>

#include "libop/base/error.h"

namespace oprof {

ZstdWriter::ZstdWriter(OutputFile& file)
    : file_(file), context_(ZSTD_createCCtx(), ZSTD_freeCCtx), buffer_(ZSTD_CStreamOutSize(), 0) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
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

}  // namespace oprof
