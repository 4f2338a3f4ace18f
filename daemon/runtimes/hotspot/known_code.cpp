#include "daemon/runtimes/hotspot/known_code.h"

#include <algorithm>
#include <mutex>

#include "daemon/runtimes/hotspot/blob_reader.h"
#include "daemon/runtimes/hotspot/method_reader.h"

namespace oprof {
namespace {

constexpr std::size_t kMostKnownBytes = 64 << 20;
constexpr std::size_t kEntryBytes = 128;

template <typename Read>
auto unless_torn(Read read) -> decltype(read()) {
  try {
    return read();
  } catch (const TornRead&) {
    return {};
  }
}

template <typename Code>
std::size_t footprint_of(const KnownCode::Entry<Code>& entry) {
  return kEntryBytes + (entry.code ? entry.code->footprint() : 0);
}

}  // namespace

KnownCode::Blobs::const_iterator KnownCode::first_blob_from(std::uint64_t address) const {
  const auto after = blobs_.upper_bound(address);
  if (after == blobs_.begin()) return after;
  const auto& [start, entry] = *std::prev(after);
  return start == address || (entry.code && entry.code->block.holds(address)) ? std::prev(after)
                                                                              : after;
}

const KnownCode::Entry<CodeBlob>* KnownCode::find_blob(std::uint64_t address) const {
  const auto found = first_blob_from(address);
  return found != blobs_.end() && found->first <= address ? &found->second : nullptr;
}

const KnownCode::Entry<JavaMethod>* KnownCode::find_method(std::uint64_t address) const {
  const auto found = methods_.find(address);
  return found != methods_.end() ? &found->second : nullptr;
}

bool KnownCode::has_room() const { return bytes_ < kMostKnownBytes; }

void KnownCode::begin_reading(Nanoseconds now) {
  constexpr Nanoseconds kKept = 30 * kSecond;
  now_ = now;
  retired_.clear();
  std::erase_if(doubts_, [&](const Doubt& doubt) { return now - doubt.until > kKept; });
  if (now - last_tidied_ < (has_room() ? kKept : kSecond)) return;
  last_tidied_ = now;
  const Nanoseconds oldest = now - (has_room() ? kKept : kRecent);
  const auto is_dropped = [&](const auto& each) {
    if (each.second.read_at >= oldest) bytes_ += footprint_of(each.second);
    return each.second.read_at < oldest;
  };
  const std::lock_guard lock(mutex_);
  bytes_ = 0;
  std::erase_if(blobs_, is_dropped);
  std::erase_if(methods_, is_dropped);
}

// With the lock held.
void KnownCode::retire(AddressRange range) {
  for (auto at = first_blob_from(range.start); at != blobs_.end() && at->first < range.end;) {
    const Entry<CodeBlob>& old = at->second;
    if (old.code) {
      doubts_.push_back({old.code->block, std::min(now_, old.read_at + kRecent)});
      retired_.push_back(old.code);
    }
    at = blobs_.erase(at);
  }
}

const CodeBlob* KnownCode::blob_at(std::uint64_t address) {
  if (const Entry<CodeBlob>* known = find_blob(address)) {
    const CodeBlob* blob = known->code.get();
    if (known->read_at == now_) return blob;
    if (blob != nullptr && unless_torn([&] { return is_still_there(memory_, layout_, *blob); })) {
      const std::lock_guard lock(mutex_);
      blobs_[blob->block.start].read_at = now_;
      return blob;
    }
  }
  Entry<CodeBlob> entry{.read_at = now_};
  if (has_room()) {
    const MethodFinder finder = [this](std::uint64_t at) { return method(at); };
    entry.code = unless_torn(
        [&] { return std::make_shared<CodeBlob>(read_blob(memory_, layout_, address, finder)); });
  }
  const AddressRange range = entry.code ? entry.code->block : AddressRange{address, address + 1};
  const std::lock_guard lock(mutex_);
  retire(range);
  for (const Doubt& doubt : doubts_) {
    if (doubt.block.start < range.end && range.start < doubt.block.end) {
      entry.doubtful_until = std::max(entry.doubtful_until, doubt.until);
    }
  }
  bytes_ += footprint_of(entry);
  return (blobs_[range.start] = entry).code.get();
}

std::shared_ptr<const JavaMethod> KnownCode::method(std::uint64_t address) {
  const Entry<JavaMethod>* known = find_method(address);
  Entry<JavaMethod> entry = known != nullptr ? *known : Entry<JavaMethod>{};
  if (entry.read_at == now_) return entry.code;
  if (!entry.code || !unless_torn([&] { return is_still_there(classes_, *entry.code); })) {
    if (entry.code) entry.doubtful_until = std::min(now_, entry.read_at + kRecent);
    entry.code = unless_torn([&] {
      return has_room() ? std::make_shared<JavaMethod>(read_method(classes_, layout_, address))
                        : nullptr;
    });
    bytes_ += footprint_of(entry);
  }
  entry.read_at = now_;
  const std::lock_guard lock(mutex_);
  return (methods_[address] = entry).code;
}

}  // namespace oprof
