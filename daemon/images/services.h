#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "daemon/binaries/file_images.h"
#include "daemon/code/image_workers.h"
#include "daemon/kernel/kernel_images.h"
#include "daemon/runtimes/jit/jit_runtime.h"

namespace oprof {

// The part of a registry that its threads and the unwinders share.
class ImageServices {
 public:
  explicit ImageServices(ImageSettings settings) : workers(std::move(settings)) {
    runtimes.push_back(std::make_unique<JitRuntime>(workers, files.tools().finder));
  }

  ImageWorkers workers;
  FileImages files{workers};
  KernelImages kernel{workers};
  // Generated code is the first's that knows its process. The last knows them all.
  std::vector<std::unique_ptr<LanguageRuntime>> runtimes;
};

}  // namespace oprof
