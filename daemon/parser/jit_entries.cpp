#include "daemon/parser/jit_entries.h"

#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/image/jitdump.h"

namespace oprof {
namespace {

struct JitHead {
  std::uint64_t next = 0;
  std::uint32_t is_jvm_map = 0;
  std::uint16_t machine = 0;
  std::uint16_t keeps_frame_pointers = 0;
};

struct JitRow {  // Its name follows, and then its details.
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t moved_from = 0;
  Nanoseconds time = 0;
  std::uint32_t is_move = 0;
  std::uint32_t has_details = 0;
};

template <typename Row>
std::string_view text_of_row(const Row& row) {
  return text_of(std::as_bytes(std::span(&row, 1)));
}

// A string or a vector, after its length.
template <typename Array>
void put_array(const Array& array, std::string& out) {
  out += text_of_row(static_cast<std::uint32_t>(array.size()));
  out += text_of(std::as_bytes(std::span(array)));
}

template <typename Array>
void take_array(ByteReader& in, Array& array) {
  constexpr std::uint64_t kSize = sizeof(typename Array::value_type);
  const Bytes bytes = in.take(in.read<std::uint32_t>() * kSize);
  array.resize(bytes.size() / kSize);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(array)).begin());
}

template <typename Details, typename Visit>
void for_each_array(Details& details, Visit visit) {
  visit(details.code);
  visit(details.file);
  visit(details.lines);
  visit(details.rules);
}

}  // namespace

void write_jit_entries(int fd, const JitRequest& request, int memfd) {
  const std::string piece = read_at(fd, request.from, request.to - request.from);
  const JitEntries found = request.format == JitFormat::kPerfMap
                               ? read_perf_map(piece, request.from)
                               : read_jitdump(bytes_of(read_at(fd, 0, kJitDumpHeaderSize)),
                                              bytes_of(piece), request.from);
  std::string rows(text_of_row(
      JitHead{found.next, found.is_jvm_map, found.machine, found.keeps_frame_pointers}));
  for (const auto& [symbol, moved_from] : found.entries) {
    rows += text_of_row(JitRow{symbol.start, symbol.size, moved_from.value_or(0), symbol.since,
                               moved_from.has_value(), symbol.details != nullptr});
    put_array(symbol.name, rows);
    if (!symbol.details) continue;
    for_each_array(*symbol.details, [&](const auto& array) { put_array(array, rows); });
  }
  write_all(memfd, rows, "a JIT map's entries");
}

JitEntries read_jit_entries(int memfd) {
  constexpr off_t kLargestAnswer = 80 << 20;
  struct stat status {};
  fstat(memfd, &status);
  const std::string bytes = read_at(memfd, 0, std::min(status.st_size, kLargestAnswer));
  ByteReader in(bytes_of(bytes));
  const auto head = in.read<JitHead>();
  JitEntries found{.next = head.next,
                   .is_jvm_map = head.is_jvm_map != 0,
                   .machine = head.machine,
                   .keeps_frame_pointers = head.keeps_frame_pointers != 0};
  while (in.remaining() > 0) {
    const auto row = in.read<JitRow>();
    JitSymbol symbol{.start = row.start, .size = row.size, .since = row.time};
    take_array(in, symbol.name);
    if (row.has_details != 0) {
      JitDetails details;
      for_each_array(details, [&](auto& array) { take_array(in, array); });
      symbol.details = std::make_shared<const JitDetails>(std::move(details));
    }
    if (!in.ok()) break;
    found.entries.push_back(
        {std::move(symbol), row.is_move != 0 ? std::optional(row.moved_from) : std::nullopt});
  }
  return found;
}

}  // namespace oprof
