#pragma once

#include <string>

#include "libop/model/slice.h"

namespace oprof {

// What is true of everything in one segment.
struct Recording {
  Host host;
  Separation separation;
  bool system_wide = true;
  bool expires = false;  // The daemon's own: retention may coarsen it and remove it.
  std::string command;   // What operf was asked to profile; empty for the daemon.
  // Names this run of the collector, so that an import can tell what it has already.
  // The writer makes one up if it is empty.
  std::string id;
  std::string selection;  // In an archive, the specification that chose its samples.
  WallTime began = 0;     // Its first commit's time, which the writer sets. 0 in format 1.

  bool operator==(const Recording&) const = default;
};

}  // namespace oprof
