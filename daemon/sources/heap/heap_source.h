#pragma once

#include "daemon/sources/source.h"

namespace oprof {

// The allocations of the processes that preload libopheap.so, if `config.heap` names a socket.
void open_heap_source(const SourceConfig& config, Sources& sources);

}  // namespace oprof
