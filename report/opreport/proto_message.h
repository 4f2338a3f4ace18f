#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace oprof {

// In the wire format of protocol buffers.
class ProtoMessage {
 public:
  ProtoMessage& number(int field, std::uint64_t value) {
    return varint(static_cast<std::uint64_t>(field) << 3).varint(value);
  }
  ProtoMessage& bytes(int field, std::string_view value) {
    varint(static_cast<std::uint64_t>(field) << 3 | 2).varint(value.size());
    encoded_ += value;
    return *this;
  }
  ProtoMessage& message(int field, const ProtoMessage& value) {
    return bytes(field, value.encoded_);
  }
  // On its own, an item of a packed list.
  ProtoMessage& varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) encoded_ += static_cast<char>(value | 0x80);
    encoded_ += static_cast<char>(value);
    return *this;
  }
  [[nodiscard]] const std::string& encoded() const { return encoded_; }

 private:
  std::string encoded_;
};

}  // namespace oprof
