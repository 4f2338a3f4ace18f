// zstd files as streams. libarchive has a filter for them, but it writes no checksum, and a
// flipped bit in a kept binary must not pass for the code that ran.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "libop/base/files.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace oprof {

class ZstdWriter {
 public:
  ZstdWriter(const std::string& path, mode_t mode);

  void write(std::string_view data) { compress(data, false); }
  // The file takes its name only now.
  void commit();

 private:
  void compress(std::string_view data, bool last);

  AtomicFile file_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
  std::string buffer_;
};

class ZstdReader {
 public:
  explicit ZstdReader(std::string path);

  // Valid until the next call, and empty at the end. Throws if the file is damaged or cut short.
  std::string_view next();
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] std::uint64_t file_size() const { return file_size_; }

 private:
  std::string path_;
  UniqueFd file_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string input_;
  std::string_view unread_;
  std::string output_;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t file_size_ = 0;
  bool frame_ended_ = false;
};

}  // namespace oprof
