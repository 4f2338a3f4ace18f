#include "libop/present/threshold.h"

#include <fmt/format.h>

#include <optional>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {

double parse_threshold(const std::string& text) {
  std::string_view number = text;
  if (number.ends_with('%')) number.remove_suffix(1);
  const std::optional<double> percent = parse_decimal(number);
  if (!percent || *percent < 0 || *percent > 100) {
    throw Error(fmt::format("--threshold does not take \"{}\"", text),
                "give a percentage from 0 to 100");
  }
  return *percent;
}

}  // namespace oprof
