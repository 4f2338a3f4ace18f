// Finds, at report time, the very files that were sampled.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/unique_fd.h"
#include "libop/image/debuginfo/source_line.h"
#include "libop/image/elf_file.h"
#include "libop/model/catalog.h"

namespace oprof {

class DwarfIndex;
class GoIndex;

using WarningHandler = std::function<void(std::string_view)>;

struct ImageSearch {
  std::vector<std::string> image_directories;  // Profile::image_directories
  std::vector<std::string> image_paths;        // --image-path
  std::string root;                            // --root
  WarningHandler on_warning = warn;  // Told of files that are damaged, missing or not the same.
};

// A file that an archive must carry.
struct ImagePart {
  std::string path;
  std::string kept_name;                         // Under images/. It has no slash.
  std::optional<std::pair<dev_t, ino_t>> inode;  // Unknown for a compressed kernel module.
  std::optional<ElfFile> unpacked;               // What `path` holds, if that is a packed copy.

  static ImagePart of(const ElfFile& file, std::string kept_name);
  // Throws Error if the path now leads to another file, which its owner may have arranged.
  [[nodiscard]] UniqueFd open() const;
};

class ImageLocator;

// One Image's files, opened on first need. Every address is as in the Catalog, also for the
// kernel and modules. Any Image will do: what cannot be found gives empty answers.
class Binary {
 public:
  Binary(Image image, ImageLocator& locator);
  // For generated code, which is in no file: it gets one in memory.
  Binary(Image image, ImageLocator& locator, std::uint64_t address, std::string_view code);
  ~Binary();

  [[nodiscard]] const Image& image() const { return image_; }
  const ElfFile* file();        // The version that ran, or null.
  const ElfFile* debug_file();  // A separate one, or null.
  bool has_lines();
  bool is_packed_copy();  // Its file() is then in no form that other programs can read.

  // The address in file(), and back. They differ in the kernel and its modules.
  std::uint64_t link_address(std::uint64_t address) { return address - load_bias(); }
  std::uint64_t load_bias();
  Bytes code(std::uint64_t address, std::uint64_t size);  // Empty if the file is not found.

  // The instruction's own line, in an inlined function if it is in one.
  SourceLine line_at(std::uint64_t address);
  // Innermost first: the inlined functions, and last the real one. Empty without debug information.
  std::vector<SourceFrame> frames_at(std::uint64_t address);
  // Where the real function that holds the address is defined.
  SourceLine function_line(std::uint64_t address);
  // In hexadecimal, for a file that one of those has given. Empty if the compiler recorded none.
  std::string source_md5(std::string_view source);

  // A kernel without a build id cannot vouch for a file, and a module's layout is only worked out.
  // This objects if the file has that function at another address.
  std::optional<Error> check_placement(const Symbol& function);

  // Cause and remedy, for when file() is null, and for when has_lines() is false.
  Error why_no_file();
  Error why_no_code(std::uint64_t address);
  Error why_no_lines();

  // The binary and its debug files, as far as they are found.
  std::vector<ImagePart> parts();

 private:
  DwarfIndex* dwarf();
  GoIndex* go();
  // Gives ask(index, link address), of the index that tells of the address, or an empty answer.
  template <typename Ask>
  auto look_up(std::uint64_t address, Ask ask);

  Image image_;
  ImageLocator& locator_;
  // Each is empty until it has been looked for.
  std::optional<std::optional<ElfFile>> file_;
  std::optional<std::optional<ElfFile>> debug_file_;
  std::optional<std::unique_ptr<DwarfIndex>> dwarf_;
  std::optional<std::unique_ptr<GoIndex>> go_;
  std::optional<std::uint64_t> load_bias_;
  std::optional<std::unordered_multimap<std::string_view, std::uint64_t>> kernel_functions_;
};

// Use from one thread at a time.
class ImageFinder {
 public:
  explicit ImageFinder(ImageSearch search);
  ImageFinder(ImageFinder&&) noexcept;
  ~ImageFinder();

  // Touches no file yet. The result lasts as long as the finder.
  Binary& binary(const Image& image);
  // The same for one function, which has a Binary of its own if the profile holds its `code`.
  Binary& binary(const Image& image, const Symbol& function, std::string_view code);

 private:
  std::unique_ptr<ImageLocator> locator_;
  std::multimap<std::string, Binary> binaries_;  // By path.
  std::map<std::tuple<std::string, std::uint64_t, std::string>, Binary> generated_;
};

}  // namespace oprof
