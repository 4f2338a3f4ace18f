// opreport --format=html: one file that holds a profile and the page that explores it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/readers.h"
#include "libop/image/demangle.h"
#include "libop/query/read_options.h"

namespace oprof {

class ShownTrace;
class Sources;

struct PageOptions {
  std::string title;
  std::vector<std::string> labels = {"current"};  // One for each profile.
  // The view that it opens with.
  std::optional<EventKind> event;
  bool inverted = false;
  bool processes = false;
  bool shares = false;
  bool spikes = false;  // Their list is shown even if it is empty.
  std::string list;     // A name in lists.js.
  std::string sort;     // A key of table.js.
  std::string tab;      // One of detail.js.
  std::size_t top = 0;

  Nanoseconds loaded_step = kTick;  // The Detail's.
  bool whole_recordings = true;     // Whether neither side of a comparison is a range of time.
  Sources* sources = nullptr;       // Of the last profile. They tell the program's own code.
  bool source = true;               // Whether the page may hold the text of source files.
  Demangling demangling = Demangling::kNormal;
  ReadOptions read;
  bool only_data = false;  // Without the page around it, as opserve's page fetches it.
  // A profile that would take more is pruned. Base 64 adds a third to this.
  std::size_t data_budget = 3'400'000;

  ShownTrace* trace = nullptr;  // For the lanes. Of more events, they have the longest.
  std::size_t most_trace_events = 200'000;
};

struct Page {
  std::string html;
  Readers readers = Readers::kOwner;  // Of the sources and binaries that it quotes.
};

// What to load, of a session that spans this time.
Detail page_detail(TimeRange stored_range);

// Of one profile, or of a baseline and the profile to compare with it.
Page html_page(const std::vector<const Profile*>& profiles, const PageOptions& options);

}  // namespace oprof
