#include "report/opannotate/output_tree.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/error.h"
#include "libop/base/output_file.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"

namespace oprof {
namespace {

constexpr std::string_view kChecksumLabel = "/* opannotate checksum: ";

// The last line of a file, by which the next run knows that nobody has edited it.
std::string checksum_line(std::string_view content) {
  return fmt::format("{}{} */\n", kChecksumLabel, xxh3_id(bytes_of(content)));
}

bool is_untouched_listing(const std::string& path) {
  const std::string file = read_file(path);
  const std::string_view text = file;
  if (const std::size_t at = text.rfind(kChecksumLabel); at != std::string_view::npos) {
    return text.substr(at) == checksum_line(text.substr(0, at));
  }
  // Without one, we can only go by the banner.
  return text.find("\n * Command line: opannotate ") != std::string_view::npos &&
         text.ends_with("\n */\n");
}

std::string target_of(const std::string& root, const AnnotatedFile& file) {
  std::string target = root;
  for (const std::string_view part : split(file.path, '/')) {
    if (part.empty() || part == ".") continue;
    target.append("/").append(part == ".." ? "__" : part);
    if (read_link(target)) {
      throw Error(target + " is a symbolic link, which may lead out of the output directory",
                  "remove it, or name a new directory");
    }
  }
  if (path_exists(target) && (is_directory(target) || !is_untouched_listing(target))) {
    throw Error("the annotated copy would overwrite the source file " + target,
                "give --output-dir a new directory");
  }
  return target;
}

}  // namespace

void write_output_tree(const std::string& directory, const std::vector<AnnotatedFile>& files,
                       Readers readers) {
  const std::string root = absolute_path(directory);
  if (real_path(root) == "/") {
    throw Error("--output-dir=/ would overwrite the source files", "name a new directory");
  }
  std::vector<std::string> targets;
  targets.reserve(files.size());
  for (const AnnotatedFile& file : files) targets.push_back(target_of(root, file));
  for (std::size_t at = 0; at < files.size(); ++at) {
    make_output_directories(parent_directory(targets[at]), readers);
    OutputFile out(targets[at], {is_untouched_listing});
    out.write(files[at].content + checksum_line(files[at].content));
    out.commit(std::min(readers, files[at].source->readers));
  }
}

}  // namespace oprof
