#include "daemon/recorder/shared_stacks.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace oprof {
namespace {

constexpr std::size_t kSharedPage = 2048;

}  // namespace

bool SharedStacks::suits(const Sample& sample) {
  return sample.stack_bytes() > 2 * kSharedPage && sample.raw.register_mask == user_register_mask();
}

void SharedStacks::copy_unowned(Pages& pages) const {
  std::size_t size = 0;
  for (const auto& [address, page] : pages) size += page.owner ? 0 : page.bytes.size();
  *bytes_ += size;
  const std::shared_ptr<std::byte[]> copy(new std::byte[size],
                                          [total = bytes_, size](const std::byte* bytes) {
                                            *total -= size;
                                            delete[] bytes;
                                          });
  std::byte* next = copy.get();
  for (auto& [address, page] : pages) {
    if (page.owner) continue;
    const Bytes original = std::exchange(page.bytes, {next, page.bytes.size()});
    next = std::copy(original.begin(), original.end(), next);
    page.owner = copy;
  }
}

void SharedStacks::share(Sample& sample) {
  Pages& latest = latest_[sample.tid];
  Pages pages;
  const auto add_pages = [&](std::uint64_t address, Bytes rest) {
    while (!rest.empty()) {
      const Bytes bytes =
          rest.first(std::min<std::size_t>(rest.size(), kSharedPage - address % kSharedPage));
      // Where two copies overlap, one may end within the page.
      if (Page& page = pages[address]; page.bytes.size() < bytes.size()) {
        const auto known = latest.find(address);
        const bool is_same =
            known != latest.end() && text_of(known->second.bytes) == text_of(bytes);
        page = is_same ? known->second : Page{bytes};
      }
      address += bytes.size();
      rest = rest.subspan(bytes.size());
    }
  };
  if (!sample.capture) sample.capture = std::make_unique<Capture>();
  Capture& capture = *sample.capture;
  add_pages(stack_pointer(sample.raw.registers), sample.raw.stack);
  for (const Capture::StackPiece& piece : capture.pieces) add_pages(piece.address, piece.bytes);
  copy_unowned(pages);

  sample.detach(/*keep_stack=*/false);
  sample.stack_was_dropped = false;
  sample.raw.capture = &capture;
  for (const auto& [address, page] : pages) {
    Capture::StackPiece* last = capture.pieces.empty() ? nullptr : &capture.pieces.back();
    if (last != nullptr && capture.shared_bytes.back() == page.owner &&
        last->address + last->bytes.size() == address) {
      last->bytes = {last->bytes.data(), last->bytes.size() + page.bytes.size()};
    } else {
      capture.pieces.push_back({address, page.bytes});
      capture.shared_bytes.push_back(page.owner);
    }
  }
  latest = std::move(pages);
}

}  // namespace oprof
