#pragma once

#include <zstd.h>

#include <memory>
#include <string>
#include <string_view>

#include "libop/base/output_file.h"

namespace oprof {

// libarchive has a filter for zstd, but it writes no checksum.
class ZstdWriter {
 public:
  explicit ZstdWriter(OutputFile& file);

  void write(std::string_view data) { compress(data, false); }
  void finish() { compress({}, true); }

 private:
  void compress(std::string_view data, bool last);

  OutputFile& file_;
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context_;
  std::string buffer_;
};

}  // namespace oprof
