#include "libop/image/debug_files.h"

#include <zlib.h>

#include "libop/base/files.h"
#include "libop/image/content_id.h"

namespace oprof {
namespace {

std::uint64_t text_size_of(const ElfFile& file) {
  const ElfSection* text = file.text_section();
  return text != nullptr ? text->size : 0;
}

}  // namespace

DebugFileKey DebugFileKey::of(const ElfFile& binary, std::string binary_path) {
  return {std::move(binary_path), binary.build_id(), binary.debuglink(), binary};
}

std::string build_id_path(const std::string& build_id) {
  return ".build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2);
}

std::vector<std::string> debug_file_candidates(const DebugFileKey& key) {
  const std::string tree = "/usr/lib/debug";
  std::vector<std::string> paths;
  if (is_hex_id(key.build_id)) paths.push_back(tree + "/" + build_id_path(key.build_id) + ".debug");
  if (key.link.name.empty() || !key.binary_path.starts_with('/')) return paths;

  const std::string directory = parent_directory(key.binary_path);
  const std::string name = "/" + std::string(base_name(key.link.name));
  if (!key.binary_path.ends_with(name)) paths.push_back(directory + name);
  paths.push_back(directory + "/.debug" + name);
  paths.push_back(tree + directory + name);
  // Packages still say /lib and /bin where those have become links into /usr.
  if (directory.starts_with("/usr/")) paths.push_back(tree + directory.substr(4) + name);
  return paths;
}

bool is_debug_file_for(const ElfFile& candidate, const DebugFileKey& key) {
  const auto checksum_matches = [&] {
    const Bytes all = candidate.bytes();
    return !key.link.name.empty() &&
           crc32_z(0, reinterpret_cast<const Bytef*>(all.data()), all.size()) == key.link.crc;
  };
  // The size of their code tells apart binaries that share a build id.
  const std::uint64_t text_size = key.binary ? text_size_of(*key.binary) : 0;
  if (text_size != 0 && text_size != text_size_of(candidate)) return false;
  const std::string id = candidate.build_id();
  return key.build_id.empty() || id.empty() ? checksum_matches() : id == key.build_id;
}

std::optional<ElfFile> find_debug_file(const DebugFileKey& key, const CandidateOpener& open) {
  for (const std::string& path : debug_file_candidates(key)) {
    std::optional<ElfFile> candidate = open(path);
    if (!candidate || !is_debug_file_for(*candidate, key)) continue;
    if (key.binary) candidate->move_to(*key.binary);
    return candidate;
  }
  return std::nullopt;
}

}  // namespace oprof
