#include "libop/archive/decompressor.h"

#include <fmt/format.h>

#include "libop/base/error.h"
#include "libop/base/file_streams.h"

namespace oprof {
namespace {

constexpr std::size_t kBufferBytes = 1 << 17;

StreamDecoder decoder_for(const std::string& path) {
  const std::optional<Packing> packing = packing_of(path);
  if (!packing) {
    throw Error(path + " is damaged, or is not a .tar.zst, .tar.gz, .tar.xz or .tar archive",
                "unpack it and name the directory, or make another with oparchive");
  }
  if (packing == Packing::kZstd) return stream_decoder(Compression::kZstd);
  if (packing == Packing::kGzip) return stream_decoder(Compression::kZlib);
  if (packing == Packing::kXz) return stream_decoder(Compression::kXz);
  return [](std::string_view in, std::span<char> out) {
    const std::size_t copied = in.copy(out.data(), out.size());
    return DecodeStep{copied, copied, true};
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
    const DecodeStep step = decode_(unread_, output_);
    if (step.failed) throw damaged("its compressed data is corrupt");
    unread_.remove_prefix(step.read);
    stream_ended_ = step.ended;
    if (step.written > 0) return {output_.data(), step.written};
    if (input_ended && !stream_ended_) throw damaged("it is truncated");
  }
}

}  // namespace oprof
