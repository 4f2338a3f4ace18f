#pragma once

#include <zstd.h>

#include <memory>
#include <new>

namespace oprof {

using Compressor = std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)>;

enum class Checksum { kWithout, kWith };

inline Compressor make_compressor(int level, Checksum checksum) {
  Compressor context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, checksum == Checksum::kWith ? 1 : 0);
  return context;
}

}  // namespace oprof
