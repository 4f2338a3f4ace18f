#include "daemon/parser/jit_entries.h"

#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <utility>

#include "libop/base/descriptors.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

struct JitHead {
  std::uint64_t next = 0;
  std::uint64_t is_jvm_map = 0;
};

struct JitRow {  // The name follows.
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t moved_from = 0;
  Nanoseconds time = 0;
  std::uint32_t is_move = 0;
  std::uint32_t name_size = 0;
};

template <typename Row>
std::string_view text_of_row(const Row& row) {
  return text_of(std::as_bytes(std::span(&row, 1)));
}

}  // namespace

void write_jit_entries(int fd, const JitRequest& request, int memfd) {
  const std::string piece = read_at(fd, request.from, request.to - request.from);
  const JitEntries found = request.format == JitFormat::kPerfMap
                               ? read_perf_map(piece, request.from)
                               : read_jitdump(bytes_of(read_at(fd, 0, kJitDumpHeaderSize)),
                                              bytes_of(piece), request.from);
  std::string rows(text_of_row(JitHead{found.next, found.is_jvm_map}));
  for (const auto& [symbol, moved_from] : found.entries) {
    rows +=
        text_of_row(JitRow{symbol.start, symbol.size, moved_from.value_or(0), symbol.since,
                           moved_from.has_value(), static_cast<std::uint32_t>(symbol.name.size())});
    rows += symbol.name;
  }
  write_all(memfd, rows, "a JIT map's entries");
}

JitEntries read_jit_entries(int memfd) {
  constexpr off_t kLargestAnswer = 16 << 20;
  struct stat status {};
  fstat(memfd, &status);
  const std::string bytes = read_at(memfd, 0, std::min(status.st_size, kLargestAnswer));
  ByteReader in(bytes_of(bytes));
  const auto head = in.read<JitHead>();
  JitEntries found{.next = head.next, .is_jvm_map = head.is_jvm_map != 0};
  while (in.remaining() > 0) {
    const auto row = in.read<JitRow>();
    std::string name(text_of(in.take(row.name_size)));
    if (!in.ok()) break;
    found.entries.push_back({{row.start, row.size, std::move(name), row.time},
                             row.is_move != 0 ? std::optional(row.moved_from) : std::nullopt});
  }
  return found;
}

}  // namespace oprof
