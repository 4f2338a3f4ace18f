// One function's source or assembly, for views that weigh the lines themselves.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "annotate/annotator.h"
#include "libop/base/readers.h"
#include "libop/query/read_options.h"
#include "report/analysis/functions.h"

namespace oprof {

// All text is printable.
struct ListingLine {
  std::string at;  // The line number or address; empty for a heading.
  std::string text;
  std::vector<LocationId> locations;  // Those that the line is credited with.
};

struct Listing {
  std::vector<ListingLine> lines;
  std::string note;  // What is missing or doubtful, and the remedy.
};

// It keeps the files that it has opened, and serves any profile of the first one's session.
// The locations are one function's, and at least one. Long unsampled stretches are left out.
class Lister {
 public:
  Lister(const Profile& first, const ReadOptions& options);

  // The function's own lines, where a call that was inlined holds all of its samples; then the
  // inlined code's lines, which hold them again.
  Listing source(const Profile& profile, const std::vector<LocationId>& locations);
  Listing assembly(const Profile& profile, const std::vector<LocationId>& locations);

  // The source files that the listings so far quote, and who may read all that they quote.
  [[nodiscard]] const std::set<std::string>& sources_taken() const { return sources_taken_; }
  [[nodiscard]] Readers readers() const { return readers_; }

 private:
  Annotator annotator_;
  std::set<std::string> sources_taken_;
  Readers readers_ = Readers::kAnyone;
};

}  // namespace oprof
