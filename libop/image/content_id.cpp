#include "libop/image/content_id.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>
#ifdef OPROF_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include <algorithm>
#include <cerrno>
#include <memory>
#include <new>
#include <vector>

#include "libop/base/text.h"

namespace oprof {
namespace {

using HashState = std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)>;

HashState start_hash() {
  HashState state(XXH3_createState(), XXH3_freeState);
  if (!state || XXH3_128bits_reset(state.get()) != XXH_OK) throw std::bad_alloc();
  return state;
}

std::string digest_text(XXH128_hash_t hash) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, hash);
  return to_hex(std::as_bytes(std::span(canonical.digest)));
}

}  // namespace

std::string content_id(Bytes file) { return digest_text(XXH3_128bits(file.data(), file.size())); }

std::string content_id_of_mapping(Bytes file) {
  constexpr std::size_t kWindow = 2 << 20;
  const HashState state = start_hash();
  for (std::size_t at = 0; at < file.size(); at += kWindow) {
    const Bytes window = file.subspan(at, std::min(kWindow, file.size() - at));
    XXH3_128bits_update(state.get(), window.data(), window.size());
    madvise(const_cast<std::byte*>(window.data()), window.size(), MADV_DONTNEED);
  }
  return digest_text(XXH3_128bits_digest(state.get()));
}

std::optional<std::string> content_id_of_file(int fd) {
  const HashState state = start_hash();
  std::vector<char> block(128 << 10);  // Small enough to stay in the second-level cache.
  for (off_t at = 0;;) {
    const ssize_t got = ::pread(fd, block.data(), block.size(), at);
    if (got == 0) return digest_text(XXH3_128bits_digest(state.get()));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return std::nullopt;
    XXH3_128bits_update(state.get(), block.data(), got);
    at += got;
  }
}

bool is_hex_id(std::string_view text) {
  return text.size() > 2 && text.size() <= 128 &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace oprof
