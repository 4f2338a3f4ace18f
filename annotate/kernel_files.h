#pragma once

#include "libop/query/read_options.h"

namespace oprof {

// Adds --vmlinux, for the tools that need the kernel's own file.
void add_vmlinux_option(CommandLine& command_line, ReadOptions& options);

// A vmlinux or a .ko that the specification selects by its path is also the file to read.
void use_kernel_operands(const Specification& specification, ReadOptions& options);

}  // namespace oprof
