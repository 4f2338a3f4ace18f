// The files, sockets and locks that threads waited for.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "report/analysis/waits.h"

namespace oprof {

// "[cpu]" for a runnable thread, and "[none]" without an object. Any bytes.
std::string object_name(const Profile& profile, LabelId label,
                        Demangling demangling = Demangling::kNormal);

// Its samples are calls.
struct IoSum : Spent {
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t errors = 0;
};

struct ObjectIo : IoSum {
  std::map<std::string, std::uint64_t> errors_by_name;
  std::map<std::string, IoSum> callers;  // By their place, which is printable.
};

struct IoSums {
  std::map<std::string, ObjectIo> objects;
  IoSum total;
};

// Drops the other events, so that a header speaks of none that is not shown. Unless it has no I/O.
void keep_only_io(Profile& profile);
// It needs Detail::objects.
IoSums sum_io(const Profile& profile, Places& places);

}  // namespace oprof
