// The reports of where wall-clock time went.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "libop/image/demangle.h"
#include "libop/model/profile.h"

namespace oprof {

enum class WaitView { kWall, kProcesses, kSyscalls, kLocks };

struct WaitOptions {
  // Text folds or hides the rows under this percentage, and with 0 none. If it is negative, the
  // view shows as many as are easy to read.
  double threshold = -1;
  bool titles = true;
  Demangling demangling = Demangling::kNormal;
  bool rows = true;  // False spares the work where only the text is wanted.
};

using WaitValue = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

struct WaitReport {
  std::string text;  // Printable, and without the header that all reports have.
  // For JSON and CSV, with nothing folded away but parked threads. Strings may hold any bytes.
  std::vector<std::string> fields;
  std::vector<std::vector<WaitValue>> rows;
};

// `length` is that of the time selected, if it is known.
Detail detail_for(WaitView view, Nanoseconds length = 0);

// Throws if the profile lacks what the view shows. Parked threads must not be folded yet.
WaitReport wait_report(WaitView view, const Profile& profile, const WaitOptions& options = {});

}  // namespace oprof
