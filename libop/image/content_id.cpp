#include "libop/image/content_id.h"

#include <nettle/sha2.h>
#include <nettle/version.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <new>
#include <vector>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kXxh3Digits = 2 * sizeof(XXH128_canonical_t);

class Sha256 {
 public:
  Sha256() { sha256_init(&state_); }

  void add(Bytes bytes) {
    sha256_update(&state_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  }
  std::string finish() {
    std::array<std::uint8_t, SHA256_DIGEST_SIZE> hash{};
#if NETTLE_VERSION_MAJOR < 4
    sha256_digest(&state_, hash.size(), hash.data());
#else
    sha256_digest(&state_, hash.data());
#endif
    return to_hex(std::as_bytes(std::span(hash)));
  }

 private:
  sha256_ctx state_{};
};

class Xxh3 {
 public:
  Xxh3() {
    if (!state_ || XXH3_128bits_reset(state_.get()) != XXH_OK) throw std::bad_alloc();
  }

  void add(Bytes bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }
  std::string finish() {
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits_digest(state_.get()));
    return to_hex(std::as_bytes(std::span(hash.digest)));
  }

 private:
  std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state_{XXH3_createState(),
                                                                         XXH3_freeState};
};

template <typename Hash>
std::string hash_of_bytes(Bytes bytes) {
  Hash hash;
  if (!bytes.empty()) hash.add(bytes);
  return hash.finish();
}

template <typename Hash>
std::optional<std::string> hash_of_file(int fd) {
  Hash hash;
  std::vector<std::byte> block(128 << 10);  // Small enough to stay in the second-level cache.
  for (off_t at = 0;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(::pread(fd, block.data(), block.size(), at));
    if (got == 0) return hash.finish();
    if (got < 0) return std::nullopt;
    hash.add(Bytes(block).first(got));
    at += got;
  }
}

}  // namespace

std::string content_id(Bytes file) { return hash_of_bytes<Sha256>(file); }

std::string content_id_of_mapping(Bytes file) {
  constexpr std::size_t kWindow = 2 << 20;
  Sha256 hash;
  for (std::size_t at = 0; at < file.size(); at += kWindow) {
    const Bytes window = file.subspan(at, std::min(kWindow, file.size() - at));
    hash.add(window);
    madvise(const_cast<std::byte*>(window.data()), window.size(), MADV_DONTNEED);
  }
  return hash.finish();
}

std::optional<std::string> content_id_of_file(int fd) { return hash_of_file<Sha256>(fd); }

std::string xxh3_id(Bytes bytes) { return hash_of_bytes<Xxh3>(bytes); }

bool has_content_id(Bytes file, std::string_view id) {
  return (id.size() == kXxh3Digits ? xxh3_id(file) : content_id(file)) == id;
}

bool mapping_has_content_id(Bytes file, std::string_view id) {
  return (id.size() == kXxh3Digits ? xxh3_id(file) : content_id_of_mapping(file)) == id;
}

bool file_has_content_id(int fd, std::string_view id) {
  return (id.size() == kXxh3Digits ? hash_of_file<Xxh3>(fd) : content_id_of_file(fd)) == id;
}

bool is_hex_id(std::string_view text) {
  return text.size() > 2 && text.size() <= 128 &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace oprof
