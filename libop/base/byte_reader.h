#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace oprof {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The one place where untrusted bytes are bounds-checked. A read past the end gives zero and
// makes ok() false for good, so a parser may read a whole record and check once.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes = {}) : bytes_(bytes) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return at_ == bytes_.size(); }
  [[nodiscard]] std::size_t position() const { return at_; }
  [[nodiscard]] std::size_t remaining() const { return bytes_.size() - at_; }

  void fail() {
    ok_ = false;
    at_ = bytes_.size();
  }
  void seek(std::uint64_t position) {
    if (!ok_ || position > bytes_.size()) return fail();
    at_ = position;
  }
  void skip(std::uint64_t size) { take(size); }

  Bytes take(std::uint64_t size) {
    if (size > remaining()) {
      fail();
      return {};
    }
    at_ += size;
    return bytes_.subspan(at_ - size, size);
  }

  // In host byte order, at any alignment.
  template <typename T>
  T read() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    if (const Bytes raw = take(sizeof value); !raw.empty()) {
      std::memcpy(&value, raw.data(), sizeof value);
    }
    return value;
  }
  // An unsigned word of 4 or 8 bytes.
  std::uint64_t word(std::size_t size) {
    return size == 8 ? read<std::uint64_t>() : read<std::uint32_t>();
  }

  std::uint64_t uleb128() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !at_end(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes_[at_++]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }

  std::int64_t sleb128() {
    const std::size_t start = at_;
    std::uint64_t value = uleb128();
    const std::size_t bits = 7 * (at_ - start);
    if (ok_ && bits < 64 && (value >> (bits - 1)) != 0) value |= ~std::uint64_t{0} << bits;
    return static_cast<std::int64_t>(value);
  }

  // Up to the next NUL, which must be there and is consumed.
  std::string_view c_string() {
    const std::string_view rest = text_of(bytes_.subspan(at_));
    const std::size_t length = rest.find('\0');
    if (length == std::string_view::npos) {
      fail();
      return {};
    }
    at_ += length + 1;
    return rest.substr(0, length);
  }

 private:
  Bytes bytes_;
  std::size_t at_ = 0;
  bool ok_ = true;
};

}  // namespace oprof
