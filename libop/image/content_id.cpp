#include "libop/image/content_id.h"

#include <unistd.h>
#include <xxhash.h>
#ifdef OPROF_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include <cerrno>
#include <memory>
#include <vector>

#include "libop/base/text.h"

namespace oprof {
namespace {

std::string digest_text(XXH128_hash_t hash) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, hash);
  return to_hex(std::as_bytes(std::span(canonical.digest)));
}

}  // namespace

std::string content_id(Bytes file) { return digest_text(XXH3_128bits(file.data(), file.size())); }

std::optional<std::string> content_id_of_file(int fd) {
  const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state(XXH3_createState(),
                                                                              XXH3_freeState);
  if (!state || XXH3_128bits_reset(state.get()) != XXH_OK) return std::nullopt;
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
