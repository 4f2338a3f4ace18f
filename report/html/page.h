// opreport --format=html: one file that holds a profile and the page that explores it.
#pragma once

#include <cstddef>
#include <string>

#include "libop/base/readers.h"
#include "libop/image/demangle.h"
#include "libop/query/read_options.h"

namespace oprof {

struct PageOptions {
  std::string title;           // The specification, as typed; may be empty.
  std::string baseline_title;  // The same for a comparison's baseline.
  bool source = true;          // Whether the page may hold the text of source files.
  Demangling demangling = Demangling::kNormal;
  ReadOptions read;
  // A profile that would take more is pruned. Base 64 adds a third to this.
  std::size_t data_budget = 3'400'000;
};

struct Page {
  std::string html;
  Readers readers = Readers::kOwner;  // Of the sources and binaries that it quotes.
};

// What to load, of a session that spans this time.
Detail page_detail(TimeRange stored_range);

Page html_page(const Profile& profile, const PageOptions& options);
Page html_page(const Profile& baseline, const Profile& changed, const PageOptions& options);

}  // namespace oprof
