#pragma once

#include <string>

#include "report/optop/browser.h"
#include "report/optop/terminal.h"

namespace oprof::top {

// What the screen shows besides the browser's table.
struct Surroundings {
  Line status;
  std::string origin;
  bool live = false;
  bool typing = false;  // In the filter.
  bool help = false;
};

// Lays out one frame: status, trail, table and keys.
class Screen {
 public:
  explicit Screen(Terminal& terminal) : terminal_(terminal) {}

  void draw(const Browser& browser, const Surroundings& surroundings);
  [[nodiscard]] int page_rows() const;

 private:
  void draw_table(const Browser& browser);
  void draw_help();

  Terminal& terminal_;
  std::size_t first_row_ = 0;
};

}  // namespace oprof::top
