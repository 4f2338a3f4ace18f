#include "tests/support/paths.h"

namespace oprof::test {

std::string source_path(const std::string& relative) { return OPROF_SOURCE_DIR "/" + relative; }
std::string build_path(const std::string& relative) { return OPROF_BINARY_DIR "/" + relative; }

}  // namespace oprof::test
