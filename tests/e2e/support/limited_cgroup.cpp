#include "tests/e2e/support/limited_cgroup.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "tests/support/shell.h"

namespace oprof::test {

LimitedCgroup::LimitedCgroup(const std::string& old_file, const std::string& unified_file,
                             const std::string& value) {
  const std::string controller = old_file.substr(0, old_file.find('.'));
  for (const auto& [root, file] : {std::pair{controller, old_file}, {".", unified_file}}) {
    path = fmt::format("/sys/fs/cgroup/{}/oprof-test-{}", root, getpid());
    if (mkdir(path.c_str(), 0755) != 0) continue;
    if (run(fmt::format("test -f {0} && echo {1} >{0}", file, value), path).status == 0) return;
    rmdir(path.c_str());
  }
  path.clear();
}

LimitedCgroup::~LimitedCgroup() { rmdir(path.c_str()); }

}  // namespace oprof::test
