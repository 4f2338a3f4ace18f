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

struct JitRowWriter final : JitSink {
  void add(JitSymbol symbol) override {
    rows += text_of_row(JitRow{.start = symbol.start,
                               .size = symbol.size,
                               .time = symbol.since,
                               .name_size = static_cast<std::uint32_t>(symbol.name.size())});
    rows += symbol.name;
  }
  void move(std::uint64_t from, std::uint64_t to, std::uint64_t size, Nanoseconds time) override {
    rows += text_of_row(JitRow{to, size, from, time, 1});
  }

  std::string rows;
};

// HotSpot alone writes both numbers with "0x" and 16 digits.
bool is_jvm_line(std::string_view text) {
  return text.size() > 21 && text.starts_with("0x") && text.substr(18, 3) == " 0x";
}

}  // namespace

void JitEntries::Entry::apply_to(JitSymbols& symbols, Nanoseconds written_after) const {
  const Nanoseconds time = symbol.since != 0 ? symbol.since : written_after;
  if (moved_from) return symbols.move(*moved_from, symbol.start, symbol.size, time);
  symbols.add({symbol.start, symbol.size, symbol.name, time});
}

void write_jit_entries(int fd, const JitRequest& request, int memfd) {
  const std::string text = read_at(fd, request.from, request.to - request.from);
  JitRowWriter writer;
  JitHead head;
  if (request.format == JitFormat::kPerfMap) {
    PerfMapReader().feed(bytes_of(text), writer);
    head = {request.from + (text.rfind('\n') + 1), is_jvm_line(text)};
  } else {
    JitDumpReader reader;
    if (request.from != 0) {
      reader.resume(bytes_of(read_at(fd, 0, JitDumpReader::kHeaderSize)), request.from);
    }
    reader.feed(bytes_of(text), writer);
    head.next = reader.malformed() ? ~std::uint64_t{0} : reader.next_entry();
  }
  write_all(memfd, text_of_row(head), "a JIT map's entries");
  write_all(memfd, writer.rows, "a JIT map's entries");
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
