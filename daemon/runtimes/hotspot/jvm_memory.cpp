#include "daemon/runtimes/hotspot/jvm_memory.h"

#include <cerrno>
#include <cstring>

#include "libop/base/descriptors.h"

namespace oprof {

std::uint64_t JvmField::in(const std::string& structure) const {
  if (std::uint64_t{offset} + size > structure.size()) throw TornRead();
  std::uint64_t value = 0;
  std::memcpy(&value, structure.data() + offset, size);
  return value;
}

JvmMemory JvmMemory::snapshot() const {
  JvmMemory paged(fd_);
  paged.pages_.emplace(fd_);
  return paged;
}

std::string JvmMemory::at_most(std::uint64_t address, std::uint64_t size) const {
  constexpr std::uint64_t kLargestRead = 8 << 20;
  if (size > kLargestRead) throw TornRead();
  const std::string_view kept = pages_ ? pages_->at(address, size) : "";
  if (!kept.empty()) return std::string(kept);
  errno = 0;
  std::string read = read_at(fd_, address, size);
  // A bad address is an error, but memory that is no more reads as an empty file.
  if (read.empty() && size != 0 && errno == 0) throw JvmGone();
  return read;
}

std::string JvmMemory::bytes(std::uint64_t address, std::uint64_t size) const {
  std::string read = at_most(address, size);
  if (read.size() != size) throw TornRead();
  return read;
}

std::uint64_t JvmMemory::field(std::uint64_t structure, JvmField field) const {
  return JvmField{0, field.size}.in(bytes(structure + field.offset, field.size));
}

std::string JvmMemory::c_string(std::uint64_t address) const {
  constexpr std::uint64_t kLongest = 96;
  const std::string read = at_most(address, kLongest);
  if (read.empty()) throw TornRead();
  return read.substr(0, read.find('\0'));
}

}  // namespace oprof
