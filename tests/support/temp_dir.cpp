#include "tests/support/temp_dir.h"

#include <filesystem>

#include "libop/base/files.h"

namespace oprof::test {

TempDir::TempDir()
    : path_(std::filesystem::canonical(std::filesystem::temp_directory_path()).string() +
            "/oprof-test-" + random_hex(5)) {
  make_directories(path_, 0755);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string& name, const std::string& content) const {
  std::string file = *this / name;
  make_directories(parent_directory(file));
  write_file(file, content);
  return file;
}

}  // namespace oprof::test
