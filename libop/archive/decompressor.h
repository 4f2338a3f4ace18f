#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libop/base/decompress.h"
#include "libop/base/unique_fd.h"

namespace oprof {

enum class Packing { kZstd, kGzip, kXz, kPlainTar };

// By the file's first bytes. Nothing if it cannot be a tar file.
std::optional<Packing> packing_of(const std::string& path);

// The tar stream in a file. libarchive has filters for this, but it ignores gzip's checksum, and a
// flipped bit in a source file must not pass for the code that ran.
class Decompressor {
 public:
  explicit Decompressor(std::string path);

  // Valid until the next call, and empty at the end. Throws if the file is damaged or cut short.
  std::string_view next();
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] std::uint64_t file_size() const { return file_size_; }

 private:
  std::string path_;
  UniqueFd file_;
  StreamDecoder decode_;
  std::string input_;
  std::string_view unread_;
  std::string output_;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t file_size_ = 0;
  bool stream_ended_ = false;
};

}  // namespace oprof
