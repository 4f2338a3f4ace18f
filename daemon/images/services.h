#pragma once

#include <utility>

#include "daemon/images/file_images.h"
#include "daemon/images/jit_processes.h"
#include "daemon/images/kernel_images.h"
#include "daemon/images/workshop.h"

namespace oprof {

// The part of a registry that its threads and the resolvers share.
class ImageServices {
 public:
  explicit ImageServices(ImageSettings settings) : workshop(std::move(settings)) {}

  Workshop workshop;
  FileImages files{workshop};
  KernelImages kernel{workshop};
  JitProcesses jit{workshop, files.tools().finder};
};

}  // namespace oprof
