#pragma once

#include <memory>

#include "daemon/tasks/process_reader.h"

namespace oprof {

// Answers on a thread of its own. A process that hangs keeps that thread, and others get a new one.
std::shared_ptr<ProcessReader> open_process_reader(Procfs procfs = Procfs());

}  // namespace oprof
