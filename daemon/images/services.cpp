#include "daemon/images/services.h"

#include <utility>

#include "daemon/runtimes/jit/jit_runtime.h"

namespace oprof {

ImageServices::ImageServices(ImageSettings settings) : workers(std::move(settings)) {
  runtimes.push_back(std::make_unique<JitRuntime>(workers, files.tools().finder));
}

}  // namespace oprof
