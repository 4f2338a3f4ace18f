#include "control/results/formats.h"
#include "libop/base/error.h"
#include "tests/fuzz/targets.h"

namespace oprof::fuzz {

void results(Bytes input) {
  const std::string_view text = text_of(input);
  Results read({.executable = "/none"});
  if (text.starts_with('<')) {
    read_valgrind_errors(text, read, 4);
  } else if (const ResultFormat* format = result_format_of(text)) {
    format->read(text, read);
  } else {
    throw Error("it has no known format");
  }
  const Catalog& catalog = read.catalog();
  for (const Count& count : read.counts()) {
    require(count.event < catalog.events.size() && count.leaf < catalog.locations.size() &&
            count.callers < catalog.stacks.size());
  }
}

}  // namespace oprof::fuzz
