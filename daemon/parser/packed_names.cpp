#include "daemon/parser/packed_names.h"

#include <zstd.h>

#include <array>
#include <new>

#include "libop/base/compressor.h"

namespace oprof {

std::string PackedNames::name_at(std::uint64_t offset, std::size_t most) const {
  std::array<char, kFrameBytes> plain{};
  std::string name;
  for (; offset < size() && name.size() < most; offset += kFrameBytes - offset % kFrameBytes) {
    const std::size_t index = offset / kFrameBytes;
    const std::uint32_t begin = index == 0 ? 0 : frame_ends[index - 1];
    const std::uint32_t end = frame_ends[index];
    if (begin > end || end > frames.size()) return {};
    const std::size_t size =
        ZSTD_decompress(plain.data(), plain.size(), frames.data() + begin, end - begin);
    if (ZSTD_isError(size) || size < offset % kFrameBytes) return {};
    const std::string_view rest = std::string_view(plain.data(), size).substr(offset % kFrameBytes);
    const std::size_t length = rest.find('\0');
    name += rest.substr(0, length);
    if (length != std::string_view::npos || size < kFrameBytes) break;
  }
  return name.substr(0, most);
}

std::string pack_names(std::string_view text, std::vector<std::uint32_t>& frame_ends) {
  const Compressor context = make_compressor(1, Checksum::kWithout);
  const std::uint32_t before = frame_ends.empty() ? 0 : frame_ends.back();
  std::array<char, ZSTD_COMPRESSBOUND(PackedNames::kFrameBytes)> frame{};
  std::string frames;
  for (std::size_t at = 0; at < text.size(); at += PackedNames::kFrameBytes) {
    const std::string_view plain = text.substr(at, PackedNames::kFrameBytes);
    const std::size_t size =
        ZSTD_compress2(context.get(), frame.data(), frame.size(), plain.data(), plain.size());
    if (ZSTD_isError(size)) throw std::bad_alloc();  // It has room for any result.
    frames.append(frame.data(), size);
    frame_ends.push_back(before + frames.size());
  }
  return frames;
}

}  // namespace oprof
