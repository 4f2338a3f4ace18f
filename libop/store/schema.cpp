#include "libop/store/schema.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace oprof {
namespace {

// What every report reads sorts first, and so lies in a few pages. The rest is in the order of
// its commits, so that one commit changes few.
std::uint64_t key_of(ChunkKind kind, std::uint64_t index) {
  const std::uint64_t bulk = kind > ChunkKind::kFacts ? 1 : 0;
  return bulk << 34 | index << 5 | static_cast<std::uint64_t>(kind);
}

std::uint64_t checksum_of(std::uint64_t key, const std::string& bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), key);
}

}  // namespace

std::int64_t format_of(const Database& database) {
  if (database.integer("PRAGMA application_id") != kApplicationId) {
    throw damaged_segment(database.path(), "it does not start as one of ours does");
  }
  const std::int64_t version = database.integer("PRAGMA user_version");
  if (version > kFormatVersion) {
    throw newer_segment(database.path(),
                        fmt::format("its format is version {}, and this one reads up to {}",
                                    version, kFormatVersion));
  }
  if (version < 1) throw damaged_segment(database.path(), "it has no format version");
  return version;
}

void ChunkTable::create(const Database& database) {
  database.execute(
      fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
                  "CREATE TABLE chunks(key INTEGER PRIMARY KEY, checksum, data); COMMIT",
                  kApplicationId, kFormatVersion));
}

ChunkTable::ChunkTable(const Database& database)
    : select_(database, "SELECT checksum, data FROM chunks WHERE key = ?"),
      insert_(database, "INSERT OR REPLACE INTO chunks VALUES(?,?,?)") {}

void ChunkTable::put(ChunkKind kind, std::uint64_t index, const std::string& packed) {
  const std::uint64_t key = key_of(kind, index);
  insert_.with(key, checksum_of(key, packed), bytes_of(packed)).step();
}

StoredChunk ChunkTable::get(ChunkKind kind, std::uint64_t index) {
  const std::uint64_t key = key_of(kind, index);
  if (!select_.with(key).step()) throw BadChunk("a part of it is missing");
  std::uint64_t checksum = 0;
  StoredChunk chunk;
  select_.read(checksum, chunk.bytes);
  if (checksum != checksum_of(key, chunk.bytes)) throw BadChunk("a checksum is wrong");
  return chunk;
}

}  // namespace oprof
