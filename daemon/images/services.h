#pragma once

#include <memory>
#include <vector>

#include "daemon/binaries/file_images.h"
#include "daemon/code/image_workers.h"
#include "daemon/images/opaque_images.h"
#include "daemon/kernel/kernel_images.h"
#include "daemon/runtimes/capture/scripts.h"
#include "daemon/runtimes/runtime.h"

namespace oprof {

// The part of a registry that its threads and the unwinders share.
class ImageServices {
 public:
  explicit ImageServices(ImageSettings settings);

  ImageWorkers workers;
  FileImages files{workers};
  KernelImages kernel{workers};
  OpaqueImages opaque;
  Scripts scripts;
  // Generated code is the first's that knows its process. The last knows them all.
  std::vector<std::unique_ptr<LanguageRuntime>> runtimes;
};

}  // namespace oprof
